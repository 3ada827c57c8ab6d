// Fetches pages from the server. The portal has no cookies, so its token and language are sent
// in headers.

/** @type {Record<string, string>} */
const headers = {};
let toastTimer = 0;

/** @param {string} token */
export function useToken(token) {
  headers.Authorization = `Bearer ${token}`;
}

/**
 * Fetches `url`. If the server can't be reached, this shows a message and returns `undefined`.
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<Response | undefined>}
 */
export async function request(url, options) {
  headers["Accept-Language"] = document.documentElement.lang;
  try {
    return await fetch(url, { ...options, headers });
  } catch {
    showOffline();
  }
}

/**
 * @param {Response} response
 * @returns {Promise<Document>}
 */
export async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * Returns whether the session has expired, and shows a message if it has. After expiry, the console
 * redirects to its sign-in page and the portal responds with 401.
 * @param {Response | undefined} response
 * @returns {boolean}
 */
export function reportIfExpired(response) {
  const isExpired = Boolean(
    response && (response.status === 401 || new URL(response.url).pathname === "/sign-in"),
  );
  if (isExpired) showToast(document.body.dataset.expired);
  return isExpired;
}

export function showOffline() {
  showToast(document.body.dataset.offline);
}

/** @param {string | undefined} text */
export function showToast(text) {
  const toast = document.getElementById("toast");
  toast?.replaceChildren(text ?? "");
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast?.replaceChildren(), 4000);
}
