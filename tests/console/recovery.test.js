// Tests recovery, bulk replay and backlog retries, in the console and in the portal.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import {
  accessibilityViolations,
  follow,
  launch,
  openPage,
  press,
  sees,
  signIn,
} from "./support/browser.js";
import { startHookpost, startReceiver, until } from "./support/servers.js";

let server, browser, receiver;
const statuses = {};

before(async () => {
  [server, browser] = await Promise.all([startHookpost(), launch()]);
  receiver = await startReceiver(({ path }) => [statuses[path], ""]);
});

after(async () => {
  await browser.close();
  receiver.stop();
  await server.stop();
});

/** Creates an app with one endpoint that responds with `status`. Returns the endpoint's path. */
async function failingApp(appId, status) {
  statuses[`/${appId}`] = status;
  await server.api("POST", "/apps", { appId });
  const fields = { callbackUrl: `${receiver.url}/${appId}`, profile: "wk" };
  const { endpointId } = await server.api("POST", `/apps/${appId}/endpoints`, fields);
  return `/apps/${appId}/endpoints/${endpointId}`;
}

async function publish(appId, eventType, count) {
  for (let n = 0; n < count; n++) await server.publish(appId, { eventType, data: n });
  await until("each has been tried or dropped", async () => {
    const { items } = await server.api("GET", `/apps/${appId}/deliveries?status=PENDING`);
    return items.every(({ attemptCount }) => attemptCount > 0);
  });
}

async function open(path) {
  const page = await openPage(browser, { timezoneId: "Asia/Shanghai" });
  await signIn(page, server);
  await page.goto(`${server.url}/t/default${path}`);
  return page;
}

const arrivals = (appId) => receiver.requests.filter(({ path }) => path === `/${appId}`).length;

test("a customer recovers their endpoint in the portal", async () => {
  const endpoint = await failingApp("down", 500);
  await publish("down", "a", 2);
  await server.api("PATCH", endpoint, { status: "DISABLED" });
  await publish("down", "a", 3);
  statuses["/down"] = 200;

  const page = await openPage(browser);
  await page.goto((await server.api("POST", "/apps/down/portal-links", {})).url);
  await page.click("a.main");
  await press(page, "Enable");
  await follow(page, "Recover");
  await press(page, "Preview");
  await sees(page, "This will create 3 deliveries.");
  await sees(page, "Still pending: 2.");
  assert.deepEqual(await accessibilityViolations(page), []);
  await press(page, "Start recovery");
  await sees(page.locator("dl > div", { hasText: /^Succeeded/ }), "3");
  await until("all have arrived", () => arrivals("down") === 2 + 5);
  assert.deepEqual(page.errors, []);
});

test("a replay sends only what was previewed, with the previewed fields", async () => {
  const endpoint = await failingApp("counted", 200);
  await publish("counted", "a", 1);
  await server.api("PATCH", endpoint, { status: "DISABLED" });
  await publish("counted", "a", 2);
  await publish("counted", "b", 1);

  const page = await open("/apps/counted/replays/new");
  await press(page, "Preview");
  await sees(page, "Endpoint disabled: 3. To send these events, enable the endpoint");
  await sees(page, "Already delivered: 1.");
  await server.api("PATCH", endpoint, { status: "ACTIVE" });
  await press(page, "Preview");
  await sees(page, "This will create 3 deliveries.");
  await page.fill("#field-eventTypes", "a");
  await press(page, "Start replay");
  await sees(page, "Nothing was started");
  await sees(page, "This will create 2 deliveries.");
  assert.deepEqual(await accessibilityViolations(page), []);

  await server.api("PATCH", endpoint, { status: "DISABLED" });
  await publish("counted", "a", 4);
  await server.api("PATCH", endpoint, { status: "ACTIVE" });
  await press(page, "Start replay");
  await sees(page, "Completed");
  const { items } = await server.api("GET", "/apps/counted/replays");
  assert.deepEqual(
    items.map(({ replayedCount }) => replayedCount),
    [2],
  );
  assert.deepEqual(page.errors, []);
});

test("a backlog is retried immediately", async () => {
  await failingApp("waiting", 500);
  await publish("waiting", "a", 3);
  statuses["/waiting"] = 200;
  const page = await open("/apps/waiting/backlog");
  await press(page, "Retry all now");
  await sees(page, "The deliveries will be retried now.");
  await until("all have arrived", () => arrivals("waiting") === 6);
  assert.deepEqual(page.errors, []);
});
