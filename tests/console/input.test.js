// Checks that input is refused for its real cause, and is never lost or changed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { follow, openPage, press, sees } from "./support/browser.js";
import { inAnHour, useFixture } from "./support/fixture.js";
import { ADMIN_TOKEN } from "./support/servers.js";

const f = useFixture();

const PASSWORD = "a long password";
const passwords = (repeated = PASSWORD) => ({ password: PASSWORD, repeatedPassword: repeated });

/** Fills the page's form, sends it, and returns its red line. */
async function refusal(page, path, fields) {
  await page.goto(f.server.url + path);
  await page.$$eval("main details", (all) => all.map((one) => one.toggleAttribute("open", true)));
  for (const [name, value] of Object.entries(fields)) {
    const field = page.locator(`main [name="${name}"]:not([type=checkbox])`);
    if (["profile", "role"].includes(name)) await field.selectOption(value);
    else await field.fill(value);
  }
  await Promise.all([page.waitForNavigation(), page.click("main form button.primary")]);
  return (await page.locator("main [role=alert]:visible").allInnerTexts()).join();
}

async function signInAs(username) {
  const page = await openPage(f.browser);
  await page.goto(`${f.server.url}/sign-in`);
  await page.fill("[name=username]", username);
  await page.fill("[name=password]", PASSWORD);
  await press(page, "Sign in");
  return page;
}

test("a form's red line is the real cause, in the user's language and not the API's", async () => {
  await f.api("PUT", "/apps/forms", {});
  await f.api("POST", "/users", { username: "alice", password: PASSWORD, role: "viewer" });
  const headers = { "X-Key": "a value" };
  await f.addEndpoint("forms", "/200/sub", { profile: "open", eventTypes: ["a"], headers });
  const app = "/t/default/apps/forms";
  const endpoint = (fields) => [`${app}/endpoints/new`, { callbackUrl: f.receiver.url, ...fields }];
  const user = (fields) => ["/admin/new-user", { username: "bob", ...passwords(), ...fields }];
  const moved = { callbackUrl: `http://127.0.0.2:${f.receiver.port}/` };
  const cases = [
    [...endpoint({ profile: "open" }), /exactly one event type/, /恰好指定一个事件类型/],
    [...endpoint({ eventTypes: "a, b/c" }), /^b\/c: This is not an event type/, /^b\/c：/],
    [...endpoint({ rateLimitPerSecond: "1.5" }), /whole number/, /整数/],
    [...endpoint({ rateLimitPerSecond: "0" }), /from 1 to 100,000/, /1 到 100,000/],
    [...endpoint({ pausedUntil: "2020-01-01T00:00" }), /has passed/, /已经过去/],
    [...endpoint({ filter: '{"a": {"$x": 1}}' }), /^Filter: a.*not an operator/, /not an operator/],
    [
      "/t/default/new-event-type",
      { eventType: "hookpost.x", description: "x" },
      /reserved/,
      /保留/,
    ],
    [`${app}/subscribe?eventType=a`, moved, /choose Edit there/, /选择“编辑”/],
    [...user({ tenantIds: "default, typo" }), /^typo: There is no such tenant/, /^typo：没有/],
    [...user({ username: "Alice" }), /already has this name/, /已有用户/],
    [...user(passwords("a long passwork")), /not the same/, /不一致/],
  ];
  for (const [index, locale] of ["en-US", "zh-CN"].entries()) {
    const page = await f.open("", { locale });
    for (const [path, fields, ...expected] of cases) {
      const line = await refusal(page, path, fields);
      assert.match(line, expected[index]);
      assert.doesNotMatch(line, / [a-z]+[A-Z]|^[a-z]+[A-Z]|\[\d|PATCH|null/);
    }
  }
  const page = await f.open("");
  assert.equal(await refusal(page, ...endpoint({ rateLimitPerSecond: "1,000" })), "");
  assert.equal((await f.api("GET", "/apps/forms/endpoints")).items[0].rateLimitPerSecond, 1000);
});

test("nobody is made unable to sign in, or to undo what they did", async () => {
  await f.api("POST", "/users", { username: "root", password: PASSWORD, role: "admin" });
  await f.api("POST", "/users", { username: "robot", password: PASSWORD, role: "publisher" });
  await sees(await signInAs("robot"), "can only publish events through the API");

  const page = await signInAs("root");
  await page.waitForSelector("nav.side");
  assert.match(await refusal(page, "/admin/users/root", { role: "viewer" }), /Ask another admin/);
  assert.equal((await f.api("GET", "/users/root")).role, "admin");
  const change = {
    currentPassword: PASSWORD,
    newPassword: "the new one",
    repeatedPassword: "typo",
  };
  assert.match(await refusal(page, "/account", change), /not the same/);
  await page.goto(`${f.server.url}/admin/new-user`);
  assert.equal(await page.locator("option[value=publisher]").count(), 0);
});

test("filters agree with the URL after Back, and after the app changes", async () => {
  const endpointId = (await f.addEndpoint("left", "/200/left")).split("/").at(-1);
  await f.addEndpoint("right", "/200/right");
  const page = await f.open(`/deliveries?appId=left&endpointId=${endpointId}`);
  await page.selectOption("[name=status]", "FAILED");
  await Promise.all([page.waitForNavigation(), press(page, "Filter")]);
  await page.goBack();
  assert.equal(await page.inputValue("[name=status]"), "");

  await page.fill("[name=appId]", "right");
  await press(page, "Filter");
  await page.waitForURL("**/deliveries?appId=right");
  await page.goto(`${page.url()}&endpointId=${endpointId}`);
  await sees(page, "The endpoint was not found.");
});

test("pressing Filter keeps a period in the hour that summer time repeats", async () => {
  const [since, until] = ["2026-10-25T00:30:00.250Z", "2026-10-25T01:30:00.000Z"];
  const path = `/deliveries?since=${since}&until=${until}`;
  const page = await f.open(path, { timezoneId: "Europe/Berlin" });
  assert.equal(await page.inputValue("[name=since]"), await page.inputValue("[name=until]"));
  await Promise.all([page.waitForNavigation(), press(page, "Filter")]);
  assert.deepEqual(Object.fromEntries(new URL(page.url()).searchParams), { since, until });
});

test("search jumps to an app only on its whole ID", async () => {
  await f.api("POST", "/apps", { appId: "warehouse" });
  const page = await f.open("/search?q=wareh");
  assert.match(page.url(), /\/search\?/);
  await sees(page.locator("tbody"), "warehouse");
  await page.goto(`${page.url()}ouse`);
  assert.match(page.url(), /\/apps\/warehouse$/);
});

test("a form and an export outlast their session, and signing in keeps a link's # part", async () => {
  const endpoint = await f.addEndpoint("later", "/200/later", { pausedUntil: inAnHour() });
  const eventId = await f.publish("later");
  const page = await f.open(`${endpoint}/edit`);
  const context = page.context();
  const list = await context.newPage();
  await list.goto(`${f.server.url}/t/default/apps/later/deliveries`);
  await page.fill("[name=description]", "Typed with care");
  await context.clearCookies();
  await press(page, "Save");
  await sees(page.getByRole("dialog"), "what you have entered is still on this page");
  await follow(list, "Export CSV");
  await sees(list.getByRole("dialog"), "Your session has ended.");

  const [{ deliveryId }] = await f.deliveries("later");
  const link = `${f.server.url}/t/default/apps/later/events/${eventId}#${deliveryId}`;
  const tab = await context.newPage();
  await tab.goto(link);
  for (const token of ["a mistake", ADMIN_TOKEN]) {
    await tab.fill("#field-token", token);
    await Promise.all([tab.waitForNavigation(), tab.press("#field-token", "Enter")]);
  }
  assert.equal(tab.url(), link);

  await press(page, "Go back");
  await press(page, "Save");
  await sees(page, "Saved.");
  assert.equal((await f.api("GET", endpoint)).description, "Typed with care");
  await press(list, "Go back");
  const [file] = await Promise.all([list.waitForEvent("download"), follow(list, "Export CSV")]);
  assert.match(readFileSync(await file.path(), "utf8"), /PENDING,,0,.*\/200\/later/);
});
