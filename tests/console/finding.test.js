// Checks that what a user needs can be found and read, on a phone too.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { press, sees } from "./support/browser.js";
import { useFixture } from "./support/fixture.js";
import { ADMIN_TOKEN } from "./support/servers.js";

const f = useFixture();

const PHONE = { viewport: { width: 360, height: 740 } };

async function run(block) {
  const env = { HOOKPOST_TOKEN: ADMIN_TOKEN, CURL_CA_BUNDLE: process.env.NODE_EXTRA_CA_CERTS };
  const command = await block.locator(".block code").textContent();
  return JSON.parse((await promisify(execFile)("sh", ["-c", command], { env })).stdout);
}

test("the API reference has commands that work, with roles and errors", async () => {
  await f.addEndpoint("shop", "/200/shop");
  const page = await f.open("");
  await page.goto(`${f.server.url}/reference`);
  await sees(page.locator("dd"), f.server.url);
  assert.equal((await run(page.locator("#first-publish"))).deliveryCount, 1);

  const operation = page.locator(".operation", { hasText: /^POST\S*\/tokens[A-Z]/ });
  await operation.locator("summary").click();
  assert.equal((await run(operation)).role, "publisher");
  await sees(operation, "Roles: Integrator, Developer, Admin");
  await sees(operation, "403001");
  await sees(page.locator("#errors"), "409002");
  assert.doesNotMatch(await page.textContent("main"), /`/);
});

test("each snippet says how to get its library", async () => {
  const page = await f.open(await f.addEndpoint("signed", "/200/signed"));
  await page.getByText("How to verify the signature").click();
  await sees(page, "These signatures follow Standard Webhooks");
  const commands = await page.locator(".install code").allTextContents();
  assert.equal(commands.length, 5);
  for (const command of commands) {
    const folder = command.match(/path\/to\/hookpost\/(\w+\/[\w-]+)/)[1];
    assert.ok(existsSync(new URL(`../../${folder}/README.md`, import.meta.url)), command);
  }
});

test("on a phone, a URL shows its path, and navigation shows where it is and that it has more", async () => {
  await f.addEndpoint("small", "/200/a/long/path/to/the/webhooks/of/orders");
  const page = await f.open("/apps/small/endpoints", PHONE);
  const isWhole = (it) => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight;
  assert.ok(await page.locator(".url").evaluate(isWhole));
  await page.waitForSelector("nav.tabs[data-more-after]");

  await page.goto(`${f.server.url}/t/default/apps/small/settings`);
  await page.waitForSelector("nav.tabs[data-more-before]:not([data-more-after])");
  await page.waitForSelector("nav.side[data-more-after]");
  for (const current of await page.locator("nav [aria-current]").all()) {
    const { x, width } = await current.boundingBox();
    assert.ok(x >= 0 && x + width <= 360);
  }
});

test("a form offers the oldest of many event types", async () => {
  const add = (name) => f.api("PUT", `/event-types/${name}`, { description: "A type." });
  await add("the.oldest");
  await Promise.all(Array.from({ length: 210 }, (_, number) => add(`newer.${number}`)));
  await f.api("PUT", "/apps/many", {});
  const page = await f.open("/apps/many/endpoints/new");
  await page.fill("#field-callbackUrl", f.receiver.url);
  await page.getByLabel("Search this list").fill("oldest");
  await page.locator(".choices input:visible").check();
  await press(page, "Create");
  await sees(page, "Endpoint created");
  const { items } = await f.api("GET", "/apps/many/endpoints");
  assert.deepEqual(items[0].eventTypes, ["the.oldest"]);
});
