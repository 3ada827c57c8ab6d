// Tests that an edit form saves only the fields that the user edited, so that it does not
// overwrite changes that were made elsewhere while it was open.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import {
  accessibilityViolations,
  launch,
  openPage,
  press,
  sees,
  signIn,
  typeNewPassword,
} from "./support/browser.js";
import { startHookpost } from "./support/servers.js";

const APP = "/t/default/apps/shop";
const HOST = "http://127.0.0.1:9";
let server, browser, page, api;

before(async () => {
  [server, browser] = await Promise.all([startHookpost(), launch()]);
  api = server.api;
  await api("POST", "/apps", { appId: "shop", name: "Shop" });
  for (const tenantId of ["second", "third"]) await api("POST", "/tenants", { tenantId });
  await api("PUT", "/event-types/order.paid", { description: "Paid" });
  page = await openPage(browser, { timezoneId: "Europe/Berlin" });
  await signIn(page, server);
});

after(async () => {
  await browser.close();
  await server.stop();
  assert.deepEqual(
    page.errors.filter((error) => !/status of 40[09]/.test(error)),
    [],
  );
});

function open(path) {
  return page.goto(server.url + path);
}

/** Presses the form's main button, and returns the HTTP status of the next page. */
async function save() {
  const pressed = page.locator("main form button.primary").first().click();
  const [response] = await Promise.all([page.waitForNavigation(), pressed]);
  return response.status();
}

async function assertStored(path, expected) {
  const stored = await api("GET", path);
  for (const [name, value] of Object.entries(expected)) assert.deepEqual(stored[name], value, name);
}

async function newUser(username, fields) {
  await api("POST", "/users", { username, password: "a long password", ...fields });
  await open(`/admin/users/${username}`);
  return `/users/${username}`;
}

async function newEndpoint(fields) {
  const endpoint = { callbackUrl: `${HOST}/old`, ...fields };
  const { endpointId } = await api("POST", "/apps/shop/endpoints", endpoint);
  await open(`${APP}/endpoints/${endpointId}/edit`);
  return `/apps/shop/endpoints/${endpointId}`;
}

test("saving a password restores no old role or tenant, even after an error", async () => {
  const user = await newUser("support", { role: "admin", tenantIds: ["default", "second"] });
  await typeNewPassword(page, "short");
  await api("PATCH", user, { role: "developer" });
  assert.equal(await save(), 400);
  assert.equal(await page.inputValue("[name=role]"), "developer");
  await api("PATCH", user, { tenantIds: ["default"] });
  await typeNewPassword(page, "another password");
  assert.equal(await save(), 200);
  await assertStored(user, { role: "developer", tenantIds: ["default"] });
  await api("POST", "/login", { username: "support", password: "another password" });
});

test("a list that was edited in two places is reported, and can then be saved", async () => {
  const user = await newUser("billing", { role: "developer", tenantIds: ["default", "second"] });
  await page.check("[name=tenantIds][value=third]");
  await typeNewPassword(page, "another password");
  await api("PATCH", user, { tenantIds: ["default"] });
  assert.equal(await save(), 409);
  assert.equal(await page.textContent(".stored"), "default");
  await sees(page, "This value was not saved. Enter it again.");
  assert.deepEqual(await accessibilityViolations(page), []);
  await assertStored(user, { tenantIds: ["default"] });
  await page.uncheck("[name=tenantIds][value=second]");
  assert.equal(await save(), 200);
  await assertStored(user, { tenantIds: ["default", "third"] });
});

test("going back to a form doesn't turn its old values into edits", async () => {
  const user = await newUser("ops", { role: "admin", tenantIds: ["second"] });
  await open("/account");
  await api("PATCH", user, { role: "developer", tenantIds: [] });
  await page.goBack();
  assert.equal(await save(), 200);
  await assertStored(user, { role: "developer", tenantIds: [] });
});

test("an endpoint's form leaves every other field alone, even after testing a filter", async () => {
  const endpoint = await newEndpoint({
    description: " two\nlines ",
    eventTypes: ["invoice.*", "order.paid"],
    headers: { "X-First": "the first value", "X-Second": "the second value" },
    filter: { data: 1 },
    internal: true,
    // The clocks go back in Berlin that night, so 02:30 occurs twice. This is the second time.
    pausedUntil: "2099-10-25T01:30:00.123Z",
  });
  const newer = {
    callbackUrl: `${HOST}/new`,
    description: "newer",
    eventTypes: ["order.shipped"],
    headers: {},
    filter: { data: 2 },
    internal: false,
    ordering: "ENDPOINT",
    rateLimitPerSecond: 5,
    disableAfterSeconds: 60,
    pausedUntil: "2100-01-01T00:00:00.000Z",
  };
  await api("PATCH", endpoint, newer);
  await page.fill("[name=maxConcurrency]", "3");
  await press(page, "Test on recent events");
  await page.waitForSelector("#tried");
  assert.equal(await save(), 200);
  await assertStored(endpoint, { ...newer, maxConcurrency: 3 });
});

test("an endpoint's fields can be cleared, and an indefinite pause is kept", async () => {
  const pausedUntil = "9999-12-31T23:59:59.000Z";
  const fields = { filter: { data: 1 }, internal: true, eventTypes: ["order.paid"], pausedUntil };
  const endpoint = await newEndpoint(fields);
  await page.fill("[name=filter]", "");
  await page.uncheck("[name=internal]");
  await page.uncheck("[name=eventTypes][value='order.paid']");
  assert.equal(await save(), 200);
  await assertStored(endpoint, { filter: null, internal: false, eventTypes: ["*"], pausedUntil });
});

test("a header's value is not saved for a URL that the form never showed", async () => {
  const endpoint = await newEndpoint({});
  await api("PATCH", endpoint, { callbackUrl: `${HOST}/elsewhere` });
  await page.getByText("More settings").click();
  await page.fill("[name=headers]", "X-Key: meant for the old URL");
  assert.equal(await save(), 409);
  assert.equal(await page.textContent(".stored"), `${HOST}/elsewhere`);
  await assertStored(endpoint, { callbackUrl: `${HOST}/elsewhere`, headers: {} });
  const hidden = await page.$$eval("[type=hidden]", (all) => all.map((one) => one.value));
  assert.match(hidden.join(), /^[0-9a-f,]+$/);
});

test("in the portal, an outdated form does not restore a URL or end a pause", async () => {
  const created = await api("POST", "/apps/shop/endpoints", { callbackUrl: `${HOST}/old` });
  const endpoint = `/apps/shop/endpoints/${created.endpointId}`;
  const { url } = await api("POST", "/apps/shop/portal-links", {});
  const portal = await openPage(browser);
  await portal.goto(url.replace("#", `/${created.endpointId}/edit#`));
  await portal.fill("[name=description]", "Mine");
  const newer = { callbackUrl: `${HOST}/new`, pausedUntil: "2099-01-01T00:00:00.000Z" };
  await api("PATCH", endpoint, newer);
  await press(portal, "Save");
  await sees(portal, "Saved.");
  await assertStored(endpoint, { ...newer, description: "Mine" });
  assert.deepEqual(portal.errors, []);
});

test("changing a disabled subscription's URL doesn't enable it", async () => {
  const subscription = "/apps/shop/subscriptions/order.paid";
  await api("PUT", subscription, { callbackUrl: `${HOST}/old` });
  await open(`${APP}/subscribe?eventType=order.paid`);
  await api("PUT", subscription, { callbackUrl: `${HOST}/old`, status: "DISABLED" });
  await page.fill("[name=callbackUrl]", `${HOST}/new`);
  assert.equal(await save(), 200);
  await assertStored(subscription, { callbackUrl: `${HOST}/new`, status: "DISABLED" });
});

test("a source's pointers are saved one by one, and its checkbox is left alone", async () => {
  const fields = { scheme: "open", pointers: { eventId: "/old" } };
  const { sourceId } = await api("POST", "/apps/shop/sources", fields);
  const source = `/apps/shop/sources/${sourceId}`;
  await open(`${APP}/sources/${sourceId}/edit`);
  await api("PATCH", source, { name: "Newer", skipStale: true, pointers: { eventId: "/new" } });
  await page.fill("[name='pointers.eventType']", "/kind");
  assert.equal(await save(), 200);
  const pointers = { eventId: "/new", eventType: "/kind" };
  await assertStored(source, { name: "Newer", skipStale: true, pointers });
});

test("the event type, tenant and app forms keep changes that were made elsewhere", async () => {
  await api("PUT", "/event-types/a", '{"description":"Old","schema":{\n},"example":1}');
  await open("/t/default/event-types/a");
  await api("PATCH", "/event-types/a", { description: "Newer", schema: { type: "number" } });
  await page.fill("[name=example]", "");
  assert.equal(await save(), 200);
  const eventType = { description: "Newer", schema: { type: "number" }, example: null };
  await assertStored("/event-types/a", eventType);

  await open("/admin/tenants/default");
  await api("PATCH", "/tenants/default", { alertAppId: "shop" });
  await page.fill("[name=name]", "Production");
  assert.equal(await save(), 200);
  await assertStored("/tenants/default", { name: "Production", alertAppId: "shop" });

  await open(`${APP}/settings`);
  await api("PATCH", "/apps/shop", { name: "Newer" });
  assert.equal(await save(), 200);
  await assertStored("/apps/shop", { name: "Newer" });
  await api("PATCH", "/apps/shop", { name: "<b>Newest</b>" });
  await page.fill("[name=name]", "Mine");
  assert.equal(await save(), 409);
  assert.equal(await page.textContent(".stored"), "<b>Newest</b>");
});
