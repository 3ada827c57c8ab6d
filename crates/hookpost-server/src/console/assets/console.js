// Handles button clicks and keyboard shortcuts. The pages themselves are rendered by the server.

import { download } from "./download.js";
import { watchForms } from "./forms.js";
import { prepare } from "./live.js";
import { openPortal } from "./portal.js";
import { showToast } from "./request.js";
import { keepSearching } from "./search.js";
import { shareTimeZone } from "./times.js";

/** @type {Record<string, (element: HTMLElement, event: Event) => void>} */
const CLICKS = {
  "[data-copies]": copy,
  "[data-switches-theme]": switchTheme,
  "[data-opens]": (button) =>
    /** @type {HTMLDialogElement} */ (button.nextElementSibling).showModal(),
  "[data-closes]": (button) => button.closest("dialog")?.close(),
  "[data-unfolds]": (button) => {
    button.parentElement?.removeAttribute("data-folded");
    button.parentElement?.querySelector("input")?.focus();
  },
  "[data-stops]": (button) => button.closest("[data-continues]")?.removeAttribute("data-continues"),
  "[data-download]": (link, event) => {
    event.preventDefault();
    download(/** @type {HTMLAnchorElement} */ (link));
  },
  "[data-keeps-hash]": (link) => {
    /** @type {HTMLAnchorElement} */ (link).hash = location.hash;
  },
  "a, button, dialog": () => {},
  "tbody tr": (row) => {
    const link = row.querySelector("a.main");
    if (link instanceof HTMLElement && getSelection()?.isCollapsed) link.click();
  },
};

/**
 * Copies the code beside `button`. This uses `execCommand`, because the Clipboard API is not
 * available over plain HTTP and is blocked in an iframe.
 * @param {HTMLElement} button
 */
function copy(button) {
  const code = button.parentElement?.querySelector("code");
  if (code) getSelection()?.selectAllChildren(code);
  if (!document.execCommand("copy")) return;
  getSelection()?.removeAllRanges();
  showToast(button.dataset.copies);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme || preferred) === "dark" ? "light" : "dark";
  try {
    localStorage.setItem("hookpost-theme", dataset.theme);
  } catch {
    // Storage may be blocked for a portal in an iframe. The theme then lasts only for this page.
  }
}

/** @param {Element} [except] */
function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except ?? null)) menu.removeAttribute("open");
  }
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (!(target instanceof Element)) return;
  closeMenus(target);
  for (const [selector, act] of Object.entries(CLICKS)) {
    const element = target.closest(selector);
    if (element instanceof HTMLElement) return act(element, event);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus();
  if (event.key === "/" && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
});

watchForms();
prepare(document.body);
keepSearching();
if (document.body.matches(".portal")) openPortal();
else {
  shareTimeZone();
  history.replaceState(null, "", document.body.dataset.address + location.hash);
}
