import { call } from "../lib/api.js";
import { redraw } from "../lib/redraw.js";

/** A longer text is shown as it is. */
const MOST_CHARACTERS = 150_000;

/** @type {WeakMap<object, Map<string, MarkdownStep[] | undefined>>} */
const parsed = new WeakMap();

/**
 * The gateway parses each text once, and the result is kept for as long as its owner is.
 * @param {string} text
 * @param {object} owner
 * @returns {MarkdownStep[] | undefined} Nothing until the gateway has answered, or if it does not.
 */
export function markdownSteps(text, owner) {
  const texts = parsed.get(owner) ?? new Map();
  parsed.set(owner, texts);
  if (!texts.has(text) && text.length <= MOST_CHARACTERS) {
    texts.set(text, undefined);
    call("Markdown", { text: text.toWellFormed() }).then(
      (steps) => texts.set(text, steps) && redraw(),
      () => {},
    );
  }
  return texts.get(text);
}
