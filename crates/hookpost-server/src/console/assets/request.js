// Fetches pages from the server. The portal has no cookies, so its token and language are sent
// in headers.

/** @typedef {"unreachable" | "signed-out" | "failed"} Failure */

/** @type {Record<string, string>} */
const headers = {};
let toastTimer = 0;

/** @param {string} token */
export function useToken(token) {
  headers.Authorization = `Bearer ${token}`;
}

/**
 * Fetches `url`, or returns `undefined` if the server can't be reached.
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<Response | undefined>}
 */
export function request(url, options) {
  headers["Accept-Language"] = document.documentElement.lang;
  return fetch(url, { ...options, headers }).catch(() => undefined);
}

/**
 * Returns the response's page, or `undefined` if it is cut off or is not one of the console's.
 * @param {Response | undefined} response
 * @returns {Promise<Document | undefined>}
 */
export async function pageOf(response) {
  const text = await response?.text().catch(() => undefined);
  const page = new DOMParser().parseFromString(text ?? "", "text/html");
  return page.body.dataset.address ? page : undefined;
}

/**
 * Returns why a request failed, if it did. Without a session, the console redirects to its sign-in
 * page and the portal responds with 401.
 * @param {Response | undefined} response
 * @returns {Failure | undefined}
 */
export function failureOf(response) {
  if (!response) return "unreachable";
  if (response.status === 401 || new URL(response.url).pathname === "/sign-in") return "signed-out";
  return response.ok ? undefined : "failed";
}

/**
 * Tells the user why what they asked for did not happen.
 * @param {Failure} failure
 */
export function report(failure) {
  const { offline, failed } = document.body.dataset;
  const dialog = document.getElementById("signed-out");
  if (failure === "signed-out" && dialog instanceof HTMLDialogElement) dialog.showModal();
  else showToast(failure === "unreachable" ? offline : failed);
}

/**
 * Returns whether the console's session is valid, and reports the cause if it is not.
 * @returns {Promise<boolean>}
 */
export async function hasSession() {
  const failure = failureOf(await request("/session"));
  if (failure) report(failure);
  return !failure;
}

/** @param {string | undefined} text */
export function showToast(text) {
  const toast = document.getElementById("toast");
  if (!toast) return;
  toast.replaceChildren(text ?? "");
  // As a popover, it is also above an open dialog.
  toast.togglePopover?.(false);
  toast.togglePopover?.(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), 4000);
}
