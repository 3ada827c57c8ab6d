// Converts between UTC, which the server uses, and the local time that users read and type.

/** @type {Record<string, Intl.DateTimeFormatOptions>} */
const STYLES = {
  day: { month: "short", day: "numeric" },
  clock: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
};
STYLES.minute = { ...STYLES.day, ...STYLES.clock };
STYLES.second = { ...STYLES.minute, second: "2-digit" };

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/**
 * @param {Date} date
 * @param {string} style
 * @returns {string}
 */
function formatTime(date, style) {
  const language = document.documentElement.lang;
  if (style === "relative") {
    const seconds = (date.getTime() - Date.now()) / 1000;
    const [unit, length] = UNITS.find((one) => Math.abs(seconds) >= 2 * one[1]) ?? ["second", 1];
    return new Intl.RelativeTimeFormat(language).format(Math.round(seconds / length), unit);
  }
  const isOtherYear = style === "second" && date.getFullYear() !== new Date().getFullYear();
  const year = isOtherYear ? "numeric" : undefined;
  const key = [language, style, year].join();
  const format = formats.get(key) ?? new Intl.DateTimeFormat(language, { ...STYLES[style], year });
  formats.set(key, format);
  return format.format(date);
}

/** @param {HTMLTimeElement} time */
function show(time) {
  const text = formatTime(new Date(time.dateTime), time.dataset.style ?? "second");
  if (time.textContent !== text) time.textContent = text;
}

/** @param {ParentNode} root */
export function localize(root) {
  for (const time of root.querySelectorAll("time")) if (time.dateTime) show(time);
  for (const input of root.querySelectorAll("input")) {
    if (input.type !== "datetime-local" || !input.defaultValue) continue;
    const utc = new Date(`${input.defaultValue}Z`);
    const local = new Date(utc.getTime() - utc.getTimezoneOffset() * 60_000);
    // East of UTC, the end of 9999 falls in the year 10000. `toISOString` writes that year with a
    // leading "+0", which the input does not accept.
    input.value = local.toISOString().replace(/^\+0*|\.\d+Z$/g, "");
    input.dataset.shown = input.value;
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {FormData} data
 */
export function sendInUtc(form, data) {
  for (const input of form.querySelectorAll("input")) {
    if (input.type !== "datetime-local" || !input.value) continue;
    // A local time is ambiguous when the clocks go back, so a field that the user has not edited
    // is sent with its original UTC value.
    const isUntouched = input.value === input.dataset.shown;
    const date = new Date((isUntouched && input.parentElement?.dataset.exact) || input.value);
    if (!Number.isNaN(date.getTime())) data.set(input.name, date.toISOString());
  }
}

/** The server needs the time zone to begin a chart's days at local midnight. */
export function shareTimeZone() {
  const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS.
  document.cookie = `hookpost_time_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
}

setInterval(() => {
  // A countdown must not go on for a state that may have ended.
  if (document.body.hasAttribute("data-stale")) return;
  for (const time of document.querySelectorAll("time")) {
    if (time.dataset.style === "relative") show(time);
  }
}, 1000);
