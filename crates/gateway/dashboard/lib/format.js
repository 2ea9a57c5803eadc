// Values as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * @param {string | undefined} value An enum's value, such as `RUN_STATUS_OK`.
 * @returns {string} Its own part, such as `ok`.
 */
export function word(value = "") {
  return value.split("_").slice(2).join(" ").toLowerCase();
}

/**
 * @param {number} milliseconds
 * @returns {string}
 */
export function duration(milliseconds) {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 1) return `${Math.floor(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} m ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}

/**
 * @param {string | undefined} timestamp
 * @returns {string} The time, with the day unless it is today.
 */
export function moment(timestamp) {
  if (!timestamp) return "";
  const date = new Date(timestamp);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/**
 * @param {...(Usage | undefined)} usages
 * @returns {string} Their tokens together, or nothing.
 */
export function tokens(...usages) {
  const sum = usages.reduce(
    (sum, usage) => sum + Number(usage?.inputTokens ?? 0) + Number(usage?.outputTokens ?? 0),
    0,
  );
  return sum ? `${compact.format(sum)} tokens` : "";
}

/**
 * @param {...(Usage | undefined)} usages
 * @returns {string} Their price together, as far as it is known. Nothing if no model was called.
 */
export function cost(...usages) {
  if (!usages.some((usage) => usage?.modelCalls)) return "";
  const usd = usages.reduce((sum, usage) => sum + (usage?.usd ?? 0), 0);
  const known = usd > 0 && usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd < 1 ? 4 : 2)}`;
  if (!usages.some((usage) => usage?.unpricedCalls)) return known;
  return usd ? `${known} + unknown` : "cost unknown";
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string} A percentage, as CSS takes it too.
 */
export function share(part, whole) {
  return `${whole ? Number(((100 * part) / whole).toFixed(1)) : 0}%`;
}

/**
 * @param {string} text
 * @param {number} length
 * @returns {string} Its start, without half a character at the end.
 */
export function clipped(text, length) {
  return text.slice(0, length).replace(/\p{Surrogate}$/u, "");
}

/**
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {...(string | false | undefined)} facts
 * @returns {string}
 */
export function joined(...facts) {
  return facts.filter(Boolean).join(" · ");
}

/**
 * Spells out the characters that show nothing or reorder their neighbours, so that what is approved is what runs.
 * @param {string} command
 * @returns {string}
 */
export function unmasked(command) {
  return command.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}
