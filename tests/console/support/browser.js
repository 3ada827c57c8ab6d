// Helpers that drive the console in headless Chromium.

import assert from "node:assert/strict";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { ADMIN_TOKEN } from "./servers.js";

export function launch(...args) {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--test-third-party-cookie-phaseout", ...args],
  });
}

/** Opens a page. Its `errors` array collects console errors, uncaught exceptions and dialogs. */
export async function openPage(browser, options = {}) {
  const context = await browser.newContext({
    locale: "en-US",
    timezoneId: "UTC",
    ignoreHTTPSErrors: true,
    ...options,
  });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  page.errors = [];
  page.on("console", (entry) => entry.type() === "error" && page.errors.push(entry.text()));
  page.on("pageerror", (error) => page.errors.push(String(error)));
  page.on("dialog", (dialog) => page.errors.push(`a dialog said ${dialog.message()}`));
  return page;
}

/** The browser logs every HTTP error response. This asserts an expected one and removes it. */
export function expectHttpError(page, status) {
  assert.match(page.errors.shift() ?? "nothing", new RegExp(`status of ${status}`));
}

export async function signIn(page, server) {
  await page.goto(`${server.url}/sign-in`);
  await page.fill("#field-token", ADMIN_TOKEN);
  await page.press("#field-token", "Enter");
  await page.waitForSelector("nav.side");
}

export async function typeNewPassword(page, password) {
  await page.fill("[name=password]", password);
  await page.fill("[name=repeatedPassword]", password);
}

export function press(within, name) {
  return within.getByRole("button", { name, exact: true }).first().click();
}

export function follow(within, name) {
  return within.getByRole("link", { name, exact: true }).first().click();
}

export function sees(within, text) {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function accessibilityViolations(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${page.url()} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}
