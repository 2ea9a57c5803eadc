// A text that a model, a tool or a person wrote.

import { h } from "../lib/dom.js";
import { clipped, counted } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { markdownSteps } from "../state/markdown.js";
import { diffView, markdownView } from "./markdown.js";
import { icon } from "./parts.js";

/** A message may be 16 MiB, so the rest of a long one is drawn on request. */
export const PREVIEW_LENGTH = 4000;

/** @type {WeakSet<object>} */
const shownWhole = new WeakSet();

/**
 * The text as it is, in colour if it is a diff.
 * @param {string | undefined} text
 * @param {object} owner What the text belongs to, by which "show all" is remembered.
 * @returns {Child}
 */
export function textView(text, owner) {
  return shortened(text, owner, (shown) => (/^diff --git /m.test(shown) ? diffView(shown) : plain(shown)));
}

/**
 * Like `textView`, for an agent's words, which are Markdown.
 * @param {string | undefined} text
 * @param {object} owner
 * @returns {Child}
 */
export function proseView(text, owner) {
  return shortened(text, owner, (shown) => {
    const steps = markdownSteps(shown, owner);
    return steps ? markdownView(steps) : plain(shown);
  });
}

/**
 * A line that opens to more.
 * @param {string} name
 * @param {string | undefined} hint
 * @param {Child} badge
 * @param {...Child} body
 * @returns {View}
 */
export function disclosure(name, hint, badge, ...body) {
  const line = [icon("chevron"), h("strong", {}, name), h("span.grow.muted", {}, clipped(hint ?? "", 200)), badge];
  return h("details.tool", {}, h("summary", {}, line), body);
}

/**
 * @param {string} text
 * @returns {View}
 */
function plain(text) {
  return h("p.text", { dir: "auto" }, text);
}

/**
 * @param {string | undefined} text
 * @param {object} owner
 * @param {(shown: string) => View} draw
 * @returns {Child}
 */
function shortened(text, owner, draw) {
  if (!text) return undefined;
  if (text.length <= PREVIEW_LENGTH || shownWhole.has(owner)) return [draw(text)];
  const showAll = () => {
    shownWhole.add(owner);
    redraw();
  };
  return [
    draw(`${clipped(text, PREVIEW_LENGTH)}…`),
    h("button.more", { onclick: showAll }, `Show all ${counted(text.length, "character")}`),
  ];
}
