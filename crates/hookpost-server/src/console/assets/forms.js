// Keeps forms true to their page, and sends them only when nothing that was typed can be lost.

import { hasSession } from "./request.js";
import { localize, sendInUtc } from "./times.js";

/** The filters whose values belong to one app. */
const OF_ONE_APP = "[name=endpointId], [name=sourceId], [name=replayId]";

/** @type {HTMLFormElement | undefined} */
let checkedForm;

/**
 * Marks a form as busy, and prevents a second submission. The console first checks its session,
 * because the sign-in page would take the place of the form.
 * @param {SubmitEvent} event
 */
async function submit(event) {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement) || form === checkedForm) return;
  if (form.querySelector("[aria-busy]")) return event.preventDefault();
  submitter?.setAttribute("aria-busy", "true");
  if (!form.matches(".console main [method=post]")) return;
  event.preventDefault();
  if (!(await hasSession())) return submitter?.removeAttribute("aria-busy");
  checkedForm = form;
  form.requestSubmit(submitter);
  checkedForm = undefined;
}

/** @param {HTMLInputElement} search */
function narrow(search) {
  const wanted = search.value.trim().toLowerCase();
  for (const choice of search.nextElementSibling?.children ?? []) {
    choice.toggleAttribute("hidden", !choice.textContent?.toLowerCase().includes(wanted));
  }
}

/** A browser sends no `#` part to the server, so this adds it to where signing in leads. */
function keepFragment() {
  if (!location.hash) return;
  for (const element of document.querySelectorAll("[href*='next='], [action*='next=']")) {
    const attribute = element.matches("form") ? "action" : "href";
    const url = new URL(element.getAttribute(attribute) ?? "", location.href);
    url.searchParams.set("next", url.searchParams.get("next")?.split("#")[0] + location.hash);
    element.setAttribute(attribute, url.href);
  }
}

export function watchForms() {
  document.addEventListener("submit", submit);

  document.addEventListener("formdata", (event) => {
    const { target: form, formData } = /** @type {FormDataEvent} */ (event);
    if (!(form instanceof HTMLFormElement)) return;
    sendInUtc(form, formData);
    if (form.method !== "get") return;
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });

  document.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement)) return;
    if (target.matches("[data-narrows]")) narrow(target);
    if (!target.matches(".filters [name=appId]")) return;
    for (const field of target.form?.querySelectorAll(OF_ONE_APP) ?? []) {
      if ("value" in field) field.value = "";
    }
  });

  document.addEventListener("keydown", (event) => {
    const isNarrowing = event.target instanceof Element && event.target.matches("[data-narrows]");
    if (isNarrowing && event.key === "Enter") event.preventDefault();
  });

  // After the Back button, a browser may show the page exactly as it was left.
  addEventListener("pageshow", ({ persisted }) => {
    for (const busy of document.querySelectorAll("[aria-busy]")) busy.ariaBusy = null;
    for (const form of persisted ? document.forms : []) {
      if (form.method !== "get") continue;
      form.reset();
      localize(form);
    }
  });

  if (document.body.matches(".signed-out")) keepFragment();
}
