// Every route of Svix's API, through its npm package.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { messageInRaw, Svix, Webhook } from "svix";
import { startHookpost, startReceiver, until } from "../console/support/servers.js";

const SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
const payload = { order: 4711, note: "très bien" };
const schemas = { 1: { type: "object", required: ["total"], examples: [{ total: 5 }] } };

const hookpost = await startHookpost();
const receiver = await startReceiver(({ path }) => [Number(path.slice(-3)), "noted"]);
after(() => {
  receiver.stop();
  return hookpost.stop();
});
const { accessToken } = await hookpost.api("POST", "/tokens", { name: "sdk", role: "developer" });
const client = (token) => new Svix(token, { serverUrl: hookpost.url });
const { application, authentication, endpoint, eventType, health, message, messageAttempt } =
  client(accessToken);

const ids = (page) => page.data.map((item) => item.id);
const rejects = (call, status) => assert.rejects(call, { code: status });
const assertHas = (actual, fields) => assert.deepEqual(actual, { ...actual, ...fields });

/** Creates an app, and returns helpers for it. An endpoint's URL ends in the status to return. */
async function newApp(uid) {
  await application.create({ name: uid, uid });
  const received = () => receiver.requests.filter(({ path }) => path.startsWith(`/${uid}/`));
  const add = async (status, fields) =>
    (await endpoint.create(uid, { url: `${receiver.url}/${uid}/${status}`, ...fields })).id;
  const send = (fields) => message.create(uid, { eventType: "order.paid", payload, ...fields });
  async function arrival(number) {
    await until(`request ${number} arrives`, () => received().length >= number);
    return received()[number - 1];
  }
  async function attempts(endpointId, count) {
    const list = () => messageAttempt.listByEndpoint(uid, endpointId, { withContent: true });
    await until(`there are ${count} attempts`, async () => (await list()).data.length >= count);
    return (await list()).data;
  }
  return { app: uid, add, send, arrival, attempts };
}

test("applications", async () => {
  const fields = { name: "Shop", uid: "shop", metadata: { plan: "pro" }, throttleRate: 5 };
  const created = await application.create(fields);
  assertHas(created, fields);
  assert.deepEqual(await application.get("shop"), created);
  await rejects(application.create(fields), 409);
  assert.deepEqual(await application.getOrCreate({ name: "Other", uid: "shop" }), created);
  assertHas(await application.patch("shop", { uid: "store" }), { id: created.id, name: "Shop" });
  assertHas(await application.upsert("store", { name: "Bare" }), { id: created.id, metadata: {} });
  const second = await application.upsert("second", { name: "Second" });
  const first = await application.list({ limit: 1, order: "descending" });
  assert.deepEqual([ids(first), first.done], [[second.id], false]);
  const next = await application.list({ limit: 1, order: "descending", iterator: first.iterator });
  assert.deepEqual(ids(next), [created.id]);
  await application.delete("store");
  await rejects(application.get(created.id), 404);
});

test("event types", async () => {
  const fields = { name: "cart.left", description: "Left", schemas, groupName: "Carts" };
  const created = await eventType.create(fields);
  assertHas(created, fields);
  assert.deepEqual(await eventType.get("cart.left"), created);
  await rejects(eventType.create(fields), 409);
  assert.deepEqual((await eventType.list({ withContent: true })).data, [created]);
  assertHas(await eventType.patch("cart.left", { deprecated: true }), {
    deprecated: true,
    schemas,
  });
  assertHas(await eventType.upsert("cart.left", { description: "New" }), { deprecated: false });
  await eventType.delete("cart.left");
  assert.deepEqual((await eventType.list()).data, []);
  assert.equal((await eventType.list({ includeArchived: true })).data[0].archived, true);
  await eventType.delete("cart.left", { expunge: true });
  await rejects(eventType.get("cart.left"), 404);
});

test("endpoints", async () => {
  const { app, add } = await newApp("endpoints");
  const fields = { uid: "main", channels: ["eu"], eventTypes: ["a"], metadata: { team: "a" } };
  await rejects(add(200, fields), 422);
  await eventType.create({ name: "a", description: "" });
  const id = await add(200, fields);
  assertHas(await endpoint.get(app, "main"), { id, ...fields });
  assert.deepEqual(ids(await endpoint.list(app)), [id]);
  const patch = { disabled: true, throttleRate: 9 };
  assertHas(await endpoint.patch(app, id, patch), { ...fields, ...patch });
  const replaced = await endpoint.upsert(app, "main", { url: receiver.url });
  assertHas(replaced, { id, disabled: false, metadata: {} });
  await endpoint.delete(app, "main");
  await rejects(endpoint.get(app, id), 404);
});

test("secrets, headers and what a receiver gets", async () => {
  const { app, add, send, arrival } = await newApp("secrets");
  const id = await add(200, { secret: SECRET });
  assert.deepEqual(await endpoint.getSecret(app, id), { key: SECRET });
  await endpoint.setHeaders(app, id, { headers: { "X-Old": "1", Authorization: "Bearer b" } });
  await endpoint.patchHeaders(app, id, { headers: { "X-New": "2" }, deleteHeaders: ["X-Old"] });
  const shown = { headers: { "X-New": "2" }, sensitive: ["Authorization"] };
  assert.deepEqual(await endpoint.getHeaders(app, id), shown);
  await endpoint.rotateSecret(app, id, {});
  const { key } = await endpoint.getSecret(app, id);
  assert.notEqual(key, SECRET);

  const sent = await send();
  const { body, headers } = await arrival(1);
  assert.equal(body, JSON.stringify(payload));
  assertHas(headers, { "svix-id": sent.id, authorization: "Bearer b", "x-new": "2" });
  for (const secret of [SECRET, key]) new Webhook(secret).verify(body, headers);
  assert.throws(() => new Webhook(key).verify(`${body} `, headers));
  await message.create(app, messageInRaw("note", "a, b", "text/csv"));
  const raw = await arrival(2);
  assert.deepEqual([raw.body, raw.headers["content-type"]], ["a, b", "text/csv"]);
});

test("messages", async () => {
  const { app, send } = await newApp("messages");
  const other = await send({ eventType: "order.sent", channels: ["us"] });
  const { id, timestamp } = await send({ eventId: "order.4711" });
  await rejects(send({ eventId: "order.4711" }), 409);
  const read = () => message.get(app, "order.4711", { withContent: true });
  assertHas(await read(), { id, timestamp, payload });
  assert.deepEqual(ids(await message.list(app)), [id, other.id]);
  assert.deepEqual(ids(await message.list(app, { channel: "us" })), [other.id]);
  assert.deepEqual(ids(await message.list(app, { eventTypes: ["order.paid", "b"] })), [id]);
  assert.deepEqual(ids(await message.list(app, { after: new Date(+timestamp + 1000) })), []);
  await message.expungeContent(app, id);
  assert.deepEqual((await read()).payload, { expired: true });
  const once = () => message.create(app, { eventType: "a", payload }, { idempotencyKey: "once" });
  assert.deepEqual(await once(), await once());
});

test("attempts", async () => {
  const { app, add, send, attempts } = await newApp("attempts");
  const [good, bad, { id }] = [await add(200), await add(500), await send()];
  const [[success], [failure]] = [await attempts(good, 1), await attempts(bad, 1)];
  assertHas(success, { msgId: id, status: 0, response: "noted", triggerType: 0 });
  assertHas(failure, { msgId: id, status: 2, responseStatusCode: 500 });
  assert.deepEqual(ids(await messageAttempt.listByMsg(app, id, { status: 0 })), [success.id]);
  assert.deepEqual(await messageAttempt.get(app, id, success.id), success);
  assertHas((await messageAttempt.listAttemptedMessages(app, bad)).data[0], { id, status: 3 });
  const { data } = await messageAttempt.listAttemptedDestinations(app, id);
  const statuses = Object.fromEntries(data.map((item) => [item.id, item.status]));
  assert.deepEqual(statuses, { [good]: 0, [bad]: 3 });
  assertHas(await endpoint.getStats(app, good), { success: 1, fail: 0 });
  await messageAttempt.expungeContent(app, id, success.id);
  assertHas(await messageAttempt.get(app, id, success.id), { response: "EXPUNGED" });
  await messageAttempt.resend(app, id, good);
  assertHas((await attempts(good, 2))[0], { msgId: id, triggerType: 1 });
});

test("examples and recovery", async () => {
  const { app, add, send, arrival, attempts } = await newApp("recovery");
  const id = await add(200);
  await eventType.create({ name: "bill.due", description: "", schemas });
  assertHas(await endpoint.sendExample(app, id, { eventType: "bill.due" }), {
    payload: { total: 5 },
  });
  assert.equal((await arrival(1)).body, '{"total":5}');
  await attempts(id, 1);
  await endpoint.patch(app, id, { disabled: true });
  const missed = await send();
  await endpoint.patch(app, id, { disabled: false });
  const task = await endpoint.recover(app, id, { since: new Date(Date.now() - 3_600_000) });
  assertHas(task, { status: "running", task: "endpoint.recover" });
  assert.equal((await arrival(2)).headers["svix-id"], missed.id);
});

test("the portal and health", async () => {
  await health.get();
  const { app, add } = await newApp("portal");
  const id = await add(200);
  const { url, token } = await authentication.appPortalAccess(app, {});
  assert.ok(url.startsWith(hookpost.url), url);
  const customer = client(token);
  assert.deepEqual(ids(await customer.endpoint.list(app)), [id]);
  await rejects(customer.application.list(), 403);
  await customer.authentication.logout();
  await rejects(customer.endpoint.list(app), 401);
  const reader = client((await authentication.appPortalAccess(app, { readOnly: true })).token);
  assert.deepEqual(ids(await reader.endpoint.list(app)), [id]);
  await rejects(reader.endpoint.delete(app, id), 403);
});
