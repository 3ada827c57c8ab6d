// Tests the pages for transformations, OAuth2, certificates and pull endpoints, as an operator and
// through a portal link.

import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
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
import { makeCertificate } from "./support/certificate.js";
import { startHookpost, startReceiver, until } from "./support/servers.js";

const MARKUP = "</pre></textarea><img class=planted src=x onerror=alert(1)>";
const SECRET = "the-secret-that-is-never-shown";
const HTTPS = "https://127.0.0.1:9";
const CLIENT = makeCertificate("shop-client", 10);
const CA = makeCertificate("shop-authority", 400);
let server, browser, receiver;
let apps = 0;

before(async () => {
  [server, browser] = await Promise.all([startHookpost(), launch()]);
  receiver = await startReceiver(() => [200, '{"code":0}']);
});

after(async () => {
  await browser.close();
  receiver.stop();
  await server.stop();
});

const handler = (line) => `function handler(webhook) {\n  ${line}\n  return webhook;\n}`;

/** Opens the endpoints of a new app, and returns the page with helpers for that app. */
async function visit(t, place, options) {
  const appId = `app${++apps}`;
  await server.api("POST", "/apps", { appId });
  const page = await openPage(browser, options);
  t.after(() => page.context().close());
  if (place === "portal") {
    await page.goto((await server.api("POST", `/apps/${appId}/portal-links`, {})).url);
    await page.waitForSelector("nav.tabs");
  } else await signIn(page, server);
  const base = `${server.url}${place === "portal" ? "/portal/default" : "/t/default/apps"}/${appId}`;
  const api = (method, path, body) => server.api(method, `/apps/${appId}${path}`, body);
  const field = (name) => page.locator(`[name="${name}"]`);

  async function open(path) {
    await page.goto(base + path);
    await page.waitForSelector("nav.tabs");
  }

  /** Fills in fields and presses a button. The portal replaces its page without navigating. */
  async function submit(button, values = {}) {
    for (const [name, value] of Object.entries(values)) {
      const section = page.locator("details:not([open])", { has: field(name) });
      if (await section.count()) await section.locator("summary").click();
      if (name.endsWith("preset")) await field(name).selectOption(value);
      else await field(name).fill(value);
    }
    await page.$eval("main", (main) => main.toggleAttribute("data-old"));
    await press(page, button);
    await page.waitForSelector("main:not([data-old])");
    await page.waitForLoadState();
  }

  async function assertRefused(name, message) {
    const invalid = await page.$$eval("[aria-invalid]", (all) => all.map((one) => one.name));
    assert.deepEqual(invalid, [name]);
    assert.match(await page.locator(".error[role=alert]").innerText(), message);
  }

  async function assertSound() {
    assert.equal(await page.locator(".planted").count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    const errors = page.errors.filter((error) => !error.includes("status of 400"));
    assert.deepEqual([...errors, ...(await accessibilityViolations(page))], []);
  }

  async function edit(fields) {
    const { endpointId } = await api("POST", "/endpoints", fields);
    await open(`/endpoints/${endpointId}/edit`);
    return `/endpoints/${endpointId}`;
  }

  const publish = (data) => server.publish(appId, { eventType: "order.paid", data });
  await open("/endpoints");
  return { page, api, field, open, edit, submit, publish, assertRefused, assertSound };
}

async function requestTo(path) {
  const find = () => receiver.requests.find((request) => request.path === path);
  await until(`${path} has a request`, find);
  return find();
}

for (const place of ["console", "portal"]) {
  test(`${place}: a script is tried, saved, shown in the log and removed`, async (t) => {
    const { page, api, field, open, edit, submit, publish, ...check } = await visit(t, place);
    const endpoint = await edit({ callbackUrl: `${receiver.url}/${place}` });
    const tryCode = (code, more) =>
      submit("Try the transformation", { "transformation.code": code, ...more });
    const [input, output] = [0, 1].map((n) => page.locator("#transformed .pair > *").nth(n));

    await tryCode(handler(""));
    await sees(page, "This app has no recent event");
    const broken = handler("const = 1;");
    for (const button of ["Try the transformation", "Save"]) {
      await submit(button, { "transformation.code": broken });
      await check.assertRefused("transformation.code", /SyntaxError.*line 2/);
      assert.equal(await field("transformation.code").inputValue(), broken);
    }
    const body = JSON.stringify({ data: { note: MARKUP } });
    await tryCode(`\n${handler("throw new Error(webhook.payload.data.note);")}`, { body });
    await sees(output, MARKUP);
    await sees(output, "line 3");
    await check.assertSound();
    await tryCode(handler("webhook.cancel = true;"));
    await sees(output, "Filtered out");

    const code = handler("webhook.rawPayload = 'Note: ' + webhook.payload.data.note;");
    await tryCode(code);
    await sees(input, MARKUP);
    await sees(output, `Note: ${MARKUP}`);
    const [left, right] = [await input.boundingBox(), await output.boundingBox()];
    assert.ok(left.y === right.y && left.x + left.width <= right.x, "they are side by side");
    await check.assertSound();
    assert.equal((await api("GET", endpoint)).transformation, null);
    await submit("Save");
    assert.deepEqual((await api("GET", endpoint)).transformation, { code });

    const eventId = await publish({ note: MARKUP });
    assert.equal((await requestTo(`/${place}`)).body, `Note: ${MARKUP}`);
    await until("the attempt is logged", async () => {
      const { items } = await server.api("GET", `/deliveries?eventId=${eventId}`);
      return items[0]?.attemptCount > 0;
    });
    await open(`/events/${eventId}`);
    await sees(page, "Sent after the transformation:");
    await sees(page.locator(".delivery"), `Note: ${MARKUP}`);
    await check.assertSound();

    await open(`${endpoint}/edit`);
    await submit("Try the transformation");
    await sees(input, eventId);
    await submit("Save", { "transformation.code": "" });
    assert.equal((await api("GET", endpoint)).transformation, null);
  });

  test(`${place}: a preset keeps its masked secret, and can be removed`, async (t) => {
    const { page, api, open, edit, submit, publish, ...check } = await visit(t, place);
    const endpoint = await edit({ callbackUrl: `${receiver.url}/${place}-bot` });
    await submit("Save", { "transformation.preset": "slack", "transformation.secret": SECRET });
    await check.assertRefused("transformation.secret", /Only a Feishu or DingTalk bot/);
    await submit("Save", { "transformation.preset": "feishu" });
    await sees(page, "Feishu or Lark");
    assert.equal(await page.getByRole("button", { name: "Verify URL" }).count(), 0);

    await open(`${endpoint}/edit`);
    await submit("Try the transformation", { body: '{"data":{"total":4242}}' });
    await sees(page.locator("#transformed"), "msg_type");
    assert.ok(!(await page.content()).includes(SECRET));
    await submit("Save", { description: "Chat" });
    await publish({ total: 4242 });
    assert.ok(JSON.parse((await requestTo(`/${place}-bot`)).body).sign);

    await open(`${endpoint}/edit`);
    await submit("Save", { "transformation.preset": "" });
    assert.equal((await api("GET", endpoint)).transformation, null);
  });

  test(`${place}: credentials are masked, kept, and needed again for a new host`, async (t) => {
    const { page, api, field, open, edit, submit, ...check } = await visit(t, place);
    const endpoint = await edit({ callbackUrl: `${HTTPS}/hook` });
    const typed = {
      "auth.tokenUrl": `${HTTPS}/token`,
      "auth.clientId": "shop",
      "auth.clientSecret": SECRET,
      "auth.scopes": "read write",
      "tls.clientCertificate": "not a certificate",
      "tls.clientKey": CLIENT.key,
      "tls.caCertificate": CA.certificate,
    };
    await submit("Save", typed);
    await check.assertRefused("tls.clientCertificate", /PEM/);
    for (const name in typed) assert.equal(await field(name).inputValue(), typed[name], name);
    await check.assertSound();
    await submit("Save", { "tls.clientCertificate": CA.certificate });
    await check.assertRefused("tls.clientKey", /certificate/);
    await submit("Save", { "tls.clientCertificate": CLIENT.certificate });

    for (const { certificate } of [CLIENT, CA]) {
      const { subject, validTo } = new X509Certificate(certificate);
      const shown = page.locator("dd", { hasText: subject });
      const expiry = await shown.locator("time").getAttribute("datetime");
      assert.equal(Date.parse(expiry), Date.parse(validTo));
      assert.equal(/Expires soon/.test(await shown.innerText()), certificate !== CA.certificate);
    }
    const { auth, tls } = await api("GET", endpoint);
    assert.deepEqual(auth.scopes, ["read", "write"]);

    await open(`${endpoint}/edit`);
    const html = await page.content();
    for (const secret of [SECRET, CLIENT.key.split("\n")[2]]) assert.ok(!html.includes(secret));
    for (const values of [{}, { callbackUrl: `${HTTPS}/moved` }]) {
      await submit("Save", values);
      await sees(page, "Saved.");
      const stored = await api("GET", endpoint);
      assert.deepEqual([stored.auth, stored.tls], [auth, tls]);
      await open(`${endpoint}/edit`);
    }

    const callbackUrl = "https://127.0.0.2:9/hook";
    await submit("Save", { callbackUrl });
    await check.assertRefused("auth.clientSecret", /host/);
    await submit("Save", { "auth.clientSecret": SECRET });
    await check.assertRefused("tls.clientKey", /host/);
    await submit("Save", { "tls.clientKey": CLIENT.key });
    assert.equal((await api("GET", endpoint)).callbackUrl, callbackUrl);

    await open(`${endpoint}/edit`);
    await submit("Save", Object.fromEntries(Object.keys(typed).map((name) => [name, ""])));
    const cleared = await api("GET", endpoint);
    assert.deepEqual([cleared.auth, cleared.tls], [null, null]);
  });

  test(`${place}: a pull endpoint's token is shown once, works, and is replaced`, async (t) => {
    const { page, api, open, submit, publish, ...check } = await visit(t, place);
    const urlOnly = page.locator(
      "[name=callbackUrl], [name=internal], [name^='auth.'], [name^='tls.'], [name$='.preset']",
    );
    const token = page.locator(".secret", { hasText: "Access token" }).locator("code");
    await follow(page, "New pull endpoint");
    await sees(page, "A pull endpoint has no URL");
    await page.waitForLoadState();
    assert.equal(await urlOnly.count(), 0);
    await submit("Create", { expireAfterSeconds: "soon" });
    await check.assertRefused("expireAfterSeconds", /whole number/);
    await submit("Create", { expireAfterSeconds: "3600" });
    const first = await token.textContent();
    await check.assertSound();
    const [{ endpointId, expireAfterSeconds }] = (await api("GET", "/endpoints")).items;
    assert.equal(expireAfterSeconds, 3600);

    await page.reload();
    await sees(page, "Receiving deliveries");
    await sees(page, "Deliveries expire after");
    assert.ok(!(await page.content()).includes(first));
    assert.doesNotMatch(await page.innerText("main"), /Verify URL|Circuit/);

    const receive = (accessToken) =>
      fetch(`${server.url}/api/open/v1/endpoints/${endpointId}/receive`, {
        method: "POST",
        headers: { Authorization: `Bearer ${accessToken}` },
        body: '{"waitSeconds":20}',
      });
    async function assertWorks(accessToken) {
      const eventId = await publish({});
      const response = await receive(accessToken);
      assert.equal(response.status, 200);
      assert.equal((await response.json()).items[0].eventId, eventId);
    }
    await assertWorks(first);
    await press(page, "Replace token");
    await press(page.locator("dialog[open]"), "Replace token");
    await assertWorks(await token.textContent());
    assert.equal((await receive(first)).status, 401);

    await open(`/endpoints/${endpointId}/edit`);
    assert.equal(await urlOnly.count(), 0);
    await submit("Save", { description: "Till" });
    await sees(page, "Saved.");
    await check.assertSound();
  });

  test(`${place}: in Chinese, a trial and a new token fit a phone`, async (t) => {
    const phone = { locale: "zh-CN", colorScheme: "dark", viewport: { width: 390, height: 800 } };
    const { page, open, submit, publish, assertSound } = await visit(t, place, phone);
    await publish({ note: "x".repeat(300) });
    await open("/endpoints/new?kind=PULL");
    const code = handler("webhook.headers['X-Note'] = webhook.payload.data.note;");
    await submit("试运行转换", { "transformation.code": code });
    await sees(page.locator("#transformed"), /x-note: x+/i);
    await assertSound();
    await submit("创建");
    await sees(page, "它只能用于接收此端点的投递");
    await assertSound();
  });
}
