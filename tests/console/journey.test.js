// Tests the console's main tasks from start to finish, as a user would do them.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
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
import { startHookpost, startReceiver, until } from "./support/servers.js";

let server, browser, receiver;

before(async () => {
  [server, browser] = await Promise.all([startHookpost(), launch()]);
  receiver = await startReceiver(({ path, body }) => {
    const isChallenge = body.includes("challenge");
    return path === "/old" && !isChallenge ? [404, "=moved to /new"] : [200, body];
  });
});

after(async () => {
  await browser.close();
  receiver.stop();
  await server.stop();
});

async function openApp(appId, path, options) {
  await server.api("POST", "/apps", { appId });
  const page = await openPage(browser, options);
  await signIn(page, server);
  await page.goto(`${server.url}/t/default/apps/${appId}/${path}`);
  return page;
}

const arrivals = (eventId, path) =>
  receiver.requests.filter((one) => one.path === path && one.body.includes(eventId));

test("a lost event is found, explained, fixed and replayed", async () => {
  const user = { username: "support", password: "a long password", role: "developer" };
  await server.api("POST", "/users", { ...user, tenantIds: ["default"] });
  const page = await openPage(browser);
  await page.goto(`${server.url}/t/default/new-app`);
  await page.fill("#field-username", user.username);
  await page.fill("#field-password", user.password);
  await press(page, "Sign in");
  await page.fill("[name=appId]", "shop");
  await press(page, "Create");

  await follow(page, "Subscriptions");
  await follow(page, "New subscription");
  await page.fill("#field-eventType", "order.paid");
  await page.fill("#field-callbackUrl", "not a url");
  await press(page, "Subscribe");
  await page.waitForSelector("#field-callbackUrl[aria-invalid]:focus");
  expectHttpError(page, 400);
  assert.equal(await page.inputValue("#field-eventType"), "order.paid");
  await page.fill("#field-callbackUrl", `${receiver.url}/old`);
  await press(page, "Subscribe");
  const secret = await page.textContent("#secret");
  assert.equal((await page.content()).split(secret).length, 2, "the snippets lack the secret");
  assert.deepEqual(await accessibilityViolations(page), []);
  await follow(page, "I have saved the secret");
  await press(page, "Verify URL");
  await sees(page, "The URL is verified.");
  assert.ok(!(await page.content()).includes(secret));
  await page.goto(`${server.url}/t/default/apps/shop/subscribe?eventType=order.paid`);
  await sees(page, "Saving replaces the signing secret immediately.");

  const data = '{"z":9007199254740993,"a":1.50,"text":"\\u00e9"}';
  const eventId = await server.publish("shop", `{"eventType":"order.paid","data":${data}}`);
  await page.keyboard.press("/");
  await page.keyboard.type(` ${eventId} `);
  await page.keyboard.press("Enter");
  await sees(page, "Rejected, not retried");
  await sees(page, "=moved to /new");
  await sees(page, /"z": 9007199254740993,\s+"a": 1.50,\s+"text": "\\u00e9"/);

  await follow(page, "Edit endpoint");
  await page.fill("#field-callbackUrl", `${receiver.url}/new`);
  await page.press("#field-callbackUrl", "Enter");
  await press(page, "Replay");
  await sees(page, "Succeeded");
  assert.equal(arrivals(eventId, "/new").length, 1);
  assert.deepEqual(page.errors, []);

  await page.click(".account summary");
  await press(page, "Sign out");
  await page.goto(`${server.url}/t/default`);
  await page.waitForSelector("#field-username");
});

test("failures are filtered, exported and replayed in bulk", async () => {
  const page = await openApp("outage", "deliveries", { timezoneId: "Asia/Shanghai" });
  const { endpointId } = await server.api("POST", "/apps/outage/endpoints", {
    callbackUrl: `${receiver.url}/old`,
    profile: "open",
    eventTypes: ["a"],
  });
  await page.selectOption("[name=status]", "FAILED");
  await press(page, "Filter");
  await follow(page, "Start live updates");
  await sees(page, "Stop live updates");
  assert.equal(new URL(page.url()).searchParams.get("status"), "FAILED");
  const ids = ["lost-1", "lost-2", "lost-3"];
  for (const eventId of ids) await server.publish("outage", { eventId, eventType: "a", data: 1 });
  await until("all are listed", async () => (await page.locator("tbody tr").count()) === 3);

  const time = page.locator("tbody time").first();
  const utc = new Date(await time.getAttribute("datetime"));
  assert.match(await time.getAttribute("title"), / UTC$/);
  const local = utc.toLocaleTimeString("en-GB", { timeZone: "Asia/Shanghai" });
  assert.ok((await time.textContent()).includes(local), local);

  const [download] = await Promise.all([page.waitForEvent("download"), follow(page, "Export CSV")]);
  const lines = (await text(await download.createReadStream())).trim().split("\n");
  assert.deepEqual(lines.flatMap((line) => line.match(/lost-\d/) ?? []).sort(), ids);

  const fixed = { callbackUrl: `${receiver.url}/new` };
  await server.api("PATCH", `/apps/outage/endpoints/${endpointId}`, fixed);
  await follow(page, "Replays");
  await follow(page, "Bulk replay");
  await press(page, "Preview");
  await sees(page, "This will create 3 deliveries.");
  assert.equal(arrivals("lost-", "/new").length, 0);
  await press(page, "Start replay");
  await sees(page, "Completed");
  await until("all have arrived", () => arrivals("lost-", "/new").length === 3);
  assert.deepEqual(page.errors, []);
});

test("a filter is tested, and a pause is shown in the backlog and the history", async () => {
  const page = await openApp("controls", "endpoints/new");
  for (const total of [5, 50, 500]) {
    await server.publish("controls", { eventType: "order.paid", data: { total } });
  }
  await page.fill("#field-callbackUrl", `${receiver.url}/controls`);
  await page.getByText("Delivery controls").click();
  await page.fill("#field-filter", '{"data":{"total":{"$gte":50}}}');
  await page.fill("#field-pausedUntil", "2099-01-01T00:00");
  await press(page, "Test on recent events");
  await sees(page, "The filter matches 2 of these recent events.");
  await press(page, "Create");
  await follow(page, "I have saved the secret");

  await server.publish("controls", { eventType: "order.paid", data: { total: 70 } });
  await follow(page.locator("nav.tabs"), "Backlog");
  await sees(page.locator("tbody"), "Paused");
  await press(page, "Cancel all");
  await press(page.locator("dialog[open]"), "Cancel all");
  await sees(page, "No pending deliveries");
  const { items } = await server.api("GET", "/apps/controls/deliveries");
  assert.deepEqual(
    items.map(({ reason }) => reason),
    ["CANCELLED"],
  );
  await follow(page, "History");
  await sees(page.locator("tbody"), "Created");
  assert.deepEqual(page.errors, []);
});

test("the language and the theme can be switched, and are remembered", async () => {
  const page = await openApp("looks", "endpoints");
  await follow(page, "简体中文");
  await page.click("[data-switches-theme]");
  await page.goto(`${server.url}/t/default/deliveries`);
  assert.equal(await page.textContent("h1"), "投递");
  assert.equal(await page.getAttribute("html", "data-theme"), "dark");
  assert.deepEqual(page.errors, []);
});
