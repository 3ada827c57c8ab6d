// Saves a file, and never the sign-in page or an error in its place.

import { failureOf, hasSession, report, request, showToast } from "./request.js";

/** @param {HTMLAnchorElement} link */
export async function download(link) {
  link.ariaBusy = "true";
  if (document.body.matches(".portal")) await saveFromMemory(link);
  else if (await hasSession()) {
    showToast(link.dataset.download);
    location.assign(link.href);
  }
  link.ariaBusy = null;
}

/**
 * A plain link can't send the portal's token, so the file is fetched with it first.
 * @param {HTMLAnchorElement} link
 */
async function saveFromMemory(link) {
  showToast(link.dataset.download);
  const response = await request(link.href);
  const file = response?.ok ? await response.blob().catch(() => undefined) : undefined;
  if (!file) return report(failureOf(response) ?? "unreachable");
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(file);
  anchor.download = response?.headers.get("Content-Disposition")?.split('"')[1] ?? "";
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
