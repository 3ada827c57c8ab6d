// Handles navigation in the portal. The portal uses no cookies, so this script intercepts links
// and form submissions, and sends each request with the portal's token.

import { showPage } from "./live.js";
import { failureOf, pageOf, report, request, useToken } from "./request.js";

const STORAGE_KEY = location.pathname.split("/", 4).join("/");
let latestNavigation = 0;

/**
 * Each history entry has these, because an iframe may have no storage, and is loaded again when
 * the user goes back to its host page.
 * @type {{ token: string | null, language: string | null }}
 */
const state = { token: null, language: null };

/** Takes the token from the URL's fragment, or else from where it was kept. */
function restoreState() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const given = fragment.get("token");
  state.token = persist("token", given ?? state.token) ?? history.state?.token;
  state.language = persist("language", state.language) ?? history.state?.language;
  const at = fragment.has("at") ? `#${fragment.get("at")}` : "";
  if (given) history.replaceState(state, "", location.pathname + location.search + at);
}

/**
 * Stores and returns `value`, or returns the stored value if `value` is null. This lets the user
 * type another of the portal's addresses.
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
  document.documentElement.toggleAttribute("data-loading", true);
  const response = await request(url, options);
  const page = await pageOf(response);
  if (number !== latestNavigation) return;
  document.documentElement.removeAttribute("data-loading");
  for (const busy of document.querySelectorAll("[aria-busy]")) busy.ariaBusy = null;
  const failure = failureOf(response) ?? "unreachable";
  // A form stays, so that what was typed into it is not lost.
  if (!page || (options && failure === "signed-out")) return report(failure);
  const { hash } = new URL(url, location.href);
  document.documentElement.lang = page.documentElement.lang;
  state.language = persist("language", page.documentElement.lang);
  history[historyMethod](state, "", page.body.dataset.address + hash);
  const start = page.querySelector("[autofocus]") ?? page.querySelector("main");
  // In a cross-origin iframe, the browser blocks `autofocus` and logs an error.
  start?.removeAttribute("autofocus");
  showPage(page);
  scrollTo(0, 0);
  // A frame that has just loaded must not take the focus from its parent.
  if (!document.hasFocus()) return;
  if (start instanceof HTMLElement) start.focus({ preventScroll: start.id === "main" });
  document.getElementById(hash.slice(1))?.scrollIntoView({ block: "nearest" });
}

function enter() {
  restoreState();
  document.documentElement.lang = state.language ?? document.documentElement.lang;
  document.getElementById(state.token ? "loading" : "no-token")?.removeAttribute("hidden");
  if (!state.token) return;
  useToken(state.token);
  navigate(location.href, "replaceState");
}

/**
 * A new tab gets the token in its URL. No link has it, so that copying one gives nothing away.
 * @param {HTMLAnchorElement} link
 */
function openInNewTab(link) {
  const url = new URL(link.href);
  const fragment = new URLSearchParams({ token: state.token ?? "" });
  if (url.hash) fragment.set("at", url.hash.slice(1));
  if (!url.searchParams.has("lang")) url.searchParams.set("lang", document.documentElement.lang);
  url.hash = String(fragment);
  open(url, "_blank", "noopener");
}

/** @param {MouseEvent} event */
function follow(event) {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || link.origin !== location.origin || event.defaultPrevented || event.button > 1)
    return;
  event.preventDefault();
  if (link.matches(".skip")) document.getElementById("main")?.focus();
  else if (event.ctrlKey || event.metaKey || event.shiftKey || event.button) openInNewTab(link);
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
  addEventListener("auxclick", follow);
  addEventListener("submit", send);
  addEventListener("popstate", enter);
  enter();
}
