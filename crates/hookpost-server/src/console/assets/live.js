// Prepares the server's HTML for display, and regularly refreshes the elements with `data-live`.

import { failureOf, pageOf, request } from "./request.js";
import { watchStrips } from "./strips.js";
import { localize } from "./times.js";

const FOCUSABLE = "a, button, summary, [tabindex]";
const REFRESHED = "[data-live], #heading";
const TIMEOUT_MS = 20_000;
let updatedAt = new Date();

/**
 * The HTML that the server last sent for each live element, used to skip unchanged elements.
 * @type {WeakMap<Element, string>}
 */
const serverHtml = new WeakMap();

/** @param {Element} root */
export function prepare(root) {
  for (const part of [root, ...root.querySelectorAll(REFRESHED)]) {
    if (part.matches(REFRESHED)) serverHtml.set(part, part.outerHTML);
  }
  if (root.matches("body")) watchStrips(root);
  localize(root);
  // The Content Security Policy allows no `style` attribute in the HTML.
  if (root instanceof HTMLElement && root.dataset.color)
    root.style.setProperty("--brand", root.dataset.color);
  // On a phone, each cell is shown under its column's name.
  for (const table of root.querySelectorAll("table")) {
    const names = [...table.querySelectorAll("th")].map((th) =>
      th.children[0] ? "" : th.textContent,
    );
    for (const cell of table.querySelectorAll("td"))
      cell.dataset.label = names[cell.cellIndex] ?? "";
  }
}

/**
 * Shows a fetched page in place of the current one.
 * @param {Document} page
 */
export function showPage(page) {
  updatedAt = new Date();
  document.title = page.title;
  document.body.replaceWith(page.body);
  prepare(document.body);
}

/**
 * Returns what a control does, which stays the same when its row moves.
 * @param {Element} control
 * @returns {string}
 */
function purposeOf(control) {
  const dialog = control.matches("[data-opens]") ? control.nextElementSibling : null;
  const form = dialog?.querySelector("form") ?? control.closest("form");
  const target = control.getAttribute("href") ?? form?.getAttribute("action");
  return [control.tagName, control.closest("[id]")?.id, target ?? control.textContent].join();
}

/**
 * Replaces `old` with `fresh`, and keeps which `details` are open. The focus stays on the control
 * that does the same, and never moves to another.
 * @param {Element} old
 * @param {HTMLElement} fresh
 */
function replace(old, fresh) {
  const [before, after] = [old, fresh].map((part) => [...part.querySelectorAll("details")]);
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const like = (/** @type {Element} */ part) =>
    [...part.querySelectorAll(FOCUSABLE)].filter(
      (control) => focused && purposeOf(control) === purposeOf(focused),
    );
  const index = focused ? like(old).indexOf(focused) : -1;
  prepare(fresh);
  if (before.length === after.length) {
    for (const [index, details] of after.entries()) details.open = before[index].open;
  }
  const successor = like(fresh)[index] ?? fresh;
  old.replaceWith(fresh);
  if (focused && successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * @param {Element} part
 * @returns {boolean}
 */
function isInUse(part) {
  const selection = getSelection();
  const isSelected = selection && !selection.isCollapsed && part.contains(selection.anchorNode);
  return Boolean(isSelected || part.querySelector("dialog[open], [aria-busy]"));
}

/**
 * Says why the page is not up to date, or that it is again.
 * @param {import("./request.js").Failure | undefined} failure
 */
function markStale(failure) {
  if (!failure) updatedAt = new Date();
  document.body.toggleAttribute("data-stale", Boolean(failure));
  const notice = document.getElementById("stale");
  if (!notice) return;
  notice.hidden = !failure;
  notice.querySelector("time")?.setAttribute("datetime", updatedAt.toISOString());
  if (failure) localize(notice);
  for (const cause of notice.querySelectorAll("p")) cause.hidden = cause.dataset.cause !== failure;
}

/** @param {number} second */
async function refresh(second) {
  const isDue = (/** @type {Element} */ part) =>
    second % Number(part.getAttribute("data-live")) === 0;
  const { body } = document;
  const parts = [...body.querySelectorAll("[data-live]")].filter(isDue);
  if (parts.length === 0 || document.hidden) return;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await request(body.dataset.address ?? "", { signal });
  const page = await pageOf(response);
  if (body !== document.body) return;
  // What the page showed is gone, or is no longer the user's, so none of its actions can work.
  if (page && [403, 404].includes(response?.status ?? 0)) return showPage(page);
  const failure = failureOf(response) ?? (page ? undefined : "unreachable");
  markStale(failure);
  if (failure || !page) return;
  for (const part of [...parts, ...body.querySelectorAll("#heading")]) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.outerHTML === serverHtml.get(part) || isInUse(part)) continue;
    replace(part, fresh);
    // The message about the user's last action may no longer hold.
    if (part.id === "heading") document.getElementById("done")?.remove();
  }
}

/** @param {number} second */
function keepRefreshing(second) {
  setTimeout(() => refresh(second).finally(() => keepRefreshing(second + 1)), 1000);
}

keepRefreshing(1);
