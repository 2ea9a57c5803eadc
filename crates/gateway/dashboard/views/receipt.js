// What a run really did, as the runtime saw it.

import { h } from "../lib/dom.js";
import { counted, joined } from "../lib/format.js";
import { disclosure, textView } from "./text.js";

/**
 * @param {Receipt | undefined} receipt
 * @returns {Child}
 */
export function receiptView(receipt) {
  if (!receipt) return undefined;
  const {
    toolCalls = 0,
    files = [],
    moreFiles,
    commands = [],
    commandCount = 0,
    interrupted = [],
    verified,
    branch,
  } = receipt;
  const hint = joined(
    counted(toolCalls, "tool call"),
    files.length > 0 && `${moreFiles ? "over " : ""}${counted(files.length, "file")} written`,
    commandCount > 0 && counted(commandCount, "command"),
  );
  /** @type {(text: string | undefined, mark: Child) => View} */
  const line = (text, mark) => h("li", {}, h("span", {}, text), mark);
  return disclosure(
    "receipt",
    hint,
    verified !== undefined && badge(verified, verified ? "checks passed" : "checks failed"),
    h(
      "ul.receipt",
      {},
      branch && line(branch, h("span.muted", {}, "branch")),
      files.map((file) => line(file, h("span.muted", {}, "written"))),
      commands.map(({ command, exitCode }) => line(command, exitBadge(exitCode))),
      interrupted.map((call) => line(call, badge(false, "interrupted"))),
    ),
  );
}

/**
 * @param {FinallyStep} step
 * @returns {View}
 */
export function finallyView(step) {
  return disclosure(
    "finally",
    step.command,
    exitBadge(step.exitCode),
    h("p.text", {}, step.command),
    textView(step.output, step),
  );
}

/**
 * @param {number | undefined} code
 * @returns {View}
 */
function exitBadge(code) {
  return badge(code === 0, code === undefined ? "no exit code" : `exit ${code}`);
}

/**
 * @param {boolean} isGood
 * @param {string} words
 * @returns {View}
 */
function badge(isGood, words) {
  return h("span.badge", { "data-status": isGood ? "ok" : "error" }, words);
}
