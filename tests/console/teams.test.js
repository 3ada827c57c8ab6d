// What support staff, third-party developers and a data protection officer do in the console.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import {
  accessibilityViolations,
  expectHttpError,
  follow,
  launch,
  openPage,
  press,
  sees,
  signIn,
} from "./support/browser.js";
import { ADMIN_TOKEN, startHookpost, startReceiver, until } from "./support/servers.js";

const PASSWORD = "a long password";
const LOGO =
  "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/%3E";
const CONTROLS =
  "main form[method=post], main [data-opens], main a.primary, main a[href$='/edit'], main a[href*='/new']";

let server, browser, receiver, endpointId;

before(async () => {
  [server, browser] = await Promise.all([startHookpost(), launch()]);
  receiver = await startReceiver(() => [500, "no", { "X-Trace": "trace-1" }]);
  for (const appId of ["shop", "second", "private"]) await server.api("POST", "/apps", { appId });
  const endpoint = { callbackUrl: receiver.url, headers: { "X-Api-Key": "the-key-of-the-shop" } };
  ({ endpointId } = await server.api("POST", "/apps/shop/endpoints", endpoint));
  const event = { eventType: "order.paid", resourceId: "order 4711", data: "ada@example.com" };
  await server.publish("shop", { ...event, eventId: "paid" });
  await until(
    "an attempt",
    async () => (await server.api("GET", "/deliveries")).items[0].attemptCount,
  );
});

after(async () => {
  await browser.close();
  receiver.stop();
  await server.stop();
});

async function signInAs(user) {
  await server.api("POST", "/users", { ...user, password: PASSWORD });
  const page = await openPage(browser);
  await page.goto(server.url);
  await page.fill("#field-username", user.username);
  await page.fill("#field-password", PASSWORD);
  await press(page, "Sign in");
  await page.waitForSelector("nav.side");
  return page;
}

const linksOf = (page, selector) =>
  page.$$eval(`${selector} a`, (links) => links.map((link) => link.href));

async function assertOffersNoChange(page, base) {
  const paths = [
    "endpoints",
    `endpoints/${endpointId}`,
    "subscriptions",
    "deliveries",
    "events/paid",
    "backlog",
    "replays",
  ];
  for (const path of paths) {
    await page.goto(`${base}/${path}`);
    await page.waitForSelector("nav.tabs");
    assert.equal(await page.locator(CONTROLS).count(), 0, path);
  }
}

test("a viewer finds an order's webhook and copies it as curl, and is offered no change", async () => {
  const page = await signInAs({ username: "support", role: "viewer", tenantIds: ["default"] });
  await page.fill("#search", "order 4711");
  await page.press("#search", "Enter");
  await follow(page, "order.paid");
  await page.getByText("Response headers").first().click();
  await sees(page, "x-trace: trace-1");
  await follow(page, "Copy as curl");
  await sees(page, "Credentials are masked");
  const command = await page.textContent("main pre");
  assert.ok(command.includes(receiver.requests[0].headers["webhook-signature"]), command);
  assert.ok(!command.includes("the-key-of-the-shop"));

  for (const url of [...(await linksOf(page, "nav.side")), ...(await linksOf(page, "nav.tabs"))]) {
    assert.equal((await page.goto(url)).status(), 200, url);
  }
  await assertOffersNoChange(page, `${server.url}/t/default/apps/shop`);
  assert.deepEqual(page.errors, []);
});

test("an integrator can open every page that they are shown, and no other app", async () => {
  const apps = ["default/shop", "default/second"];
  const page = await signInAs({ username: "partner", role: "integrator", apps });
  assert.deepEqual(await page.locator("main a.main").allTextContents(), ["second", "shop"]);
  await follow(page, "shop");
  await page.waitForSelector("nav.tabs");
  for (const url of [...(await linksOf(page, "nav.side")), ...(await linksOf(page, "nav.tabs"))]) {
    assert.equal((await page.goto(url)).status(), 200, url);
  }
  await page.goto(`${server.url}/t/default/tokens/new`);
  const roles = await page.$$eval("#field-role option", (all) => all.map((one) => one.value));
  assert.deepEqual(roles, ["integrator", "portal"]);
  await page.goto(`${server.url}/reference`);
  const reference = await page.textContent("main");
  assert.match(reference, /\/subscriptions\/\{eventType\}/);
  assert.doesNotMatch(reference, /\/erasures|\/users|--[a-z]/);
  await page.goto(`${server.url}/t/default/apps/private/events`);
  expectHttpError(page, 403);
  assert.deepEqual(page.errors, []);
});

test("the portal has the tenant's look and profiles, and a read-only link offers no change", async () => {
  const page = await openPage(browser);
  await signIn(page, server);
  await follow(page, "Portal");
  await page.getByLabel("Your product's name").fill("Shop Cloud");
  await page.getByLabel("Logo").fill(LOGO);
  await page.getByLabel("Colour").fill("#0a7d5a");
  await page.getByRole("checkbox", { name: "standard" }).check();
  await press(page, "Save");
  await sees(page, "Saved");

  await page.goto((await server.api("POST", "/apps/shop/portal-links", {})).url);
  await follow(page, "New endpoint");
  await page.waitForSelector("#field-callbackUrl");
  assert.equal(await page.title(), "New endpoint · Shop Cloud");
  await page.waitForFunction(() => document.querySelector("img.logo").naturalWidth === 9);
  const pixel = await page.$eval("button.primary", (button) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.fillStyle = getComputedStyle(button).backgroundColor;
    canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  });
  assert.deepEqual(pixel, [0x0a, 0x7d, 0x5a, 255]);
  assert.equal(await page.locator("#field-profile, nav.tabs a[href$=subscriptions]").count(), 0);
  await page.fill("#field-callbackUrl", "https://10.0.0.1/");
  await press(page, "Create");
  await sees(page, "URL is rejected: 10.0.0.1 is not a public address");
  expectHttpError(page, 400);
  assert.doesNotMatch(await page.textContent("main"), /--[a-z]|operator\b/);
  await page.goto(page.url().replace(/\/endpoints.*/, "/subscriptions"));
  await page.waitForURL(/\/endpoints$/);

  const reader = await openPage(browser);
  await reader.goto((await server.api("POST", "/apps/shop/portal-links", { readOnly: true })).url);
  await reader.waitForSelector("nav.tabs");
  await assertOffersNoChange(reader, `${server.url}/portal/default/shop`);
  await page.goto(`${server.url}/t/default/tokens`);
  await sees(page, "No tokens yet");
  await follow(page, "Portal links");
  await sees(page, "Read-only");
  assert.deepEqual([...page.errors, ...reader.errors], []);
});

test("a search of bodies goes on by itself when a step ends early", async () => {
  const page = await openPage(browser);
  await signIn(page, server);
  const events = Array(1000).fill({ appId: "second", eventType: "a", data: "x".repeat(2000) });
  const headers = { Authorization: `Bearer ${ADMIN_TOKEN}`, "X-Open-Tenant-Id": "default" };
  const search = () => server.api("GET", "/events?contains=ada@");
  await until("one request can't read all the bodies", async () => {
    await fetch(`${server.url}/api/open/v1/events/batch`, {
      method: "POST",
      headers,
      body: JSON.stringify({ events }),
    });
    return (await search()).nextCursor;
  });
  await page.goto(`${server.url}/t/default/events?containsText=ada@`);
  await sees(page.locator("#matches"), "The whole period has been searched.");
  assert.deepEqual(await page.locator("#matches tbody a.main").allTextContents(), ["order.paid"]);
  assert.equal(await page.locator("#matches .empty:visible").count(), 0);
  assert.deepEqual(page.errors, []);
});

test("an erasure is counted first, and the audit log then has it without its text", async () => {
  const page = await openPage(browser);
  await signIn(page, server);
  await follow(page, "Erasures");
  await follow(page, "New erasure");
  await page.getByLabel("App ID").fill("shop");
  await page.getByLabel("Or the events that contain").fill("no");
  await page.keyboard.press("Enter");
  await sees(page, "Enter at least 3 bytes.");
  expectHttpError(page, 400);
  assert.equal(await page.$eval("form.fields", (form) => typeof form.contains), "function");
  await page.getByLabel("Or the events that contain").fill("nobody@example.com");
  await press(page, "Count the events");
  await sees(page, "This will erase 0 events.");
  // A selection that was changed since the count is counted again, and not erased.
  await page.getByLabel("Or the events that contain").fill("ada@example.com");
  await press(page, "Erase");
  await sees(page, "This will erase 1 event.");
  assert.deepEqual(await accessibilityViolations(page), []);
  assert.deepEqual((await server.api("GET", "/erasures")).items, []);
  await press(page, "Erase");
  await sees(page.locator("tbody"), "Completed");

  await page.goto(`${server.url}/t/default/apps/shop/events/paid`);
  await sees(page, "The event can't be replayed.");
  assert.equal(await page.getByRole("button", { name: /Replay/ }).count(), 0);
  await follow(page, "Audit log");
  await page.getByLabel("Action").selectOption("ERASURE_STARTED");
  await Promise.all([page.waitForNavigation(), press(page, "Filter")]);
  assert.match(
    await page.textContent("tbody"),
    /^Erasure startedcontainsera_\w+defaultshopAdmin token127\.0\.0\.1[^@]*$/,
  );
  const [download] = await Promise.all([page.waitForEvent("download"), follow(page, "Export CSV")]);
  assert.equal(download.suggestedFilename(), "audit-log.csv");
  assert.deepEqual(page.errors, []);
});
