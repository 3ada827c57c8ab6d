// Checks that a page which stays open follows the state, or says that it no longer does.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage, press, sees, signIn } from "./support/browser.js";
import { inAnHour, useFixture } from "./support/fixture.js";
import { startHookpost, until } from "./support/servers.js";

const f = useFixture();

const button = (page, name) => page.getByRole("button", { name, exact: true });

test("a page whose tenant is deleted says so, and stops looking live", async () => {
  await f.api("POST", "/tenants", { tenantId: "doomed" });
  const page = await f.open("");
  await page.goto(`${f.server.url}/t/doomed/deliveries?live=on`);
  await page.waitForSelector(".live.on");
  await f.api("DELETE", "/tenants/doomed");
  await sees(page, "The tenant was not found.");
  assert.equal(await page.locator(".live.on").count(), 0);
});

test("a failed refresh is shown until one succeeds, in both languages", async (t) => {
  const own = await startHookpost();
  t.after(() => own.stop());
  const page = await openPage(f.browser, { locale: "zh-CN" });
  await signIn(page, own);
  await page.goto(`${own.url}/t/default/deliveries?live=on`);
  const cookies = await page.context().cookies();
  await page.context().clearCookies();
  await sees(page.locator("#stale"), "你的会话已结束");
  await page.context().addCookies(cookies);
  await page.waitForSelector("#stale", { state: "hidden" });

  await page.goto(`${page.url()}&lang=en`);
  own.signal("SIGKILL");
  await sees(page.locator("#stale"), /This page is not up to date. It was last updated at \w+/);
  await sees(page.locator("#stale"), "The server is not responding.");
  assert.equal(await page.locator("[data-stale] .live.on").count(), 1);
});

test("an endpoint's buttons follow its state, and the cause is the real one", async () => {
  const endpoint = await f.addEndpoint("gone", "/410/gone", { description: "Old shop" });
  const page = await f.open(endpoint);
  await button(page, "Disable").waitFor();
  await f.publish("gone");
  await button(page, "Enable").waitFor();
  assert.equal(await button(page, "Disable").count(), 0);
  await sees(page, "The receiver responded that the URL no longer exists.");

  const overview = await f.open("/apps/gone");
  await sees(overview, "No endpoints are failing.");
  await sees(overview.locator("li", { hasText: "Old shop" }), "the URL no longer exists");

  await f.api("DELETE", endpoint);
  await sees(page, "The endpoint was not found. It may have been deleted.");
  assert.equal(await page.locator("main button").count(), 0);
});

test("a disabled endpoint has no next probe", async () => {
  const endpoint = await f.addEndpoint("off", "/500/off", { profile: "fragile" });
  await Promise.all([f.publish("off"), f.publish("off")]);
  await until("it opens", async () => (await f.api("GET", endpoint)).circuitState === "OPEN");
  const page = await f.open("/apps/off");
  await sees(page, "Next probe");
  await f.api("PATCH", endpoint, { status: "DISABLED" });
  for (const path of ["/apps/off", endpoint]) {
    await page.goto(`${f.server.url}/t/default${path}`);
    await sees(page, "A user disabled it.");
    assert.doesNotMatch(await page.innerText("main"), /Next probe|consecutive|Circuit open/);
  }
});

test("the backlog of a receiver that hangs blames the receiver", async () => {
  await f.addEndpoint("hung", "/hang");
  await Promise.all(Array.from({ length: 12 }, () => f.publish("hung")));
  const page = await f.open("/apps/hung/backlog");
  await sees(page, "12 Waiting for the receiver");
  await page.goto(`${f.server.url}/t/default/apps/hung/deliveries?live=on`);
  await sees(page.locator("tbody"), "Waiting for the receiver");
});

test("rows with one URL differ, and a refresh never moves the focus to another", async () => {
  const add = (description) =>
    f.addEndpoint("twins", "/200/twins", { description, pausedUntil: inAnHour() });
  const first = await add("Alpha");
  await f.publish("twins");
  const page = await f.open("/apps/twins/backlog");
  await button(page, "Cancel all").focus();
  await add("Beta");
  await f.publish("twins");
  await sees(page.locator("tbody tr").first(), "Beta");
  const focusedRow = page.locator("tr:has(:focus)");
  assert.match(await focusedRow.innerText(), /Alpha/);

  await f.api("DELETE", first);
  await until("the row has gone", async () => (await page.locator("tbody tr").count()) === 1);
  assert.equal(await focusedRow.count(), 0);
  await press(page, "Cancel all");
  await sees(page.getByRole("dialog"), "Beta");
  await sees(page.getByRole("dialog"), "1 pending delivery will not be sent.");
});
