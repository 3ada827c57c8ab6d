// Tests the portal inside another site's iframe, with third-party cookies blocked.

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
} from "./support/browser.js";
import { startHookpost, startReceiver, until } from "./support/servers.js";

let server, browser, receiver, listed, unlisted, link;

before(async () => {
  const parent = ({ path }) => {
    if (path === "/elsewhere") return [200, "Another page", { "Content-Type": "text/plain" }];
    const source = path === "/console" ? server.url : link.url;
    const html = `<link rel="icon" href="data:,"><iframe src="${source}" width=1100 height=700>`;
    return [200, html, { "Content-Type": "text/html" }];
  };
  [listed, unlisted] = [await startReceiver(parent), await startReceiver(parent)];
  receiver = await startReceiver(() => [200, "thanks"]);
  server = await startHookpost("--portal-origin", `http://localhost:${listed.port}`);
  browser = await launch();
  for (const appId of ["mine", "theirs"]) await server.api("POST", "/apps", { appId });
  await server.api("PUT", "/event-types/order.paid", {
    description: "Paid.",
    example: { total: 4242 },
  });
  await server.publish("theirs", { eventId: "their-event", eventType: "a", data: "private" });
  link = await server.api("POST", "/apps/mine/portal-links", {});
});

after(async () => {
  await browser.close();
  for (const one of [listed, unlisted, receiver]) one.stop();
  await server.stop();
});

test("a customer adds an endpoint and tests it, in a frame with no cookies", async () => {
  const page = await openPage(browser);
  await page.goto(`http://localhost:${listed.port}/`);
  const [, frame] = page.frames();
  await follow(frame, "New endpoint");
  assert.ok(!frame.url().includes(link.accessToken));
  const cookies = await frame.evaluate(
    "document.cookie = 'a=b; SameSite=None; Secure', document.cookie",
  );
  assert.equal(cookies, "", "third-party cookies are blocked");

  await frame.fill("#field-callbackUrl", `${receiver.url}/hook`);
  await frame.getByLabel("order.paid").check();
  await press(frame, "Create");
  assert.match(await frame.textContent("#secret"), /^whsec_/);
  await follow(frame, "I have saved the secret");
  await follow(frame, "Send test event");
  await frame.fill("[name=eventType]", "order.paid");
  await press(frame, "Send");
  await sees(frame, "Succeeded");
  assert.match(receiver.requests[0].body, /4242/);

  assert.deepEqual(await page.context().cookies(), []);
  assert.deepEqual(page.errors, []);
  assert.ok(!server.log.includes(link.accessToken));
});

test("the portal survives a reload, and has no access to another app", async () => {
  const page = await openPage(browser);
  await page.goto(link.url);
  await sees(page, "New endpoint");
  assert.equal(page.url(), `${server.url}/portal/default/mine/endpoints`);
  await follow(page, "简体中文");
  await sees(page, "新建端点");
  await page.reload();
  await sees(page, "新建端点");
  await follow(page, "English");
  await sees(page, "New endpoint");
  assert.deepEqual(await accessibilityViolations(page), []);

  await page.fill("#search", "their-event");
  await page.press("#search", "Enter");
  await sees(page, "No results for this ID");
  const theirs = `${server.url}/portal/default/theirs/events/their-event`;
  await page.goto(`${theirs}#token=${link.accessToken}`);
  await page.waitForSelector("body:not([data-loader])");
  expectHttpError(page, 403);
  assert.doesNotMatch(await page.content(), /private/);
  assert.deepEqual(page.errors, []);
});

test("only listed origins may frame the portal, and none may frame the console", async () => {
  for (const url of [`localhost:${unlisted.port}/`, `localhost:${listed.port}/console`]) {
    const page = await openPage(browser);
    await page.goto(`http://${url}`);
    await until("the frame is blocked", () => /frame-ancestors/.test(page.errors.join()));
    assert.equal(await page.frames()[1].locator("#main").count(), 0);
  }
});

test("a framed portal with no storage survives Back in its host, and opens new tabs", async () => {
  const page = await openPage(browser);
  await page.context().addInitScript(() => {
    const get = () => {
      throw new DOMException("Access is denied.", "SecurityError");
    };
    if (window !== top) Object.defineProperty(window, "sessionStorage", { get });
  });
  await page.goto(`http://localhost:${listed.port}/`);
  const frame = page.frameLocator("iframe");
  await follow(frame, "简体中文");
  await follow(frame, "积压");
  await frame.getByRole("heading", { name: "积压" }).waitFor();
  await page.goto(`http://localhost:${listed.port}/elsewhere`);
  await page.goBack();
  await frame.getByRole("heading", { name: "积压" }).waitFor();

  const endpoints = frame.locator("nav.tabs a").first();
  assert.ok(!(await endpoints.getAttribute("href")).includes(link.accessToken));
  for (const how of [{ modifiers: ["ControlOrMeta"] }, { button: "middle" }]) {
    const [tab] = await Promise.all([page.context().waitForEvent("page"), endpoints.click(how)]);
    await sees(tab, "新建端点");
    assert.ok(!tab.url().includes(link.accessToken));
  }
});

test("a slow page shows that it is loading", async () => {
  const page = await openPage(browser);
  await page.goto(link.url);
  await sees(page, "New endpoint");
  server.signal("SIGSTOP");
  await follow(page, "Backlog");
  await page.waitForSelector("html[data-loading]").finally(() => server.signal("SIGCONT"));
  await page.waitForSelector("html:not([data-loading]) #backlog");
});

test("a revoked link is not called expired, and its form keeps what was typed", async () => {
  const revoked = await server.api("POST", "/apps/mine/portal-links", {});
  const page = await openPage(browser);
  await page.goto(revoked.url);
  await follow(page, "New endpoint");
  await page.fill("#field-callbackUrl", receiver.url);
  const [{ tokenId }] = (await server.api("GET", "/tokens?portalLinks=true")).items;
  await server.api("DELETE", `/tokens/${tokenId}`);
  await press(page, "Create");
  await sees(page.getByRole("dialog"), "what you have entered is still on this page");
  assert.equal(await page.inputValue("#field-callbackUrl"), receiver.url);
  await page.reload();
  await sees(page, "This link has been revoked");

  const expiresAt = new Date(Date.now() + 2000);
  const brief = await server.api("POST", "/apps/mine/portal-links", { expiresAt });
  await until("it has expired", () => Date.now() > expiresAt);
  await page.goto(brief.url);
  await page.getByRole("heading", { name: "This link has expired", exact: true }).waitFor();
});
