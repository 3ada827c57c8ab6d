// Continues a search of bodies. The server reads them in steps, and each page has the next one's URL.
import { prepare } from "./live.js";
import { failureOf, pageOf, report, request } from "./request.js";

const ENOUGH_ROWS = 50;
const IDLE_MS = 250;

/**
 * Fetches the next step if there is one, adds its rows, and returns whether it did.
 * @returns {Promise<boolean>}
 */
async function step() {
  const progress = document.querySelector("[data-continues]");
  const url = progress?.getAttribute("data-continues");
  if (!progress || !url) return false;
  const response = await request(url);
  const failure = failureOf(response);
  if (failure) report(failure);
  const page = failure ? undefined : await pageOf(response);
  const next = page?.getElementById(progress.id);
  if (!page || !next || !progress.matches("[data-continues]") || !progress.isConnected) {
    progress.removeAttribute("data-continues");
    return false;
  }
  prepare(page.getElementById("matches") ?? next);
  const rows = document.querySelector("#matches tbody");
  rows?.append(...page.querySelectorAll("#matches tbody tr"));
  if ((rows?.childElementCount ?? 0) >= ENOUGH_ROWS) next.removeAttribute("data-continues");
  progress.replaceWith(next);
  return true;
}

export async function keepSearching() {
  const hasMore = await step().catch(() => false);
  setTimeout(keepSearching, hasMore ? 0 : IDLE_MS);
}
