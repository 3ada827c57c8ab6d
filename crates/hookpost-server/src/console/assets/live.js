// Prepares the server's HTML for display, and regularly refreshes the elements with `data-live`.

import { pageOf, reportIfExpired, request } from "./request.js";
import { localize } from "./times.js";

const FOCUSABLE = "a, button, summary, [tabindex]";

/**
 * The HTML that the server last sent for each live element, used to skip unchanged elements.
 * @type {WeakMap<Element, string>}
 */
const serverHtml = new WeakMap();

/** @param {Element} root */
export function prepare(root) {
  for (const part of [root, ...root.querySelectorAll("[data-live]")]) {
    if (part.hasAttribute("data-live")) serverHtml.set(part, part.outerHTML);
  }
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
 * Replaces `old` with `fresh`, preserving the keyboard focus and which `details` are open.
 * @param {Element} old
 * @param {Element} fresh
 */
function replace(old, fresh) {
  const [before, after] = [old, fresh].map((part) => [...part.querySelectorAll("details")]);
  const focused = [...old.querySelectorAll(FOCUSABLE)].findIndex((one) => one.matches(":focus"));
  prepare(fresh);
  if (before.length === after.length) {
    for (const [index, details] of after.entries()) details.open = before[index].open;
  }
  old.replaceWith(fresh);
  const successor = fresh.querySelectorAll(FOCUSABLE)[focused];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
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

/** @param {number} second */
async function refresh(second) {
  const isDue = (/** @type {Element} */ part) =>
    second % Number(part.getAttribute("data-live")) === 0;
  const parts = [...document.querySelectorAll("[data-live]")].filter(isDue);
  if (parts.length === 0 || document.hidden) return;
  const response = await request(document.body.dataset.address ?? "");
  if (reportIfExpired(response) || !response?.ok) return;
  const page = await pageOf(response);
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.outerHTML !== serverHtml.get(part) && !isInUse(part)) replace(part, fresh);
  }
}

/** @param {number} second */
function keepRefreshing(second) {
  setTimeout(() => refresh(second).finally(() => keepRefreshing(second + 1)), 1000);
}

keepRefreshing(1);
