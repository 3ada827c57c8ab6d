// Downloads a file in the portal. A plain link can't send the portal's token, so the file is
// fetched with the token and then saved from memory.

import { reportIfExpired, request, showOffline } from "./request.js";

/** @param {HTMLAnchorElement} link */
export async function download(link) {
  link.ariaBusy = "true";
  const response = await request(link.href);
  const file = response?.ok ? await response.blob().catch(() => undefined) : undefined;
  link.ariaBusy = null;
  if (reportIfExpired(response)) return;
  if (!file) return showOffline();
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(file);
  anchor.download = response?.headers.get("Content-Disposition")?.split('"')[1] ?? "";
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
