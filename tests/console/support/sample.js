// Fills a server with sample data, so that every page of the console has something to show.

import { createHmac } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { makeCertificate } from "./certificate.js";
import { startReceiver, until } from "./servers.js";

const TYPES = ["order.paid", "order.shipped", "invoice.created", "customer.updated"];

function order(number, note) {
  const items = [{ sku: "DESK-OAK-140", quantity: 1 + (number % 3), price: 429.5 }];
  return { id: `ord_${48100 + number}`, currency: "EUR", total: 429.5, note, items };
}

/** Creates the sample data. `tail` is appended to every text that could come from an attacker. */
export async function fillWithSample(server, tail = "") {
  const { api, publish } = server;
  const receiver = await startReceiver(async ({ path, body }) => {
    await setTimeout(body.length % 40);
    if (path.startsWith("/billing")) return [503, `upstream connect error${tail}`];
    if (path.startsWith("/v1")) return [404, `{"error":"no route for POST /v1/hooks"}${tail}`];
    return [200, `{"received":true}${tail}`];
  });
  // The URL has `tail` in capitals, because the server masks any part of a response that repeats
  // a long part of the URL.
  const url = (path) => `${receiver.url}${path}${tail && `?${tail.toUpperCase()}`}`;
  const addEndpoint = async (app, path, description, fields) => {
    const endpoint = { callbackUrl: url(path), description: description + tail, ...fields };
    return (await api("POST", `/apps/${app}/endpoints`, endpoint)).endpointId;
  };

  await api("PATCH", "/tenants/default", { name: `Production${tail}` });
  await api("POST", "/tenants", { tenantId: "staging", name: `Staging${tail}` });
  const user = { username: "support", password: "a long password", role: "developer" };
  await api("POST", "/users", { ...user, tenantIds: ["default"] });
  await api("POST", "/tokens", { name: `Order service${tail}`, role: "publisher" });
  await api("PUT", "/event-types/order.paid", {
    description: `An order was paid in full.${tail}`,
    schema: { type: "object", required: ["id", "total"], title: `Order${tail}` },
    example: order(0, `Leave at the door${tail}`),
  });
  await api("POST", "/apps", { appId: "warehouse", name: `Warehouse${tail}` });
  await api("POST", "/apps", { appId: "shop", name: `Online shop${tail}` });
  await addEndpoint("warehouse", "/stock", "Stock levels");
  const healthy = await addEndpoint("shop", "/webhooks/orders", "Fulfilment", {
    headers: { "X-Api-Key": `key-of-the-shop${tail}` },
    filter: { data: { note: { $ne: `test${tail}` } } },
    rateLimitPerSecond: 500,
  });
  const failing = await addEndpoint("shop", "/billing", "Billing");
  await addEndpoint("shop", "/ledger", "Ledger", {
    eventTypes: ["order.paid"],
    transformation: {
      code: "function handler(webhook) {\n  return { ...webhook, payload: webhook.payload.data };\n}",
    },
  });
  const { certificate, key } = makeCertificate("shop.example.com", 20);
  // No event has this type, because the receiver speaks neither TLS nor OAuth2.
  const guarded = await addEndpoint("shop", "", "Bank", {
    callbackUrl: url("/bank").replace("http:", "https:"),
    eventTypes: ["payout.requested"],
    expireAfterSeconds: 86_400,
    transformation: { code: `function handler(webhook) {\n  return webhook; // Later${tail}\n}` },
    auth: { type: "OAUTH2", tokenUrl: url("/token"), clientId: `shop${tail}`, clientSecret: "s3" },
    tls: { clientCertificate: certificate, clientKey: key, caCertificate: certificate },
  });
  const pull = await addEndpoint("shop", "", "Till", {
    kind: "PULL",
    callbackUrl: undefined,
    eventTypes: ["order.shipped"],
  });
  await api("PUT", "/apps/shop/subscriptions/order.paid", { callbackUrl: url("/v1/hooks") });

  const secret = "the secret of the source";
  const { sourceId } = await api("POST", "/apps/shop/sources", {
    scheme: "github",
    name: `GitHub${tail}`,
    secrets: [{ secret }],
  });
  for (const key of [secret, "another secret"]) {
    const body = JSON.stringify({ ref: `refs/heads/main${tail}` });
    const signature = createHmac("sha256", key).update(body).digest("hex");
    await fetch(`${server.url}/in/${sourceId}`, {
      method: "POST",
      body,
      headers: {
        "X-GitHub-Event": `push${tail}`,
        "X-GitHub-Delivery": `72d3162e-cc78-11e3${tail}`,
        "X-GitHub-Hook-ID": `292430182${tail}`,
        "X-Hub-Signature-256": `sha256=${signature}`,
      },
    });
  }

  const since = new Date(Date.now() - 3_600_000).toISOString();
  const event = (number) => ({
    eventType: TYPES[number % TYPES.length],
    resourceId: `order ${number}${tail}`,
    data: order(number, `Leave at the door${tail}`),
  });
  const eventId = await publish("shop", event(0));
  const log = async (query) => (await api("GET", `/deliveries?${query}`)).items;
  await until("the first event has been tried", async () =>
    (await log(`eventId=${eventId}`)).every((delivery) => delivery.attemptCount > 0),
  );
  for (let number = 1; number < 90; number++) {
    await publish(number % 3 ? "warehouse" : "shop", event(number));
  }
  const { replayId } = await api("POST", "/apps/shop/replays", { since, endpointId: healthy });
  await until("a circuit is open", async () => {
    await publish("shop", event(1));
    return (await api("GET", `/apps/shop/endpoints/${failing}`)).circuitState === "OPEN";
  });

  await api("PATCH", "/portal", { name: `Shop Cloud${tail}`, color: "#ffd400" });
  const erasedId = await publish("warehouse", { ...event(0), resourceId: "customer 42" });
  await api("POST", "/erasures", { resourceId: "customer 42" });
  await until("the event is erased", async () => (await api("GET", "/erasures")).items[0].count);
  const { deliveryId } = (await log(`eventId=${eventId}&endpointId=${healthy}`)).at(-1);

  const app = "/t/default/apps/shop";
  const under = (base, pages) => pages.split(" ").map((page) => `${base}/${page}`);
  const pages = [
    "/t/default",
    ...under("/t/default", "attempts deliveries events backlog apps new-app tokens tokens/new"),
    ...under("/t/default", "event-types new-event-type event-types/order.paid"),
    `/t/default/search?q=${encodeURIComponent(`evt_unknown${tail}`)}`,
    ...under("/t/default", "events?containsText=ord_4810 portal erasures erasures/new"),
    `/t/default/apps/warehouse/events/${erasedId}?erased`,
    `${app}/events/${eventId}/${deliveryId}/curl`,
    "/admin/audit-log",
    "/t/staging/deliveries",
    app,
    ...under(app, "endpoints endpoints/new subscriptions subscribe deliveries events backlog"),
    ...under(app, `endpoints/${failing} events/${eventId} history settings`),
    ...under(`${app}/endpoints/${healthy}`, "edit test rotate recover"),
    ...under(`${app}/endpoints`, `${guarded} ${guarded}/edit new?kind=PULL ${pull} ${pull}/edit`),
    ...under(app, `replays replays/new replays/${replayId}`),
    ...under(app, "sources/new?scheme=hmac sources/new?scheme=token"),
    ...under(app, `sources sources/new sources/${sourceId} sources/${sourceId}/edit`),
    ...under("/admin", `tenants new-tenant tenants/default users new-user users/support nodes`),
    "/account",
    "/reference",
  ];
  return { pages, receiver };
}
