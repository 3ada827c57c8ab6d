// Hookpost's commands against the npm packages of GitHub, Shopify and Standard Webhooks.

import "@shopify/shopify-api/adapters/web-api";
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { webcrypto } from "node:crypto";
import { test } from "node:test";
import * as github from "@octokit/webhooks-methods";
import { ApiVersion, LogSeverity, shopifyApi } from "@shopify/shopify-api";
import { getHmac } from "@shopify/shopify-api/test-helpers";
import { Webhook } from "standardwebhooks";

/** @typedef {Record<string, string>} HeaderValues */

// Debian 12 has Node.js 18, where this is not yet a global.
globalThis.crypto ??= webcrypto;

const SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
const JSON_BODY = '{ "id":"evt_1",\r\n "n":1.10, "t":"你好 😀 \\u00e9" }\n';
const BODIES = [JSON_BODY, "payload=%7B%7D", "x"];

/** @type {(args: string[], input: string) => import("node:child_process").SpawnSyncReturns<string>} */
const hookpost = (args, input) =>
  spawnSync(process.env.HOOKPOST_BINARY, [...args, "--secret", SECRET], {
    input,
    encoding: "utf8",
  });

/** @type {(body: string) => string} */
const changed = (body) => String.fromCharCode(body.charCodeAt(0) ^ 1) + body.slice(1);

/** @type {(scheme: string, body: string) => HeaderValues} */
function sign(scheme, body) {
  const event = ["--event-id", "e-1", "--event-type", "orders/create"];
  const { status, stdout, stderr } = hookpost(["sign", "--scheme", scheme, ...event], body);
  assert.equal(status, 0, stderr);
  const lines = stdout.trimEnd().split("\n");
  return Object.fromEntries(lines.map((line) => line.split(": ")));
}

/** @type {(scheme: string, headers: HeaderValues, body: string) => void} */
function assertPassesUntilChanged(scheme, headers, body) {
  const flags = Object.entries(headers).map(([name, value]) => `--header=${name}: ${value}`);
  const args = ["verify", "--scheme", scheme, ...flags];
  const genuine = hookpost(args, body);
  assert.equal(genuine.status, 0, genuine.stdout + genuine.stderr);
  const forged = hookpost(args, changed(body));
  assert.equal(forged.status, 1);
  assert.match(forged.stderr, /doesn't match/);
}

test("Hookpost verifies what GitHub's package signs", async () => {
  for (const body of BODIES) {
    const headers = { "X-Hub-Signature-256": await github.sign(SECRET, body) };
    assertPassesUntilChanged("github", headers, body);
  }
});

test("GitHub's package verifies what Hookpost signs", async () => {
  const signature = sign("github", JSON_BODY)["X-Hub-Signature-256"];
  assert.equal(await github.verify(SECRET, JSON_BODY, signature), true);
  assert.equal(await github.verify(SECRET, changed(JSON_BODY), signature), false);
});

test("Hookpost verifies what Shopify's package signs, under both header names", () => {
  for (const name of ["X-Shopify-Hmac-Sha256", "shopify-hmac-sha256"]) {
    for (const body of BODIES) {
      assertPassesUntilChanged("shopify", { [name]: getHmac(body, SECRET) }, body);
    }
  }
});

test("Shopify's package verifies what Hookpost signs", async () => {
  const { webhooks } = shopifyApi({
    apiKey: "key",
    apiSecretKey: SECRET,
    apiVersion: ApiVersion.October25,
    hostName: "localhost",
    isEmbeddedApp: false,
    logger: { level: LogSeverity.Error },
  });
  const headers = {
    ...sign("shopify", JSON_BODY),
    "X-Shopify-API-Version": ApiVersion.October25,
    "X-Shopify-Shop-Domain": "shop.example",
  };
  const rawRequest = new Request("http://localhost/", { method: "POST", headers });
  const { valid, webhookId, topic } = await webhooks.validate({ rawRequest, rawBody: JSON_BODY });
  assert.deepEqual([valid, webhookId, topic], [true, "e-1", "ORDERS_CREATE"]);
  const forged = await webhooks.validate({ rawRequest, rawBody: changed(JSON_BODY) });
  assert.deepEqual(forged, { valid: false, reason: "invalid_hmac" });
});

test("Hookpost verifies what the Standard Webhooks package signs", () => {
  for (const body of BODIES) {
    const now = new Date();
    const headers = {
      "webhook-id": "msg_1",
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": new Webhook(SECRET).sign("msg_1", now, body),
    };
    assertPassesUntilChanged("standard", headers, body);
  }
});

test("the Standard Webhooks package verifies what Hookpost signs", () => {
  const headers = sign("standard", JSON_BODY);
  assert.equal(new Webhook(SECRET).verify(JSON_BODY, headers).id, "evt_1");
  assert.throws(() => new Webhook(SECRET).verify(changed(JSON_BODY), headers), /No matching/);
});
