// Checks every page for HTML injection and accessibility, with markup in every untrusted text.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { accessibilityViolations, launch, openPage, sees, signIn } from "./support/browser.js";
import { fillWithSample } from "./support/sample.js";
import { startHookpost } from "./support/servers.js";

const MARKUP = `'"></textarea></title><img/class=planted/src=x/onerror=alert(1)><script>alert(2)</script>`;
let server, browser, sample;

before(async () => {
  [server, browser] = await Promise.all([startHookpost(), launch()]);
  sample = await fillWithSample(server, MARKUP);
});

after(async () => {
  await browser.close();
  sample?.receiver.stop();
  await server.stop();
});

async function checkEveryPage(options, check) {
  const page = await openPage(browser, options);
  await page.goto(server.url);
  const findings = await accessibilityViolations(page);
  await signIn(page, server);
  for (const path of sample.pages) {
    assert.equal((await page.goto(server.url + path)).status(), 200, path);
    assert.equal(await page.locator("[onerror], [class^=planted], body script").count(), 0, path);
    await check(page, path);
    findings.push(...(await accessibilityViolations(page)));
  }
  assert.deepEqual([...findings, ...page.errors], []);
}

test("in English and light, markup stays text and axe finds nothing serious", () =>
  checkEveryPage({ colorScheme: "light" }, async (page, path) => {
    assert.equal(await page.getAttribute("html", "lang"), "en", path);
    if (/(apps|tokens|types|sources|tenants|\/(evt|ep|src)_\w+)$/.test(path)) {
      await sees(page.locator("main > :not(.app-name)"), MARKUP);
    }
  }));

test("in Chinese and dark, every page also fits a phone", () =>
  checkEveryPage(
    { locale: "zh-CN", colorScheme: "dark", viewport: { width: 390, height: 800 } },
    async (page, path) => {
      assert.match(await page.textContent("nav.side"), /投递/, path);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390, path);
    },
  ));

test("in the portal too, markup stays text", async () => {
  const page = await openPage(browser);
  await page.goto((await server.api("POST", "/apps/shop/portal-links", {})).url);
  const inPortal = sample.pages.filter((path) => /shop\/(endpoints|events|deliveries)/.test(path));
  for (const path of inPortal) {
    await page.goto(server.url + path.replace("/t/default/apps", "/portal/default"));
    await page.waitForSelector("nav.tabs");
    assert.equal(await page.locator("[onerror], [class^=planted], body script").count(), 0, path);
    if (/evt_\w+$/.test(path)) await sees(page.locator("pre.reply"), MARKUP);
  }
  assert.deepEqual(page.errors, []);
});

test("markup that is typed into a form comes back as it was typed", async () => {
  const page = await openPage(browser);
  await signIn(page, server);
  const forms = sample.pages.filter((path) =>
    /\/(new|new-[a-z-]+|subscribe|test)(\?|$)/.test(path),
  );
  assert.ok(forms.length >= 10);
  for (const path of forms) {
    await page.goto(server.url + path);
    await page.$$eval("main details", (all) => all.map((one) => one.toggleAttribute("open", true)));
    const texts = await page.locator("main form :is([type=text], textarea):visible").all();
    for (const field of texts) await field.fill(MARKUP);
    for (const field of await page.locator("[type=password]").all()) await field.fill(MARKUP);
    await Promise.all([page.waitForNavigation(), page.click("main form button.primary")]);
    assert.equal(await page.locator("[onerror], [class^=planted], body script").count(), 0, path);
    assert.equal(await page.locator("[aria-invalid]").count(), 1, path);
    for (const field of texts) assert.equal(await field.inputValue(), MARKUP, path);
  }
  assert.deepEqual(
    page.errors.filter((error) => !error.includes("status of 4")),
    [],
  );
});
