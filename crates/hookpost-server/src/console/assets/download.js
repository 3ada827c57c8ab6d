// Downloads a file in the portal. A plain link can't send the portal's token, so the file is
// fetched with the token and then saved from memory.

import { request, sayOffline, saysExpired } from "./request.js";

/** @param {HTMLAnchorElement} link */
export async function download(link) {
  link.ariaBusy = "true";
  const response = await request(link.href);
  const file = response?.ok ? await response.blob().catch(() => undefined) : undefined;
  link.ariaBusy = null;
  if (saysExpired(response)) return;
  if (!file) return sayOffline();
  const saver = document.createElement("a");
  saver.href = URL.createObjectURL(file);
  saver.download = response?.headers.get("Content-Disposition")?.split('"')[1] ?? "";
  saver.click();
  setTimeout(() => URL.revokeObjectURL(saver.href), 60_000);
}
