// Starts Hookpost with helpers for its API, and small loopback HTTP servers that act as its receivers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { ADMIN_TOKEN, install } from "./installation.js";

export { ADMIN_TOKEN };

export async function startHookpost(...flags) {
  const server = Object.assign(await install(flags), { api, publish, body });

  async function call(method, path, body, tenant = "default") {
    const response = await fetch(server.url + path, {
      method,
      headers: { Authorization: `Bearer ${ADMIN_TOKEN}`, "X-Open-Tenant-Id": tenant },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const responseText = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${responseText}`);
    return responseText && JSON.parse(responseText);
  }

  function api(method, path, body, tenant) {
    return call(method, `/api/open/console/v1${path}`, body, tenant);
  }

  async function publish(app, event) {
    return (await call("POST", `/api/open/v1/apps/${app}/events`, event)).eventId;
  }

  /** Returns an event's body as text. */
  async function body(app, eventId) {
    const headers = { Authorization: `Bearer ${ADMIN_TOKEN}`, "X-Open-Tenant-Id": "default" };
    const path = `/api/open/console/v1/apps/${app}/events/${eventId}/body`;
    return (await fetch(server.url + path, { headers })).text();
  }

  return server;
}

/** Starts a receiver. `respond` takes a request and returns `[status, body, headers]`. */
export async function startReceiver(respond) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const request = { path: incoming.url, headers: incoming.headers, body: await text(incoming) };
    requests.push(request);
    const [status, body, headers] = await respond(request);
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = server.address();
  function stop() {
    server.close();
    server.closeAllConnections();
  }
  return { port, url: `http://127.0.0.1:${port}`, requests, stop };
}

export async function until(what, condition) {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
    await setTimeout(50);
  }
}
