// Tests browser tabs that are open in different tenants, and the tokens of a deleted user.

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
  typeNewPassword,
} from "./support/browser.js";
import { ADMIN_TOKEN, startHookpost } from "./support/servers.js";

const PASSWORD = "a long password";
let server, browser;

before(async () => {
  [server, browser] = await Promise.all([startHookpost(), launch()]);
});

after(async () => {
  await browser.close();
  await server.stop();
});

/**
 * Opens `tab` in a new tenant, and a second tab in `default`. Calling `useOther` loads a page in
 * the second tab, which makes `default` the most recently used tenant.
 */
async function twoTabs(tenantId) {
  await server.api("POST", "/tenants", { tenantId });
  const tab = await openPage(browser);
  await signIn(tab, server);
  const other = await tab.context().newPage();
  await tab.goto(`${server.url}/t/${tenantId}/apps`);
  const useOther = () => other.goto(`${server.url}/t/default/apps`);
  await useOther();
  return { tab, useOther };
}

function navigateBy(page, action) {
  return Promise.all([page.waitForNavigation(), action]);
}

async function assertIn(tenantId, tab) {
  assert.equal(await tab.textContent(".tenants [aria-current] small"), tenantId, tab.url());
}

test("no link or form moves a tab to the other tab's tenant", async () => {
  const { tab, useOther } = await twoTabs("staging");
  const steps = [
    () => follow(tab, "Hookpost"),
    () => follow(tab, "API reference"),
    () => tab.reload(),
    () => follow(tab, "Users"),
    () => follow(tab, "New user"),
    async () => {
      await tab.fill("[name=username]", "support");
      await typeNewPassword(tab, PASSWORD);
      await press(tab, "Create");
    },
    () => follow(tab, "Tokens"),
    () => follow(tab, "New token"),
    async () => {
      await tab.fill("[name=name]", "Made here");
      await press(tab, "Create");
    },
  ];
  for (const step of steps) {
    await useOther();
    await navigateBy(tab, step());
    await assertIn("staging", tab);
  }
  assert.equal((await server.api("GET", "/tokens", undefined, "staging")).items.length, 1);

  // A page whose URL names no tenant opens in the most recently used one, and then stays in it.
  const pages = "tenants new-tenant tenants/default users new-user users/support nodes nothing";
  const outside = [...pages.split(" ").map((page) => `/admin/${page}`), "/account", "/reference"];
  await tab.goto(`${server.url}/t/staging`);
  for (const path of outside) {
    await tab.goto(server.url + path);
    const targets = await tab.$$eval("a:not([href^='#']), form", (all) =>
      all.map((one) => one.getAttribute("href") ?? one.getAttribute("action")),
    );
    const isKept = (target) => /^\/t\/|^\/openapi.json$|[?&]tenant=staging\b/.test(target);
    assert.deepEqual(
      [await tab.getAttribute("body", "data-address"), ...targets].filter((one) => !isKept(one)),
      [],
      path,
    );
  }
  await useOther();
  await tab.reload();
  await assertIn("staging", tab);

  await tab.click(".account summary");
  await press(tab, "Sign out");
  await tab.fill("#field-token", ADMIN_TOKEN);
  await navigateBy(tab, tab.press("#field-token", "Enter"));
  await assertIn("staging", tab);
});

test("a tab whose tenant is deleted asks the user to choose another", async () => {
  const { tab } = await twoTabs("doomed");
  await server.api("DELETE", "/tenants/doomed");
  await follow(tab, "Hookpost");
  await sees(tab, "The tenant that was open in this tab has been deleted");
  assert.equal(await tab.locator("nav.side a[href^='/t/']").count(), 0);
  assert.deepEqual(await accessibilityViolations(tab), []);
  await navigateBy(tab, follow(tab.locator("main"), "default"));
  await assertIn("default", tab);
});

test("deleting a user lists their tokens, and revokes them unless they are kept", async () => {
  const admin = await openPage(browser);
  await signIn(admin, server);
  for (const username of ["leaves", "keeps"]) {
    const user = { username, password: PASSWORD, role: "developer", tenantIds: ["default"] };
    await server.api("POST", "/users", user);
    const page = await openPage(browser);
    await page.goto(`${server.url}/t/default/tokens/new`);
    await page.fill("#field-username", username);
    await page.fill("#field-password", PASSWORD);
    await press(page, "Sign in");
    await page.fill("[name=name]", `<b>${username}</b>`);
    await press(page, "Create");
    await page.waitForSelector("#secret");
    await follow(page.locator("main"), "Tokens");
    await sees(page.locator("tbody .under"), username);

    await admin.goto(`${server.url}/admin/users/${username}`);
    await sees(admin.locator("form", { hasText: "This user's tokens" }), `<b>${username}</b>`);
    await press(admin, "Delete user");
    const dialog = admin.locator("dialog[open]");
    assert.deepEqual(await dialog.locator("li strong").allTextContents(), [`<b>${username}</b>`]);
    assert.deepEqual(await accessibilityViolations(admin), []);
    if (username === "keeps") await dialog.getByLabel("Keep these tokens working").check();
    await press(dialog, "Delete user");
    await sees(admin, "Deleted.");
  }
  await follow(admin, "Tokens");
  await sees(admin, "This user has been deleted.");
  assert.deepEqual(await admin.locator("td > strong").allTextContents(), ["<b>keeps</b>"]);
  assert.deepEqual(admin.errors, []);
});
