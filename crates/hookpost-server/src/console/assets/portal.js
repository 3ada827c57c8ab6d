// Handles navigation in the portal. The portal uses no cookies, so this script intercepts links
// and form submissions, and sends each request with the portal's token.

import { download } from "./download.js";
import { prepare } from "./live.js";
import { pageOf, request, showOffline, useToken } from "./request.js";

const STORAGE_KEY = location.pathname.split("/", 4).join("/");
let latestNavigation = 0;

/**
 * Returns the token from the URL's fragment, or else the stored one, and removes it from the URL.
 * @returns {string | null}
 */
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) history.replaceState(null, "", location.pathname + location.search);
  return persist("token", given);
}

/**
 * Stores and returns `value`, or returns the stored value if `value` is null. Storage is needed
 * only to survive a reload, so the portal still works in an iframe that blocks it.
 * @param {string} name
 * @param {string | null} value
 * @returns {string | null}
 */
function persist(name, value) {
  try {
    if (value) sessionStorage.setItem(`${STORAGE_KEY} ${name}`, value);
    return sessionStorage.getItem(`${STORAGE_KEY} ${name}`);
  } catch {
    return value;
  }
}

/**
 * @param {string} url
 * @param {"pushState" | "replaceState"} historyMethod
 * @param {RequestInit} [options]
 */
async function navigate(url, historyMethod, options) {
  const number = ++latestNavigation;
  const response = await request(url, options);
  const page = response && (await pageOf(response));
  for (const busy of document.querySelectorAll("[aria-busy]")) busy.ariaBusy = null;
  if (!page || number !== latestNavigation) return;
  if (!page.body.dataset.address) return showOffline();
  const { hash } = new URL(url, location.href);
  history[historyMethod](null, "", page.body.dataset.address + hash);
  document.documentElement.lang = page.documentElement.lang;
  persist("language", page.documentElement.lang);
  document.title = page.title;
  prepare(page.body);
  const start = page.querySelector("[autofocus]") ?? page.querySelector("main");
  // In a cross-origin iframe, the browser blocks `autofocus` and logs an error.
  start?.removeAttribute("autofocus");
  document.body.replaceWith(page.body);
  scrollTo(0, 0);
  // A frame that has just loaded must not take the focus from its parent.
  if (!document.hasFocus()) return;
  if (start instanceof HTMLElement) start.focus({ preventScroll: start.id === "main" });
  document.getElementById(hash.slice(1))?.scrollIntoView({ block: "nearest" });
}

function enter() {
  const token = takeToken();
  if (token) useToken(token);
  document.documentElement.lang = persist("language", null) ?? document.documentElement.lang;
  if (token || latestNavigation > 0) navigate(location.href, "replaceState");
  else document.getElementById("no-token")?.removeAttribute("hidden");
}

/** @param {MouseEvent} event */
function follow(event) {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  if (link.matches(".skip")) document.getElementById("main")?.focus();
  else if (link.hasAttribute("download")) download(link);
  else navigate(link.href, "pushState");
}

/** @param {SubmitEvent} event */
function send(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || event.defaultPrevented) return;
  event.preventDefault();
  const entries = [...new FormData(form, event.submitter)];
  const body = new URLSearchParams(entries.map(([name, value]) => [name, String(value)]));
  if (form.method === "post") navigate(form.action, "pushState", { method: "POST", body });
  else navigate(`${form.action}?${body}`, "pushState");
}

export function openPortal() {
  addEventListener("click", follow);
  addEventListener("submit", send);
  addEventListener("popstate", enter);
  enter();
}
