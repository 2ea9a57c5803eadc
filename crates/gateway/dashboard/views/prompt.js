// What a session's next model call would send, and what each part weighs.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, share } from "../lib/format.js";
import { Reading } from "../state/reading.js";
import { disclosure, textView } from "./text.js";

const BYTES_PER_TOKEN = 4;
const KINDS = { SYSTEM: "System prompt", TOOL: "Tools", MESSAGE: "Messages" };
/** Of a long conversation, only the newest messages get a line. The request has them all. */
const MOST_PARTS = 200;

/**
 * @param {string} sessionKey
 * @param {Feed} feed
 * @param {AbortSignal} signal
 * @returns {() => View}
 */
export function promptPane(sessionKey, feed, signal) {
  /** @param {Run} run */
  const matters = (run) => run.sessionKey === sessionKey;
  const reading = new Reading(() => call("GetPrompt", { sessionKey }), { feed, signal, pauseMs: 2000, matters });
  return () => {
    const { value, refusal } = reading;
    return h(
      "div.scroll.prompt",
      {},
      refusal ? h("p.problem", {}, refusal) : value ? promptView(value) : h("p.muted", {}, "Loading…"),
    );
  };
}

/**
 * @param {Prompt} prompt
 * @returns {Child}
 */
function promptView(prompt) {
  const { model, contextWindow, parts = [], body, summarises } = prompt;
  const total = weight(parts);
  const groups = Object.entries(KINDS).map(([kind, name], series) => ({
    name,
    series,
    parts: parts.filter((part) => part.kind.endsWith(kind)),
  }));
  const estimate = Math.round(total / BYTES_PER_TOKEN);
  return [
    h(
      "p",
      {},
      `${counted(total, "byte")}: about ${counted(estimate, "token")}, or ${share(estimate, Number(contextWindow))} of what ${model} takes.`,
    ),
    summarises && h("p.activity", {}, "The conversation no longer fits, so this call asks for a summary."),
    h(
      "span.progress",
      {},
      groups.map(({ series, parts }) =>
        h("i", { "data-series": series, style: { width: share(weight(parts), total) } }),
      ),
    ),
    groups.map(({ name, series, parts }) => [
      h(
        "h3",
        {},
        h("i.swatch", { "data-series": series }),
        name,
        h("span.muted", {}, `${counted(weight(parts), "byte")} · ${share(weight(parts), total)}`),
      ),
      parts.length > MOST_PARTS && h("p.muted", {}, `${counted(parts.length - MOST_PARTS, "earlier part")} not listed`),
      parts
        .slice(-MOST_PARTS)
        .map((part) =>
          disclosure(
            part.name,
            part.text,
            h("span.muted", {}, counted(part.bytes ?? 0, "byte")),
            textView(part.text, part),
          ),
        ),
    ]),
    body && [h("h3", {}, "As it is sent"), disclosure("request", body, undefined, textView(body, prompt))],
  ];
}

/**
 * @param {PromptPart[]} parts
 * @returns {number}
 */
function weight(parts) {
  return parts.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
}
