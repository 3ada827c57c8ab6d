// Checks that each action does what its page promises, to the object that it names, and once.

import assert from "node:assert/strict";
import { test } from "node:test";
import { follow, openPage, press, sees } from "./support/browser.js";
import { inAnHour, useFixture } from "./support/fixture.js";
import { until } from "./support/servers.js";

const f = useFixture();

const dialog = (page) => page.getByRole("dialog");

async function openCircuits(app, ...names) {
  const add = (name) => f.addEndpoint(app, `/500/${name}`, { profile: "fragile" });
  const endpoints = await Promise.all(names.map(add));
  const [eventId] = await Promise.all([f.publish(app), f.publish(app)]);
  await until("they open", async () => (await states(endpoints)).every((it) => it === "OPEN"));
  return { endpoints, eventId };
}

function states(endpoints) {
  return Promise.all(endpoints.map(async (path) => (await f.api("GET", path)).circuitState));
}

test("narrowing an endpoint can cancel what it no longer wants, as its pause ends", async () => {
  const endpoint = await f.addEndpoint("narrow", "/200/narrow", { pausedUntil: inAnHour() });
  await f.publish("narrow", "order.paid", { total: 500 });
  await f.publish("narrow", "order.paid", { total: 5 });
  await f.publish("narrow", "user.created", { total: 500 });
  const page = await f.open(`${endpoint}/edit`);
  await sees(page, "events that are already pending still go out");
  await page.fill("#field-eventTypes", "order.*");
  await page.fill("#field-filter", '{"data": {"total": {"$gte": 100}}}');
  await page.fill("#field-pausedUntil", "");
  await page.getByLabel("Cancel the pending deliveries that no longer match").check();
  await press(page, "Save");
  await sees(page, "The pending deliveries that no longer match have been cancelled.");
  await f.settled("narrow");
  const reasons = (await f.deliveries("narrow")).map(({ reason }) => reason);
  assert.deepEqual(reasons, ["CANCELLED", "CANCELLED", null]);
  assert.equal(f.arrivals("/200/narrow").length, 1);
});

test("each overlap of a rotation is kept, and the page shows its end", async () => {
  const endpoint = await f.addEndpoint("rotated", "/200/rotated");
  const page = await f.open(endpoint);
  async function rotate(overlap) {
    await follow(page, "Rotate secret");
    await page.selectOption("#field-overlapSeconds", { label: overlap });
    await press(page, "Rotate secret");
    await follow(page, "I have saved the secret");
    await sees(page, "Latest deliveries");
    await f.publish("rotated");
    await f.settled("rotated");
    return f.arrivals("/200/rotated").at(-1).headers["webhook-signature"].split(" ").length;
  }
  assert.equal(await rotate("7 days"), 2);
  assert.equal(await rotate("1 hour"), 3);
  const ends = await page.$$eval(".overlap time", (all) => all.map((time) => time.dateTime));
  const hours = ends.map((end) => Math.round((Date.parse(end) - Date.now()) / 3_600_000));
  assert.deepEqual(hours, [1, 168]);
  assert.equal(await rotate("No overlap"), 1);
  assert.equal(await page.locator(".overlap").count(), 0);
});

test("a failure that was replayed shows as delivered since, and a duplicate needs a yes", async () => {
  const endpoint = await f.addEndpoint("mended", "/400/mended", { profile: "quick" });
  const eventId = await f.publish("mended");
  await f.settled("mended");
  await f.api("PATCH", endpoint, { callbackUrl: `${f.receiver.url}/200/mended` });
  const path = `/apps/mended/events/${eventId}`;
  const [page, oldTab] = [await f.open(path), await f.open(path)];
  await press(page, "Replay");
  await sees(page, "A later replay has delivered this event");
  assert.doesNotMatch(await page.innerText("main"), /then replay the event/);
  await press(oldTab, "Replay");
  await sees(oldTab, "Nothing was sent");
  await press(page, "Replay event");
  await press(dialog(page), "Replay event");
  await sees(page, "Nothing was sent");
  assert.equal((await f.deliveries("mended")).length, 2);

  await press(page, "Send again");
  await sees(dialog(page), "/200/mended");
  await press(dialog(page), "Send again");
  await until("the duplicate arrives", () => f.arrivals("/200/mended").length === 2);
  await follow(page.locator("nav.tabs"), "Deliveries");
  await sees(page.locator("tr", { hasText: "Failed" }), "Delivered since");
});

test("an event that no endpoint wanted shows as delivered after its replay", async () => {
  await f.api("POST", "/apps", { appId: "late" });
  const eventId = await f.publish("late");
  await f.addEndpoint("late", "/200/late");
  await f.api("POST", `/apps/late/events/${eventId}/replay`, {});
  await f.settled("late");
  const page = await f.open("/apps/late/events?lang=zh-CN");
  assert.match(await page.innerText("tbody"), /之后已送达/);
});

test("with the circuit open, a corrected URL can be retried, and gets the event once", async () => {
  const { eventId } = await openCircuits("corrected", "corrected");
  const page = await f.open(`/apps/corrected/events/${eventId}`);
  await follow(page, "Edit endpoint");
  await page.fill("#field-callbackUrl", `${f.receiver.url}/200/corrected`);
  await press(page, "Save");
  await press(page, "Replay event");
  await press(dialog(page), "Replay event");
  await sees(page, "Nothing was sent");
  await press(page, "Close the circuit and retry now");
  await sees(page, "Succeeded");
  assert.equal((await f.deliveries("corrected", `eventId=${eventId}`)).length, 1);
  assert.equal(f.arrivals("/200/corrected").filter((it) => it.body.includes(eventId)).length, 1);
});

test("a retry closes no circuit unless its button says so", async () => {
  const endpoints = [await f.addEndpoint("early", "/500/early", { profile: "fragile" })];
  const event = { eventType: "order.paid", data: {}, deliverAt: inAnHour() };
  const eventId = await f.server.publish("early", event);
  const page = await f.open(`/apps/early/events/${eventId}`);
  // The page is not refreshed, so it doesn't learn that the circuit opens.
  const isRefresh = (request) => request.method() === "GET" && !request.url().includes("done=");
  await page.route("**/events/*", (route) =>
    isRefresh(route.request()) ? route.abort() : route.continue(),
  );
  await Promise.all([f.publish("early"), f.publish("early")]);
  await until("it opens", async () => (await states(endpoints))[0] === "OPEN");
  await press(page, "Retry now");
  await sees(page, "Close the circuit and retry now");
  assert.deepEqual(await states(endpoints), ["OPEN"]);
});

test("resetting one circuit leaves the app's others open", async () => {
  const { endpoints } = await openCircuits("two", "one", "other");
  const page = await f.open("/apps/two");
  const row = page.locator("li", { hasText: "/500/one" }).filter({ hasText: "Next probe" });
  await sees(row, endpoints[0].slice(-6));
  await press(row, "Reset circuit breaker");
  await sees(page, "The circuit breaker has been reset.");
  assert.deepEqual(await states(endpoints), ["CLOSED", "OPEN"]);
});

test("a backlog offers only the button that can end its wait", async () => {
  const { endpoints } = await openCircuits("held", "held");
  await f.publish("held");
  const page = await f.open("/apps/held/backlog");
  const buttons = () => page.locator("#backlog td").getByRole("button").allInnerTexts();
  assert.deepEqual(await buttons(), ["Reset circuit breaker", "Cancel all"]);
  await f.api("PATCH", endpoints[0], { status: "DISABLED" });
  await sees(page, "Endpoint disabled · dropped in");
  assert.deepEqual(await buttons(), ["Cancel all"]);
});

test("a dialog names its object, and what goes with it", async () => {
  await f.addEndpoint("alerts", "/200/alerts", { pausedUntil: inAnHour() });
  await f.publish("alerts");
  await f.api("PATCH", "/tenants/default", { alertAppId: "alerts" });
  await f.api("POST", "/tokens", { name: "Order service", role: "publisher" });
  const page = await f.open("");
  for (const [path, button, expected] of [
    [
      "/t/default/apps/alerts/settings",
      "Delete app",
      /alerts\s+1 endpoint.*1 pending delivery.*tenant's alerts/s,
    ],
    [
      "/admin/tenants/default",
      "Delete tenant",
      /default.*will be deleted: alerts.*pending.*alerts will stop/s,
    ],
    ["/t/default/tokens", "Revoke", /Order service\s+Publisher · This tenant/],
  ]) {
    await page.goto(f.server.url + path);
    await press(page, button);
    assert.match(await dialog(page).innerText(), expected);
  }
  await f.api("PATCH", "/tenants/default", { alertAppId: null });
});

test("an Admin token is described by the scope that it really has", async () => {
  const page = await f.open("/tokens/new");
  await page.fill("[name=name]", "Deploys");
  await page.selectOption("[name=role]", "admin");
  assert.doesNotMatch(await page.innerText("[name=role] :checked"), /every tenant/);
  await press(page, "Create");
  await sees(page, "This tenant");
  const own = await openPage(f.browser);
  await own.goto(`${f.server.url}/account`);
  await own.fill("#field-token", await page.textContent("#secret"));
  await own.press("#field-token", "Enter");
  await sees(own, "Only the tenants or apps in the menu above");
  assert.doesNotMatch(await own.innerText("main"), /every tenant|All tenants/);
  assert.equal((await own.goto(`${f.server.url}/admin/tenants`)).status(), 403);
});
