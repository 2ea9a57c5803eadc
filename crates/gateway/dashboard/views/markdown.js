// Markdown and diffs. Elements come from the gateway's fixed set of tags, and every word is a text node.

import { h } from "../lib/dom.js";

/** Each line of a diff is an element, so the rest of a longer one is plain. */
const COLOURED_LINES = 5000;

/**
 * @param {MarkdownStep[]} steps
 * @returns {View}
 */
export function markdownView(steps) {
  const top = h("div.markdown", { dir: "auto" });
  /** @type {{tag: string, value: string, children: Child[]}[]} */
  const open = [];
  for (const step of steps) {
    if (step.open) open.push({ tag: step.open[0], value: step.open[1], children: [] });
    const closed = step.close && open.pop();
    (open.at(-1) ?? top).children.push(closed ? element(closed.tag, closed.value, closed.children) : step.text);
  }
  return top;
}

/**
 * @param {string} tag
 * @param {string} value
 * @param {Child[]} children
 * @returns {View}
 */
function element(tag, value, children) {
  if (tag === "a") {
    const props = { href: value, title: value, target: "_blank", rel: "noopener noreferrer" };
    return h("a", props, children.some(Boolean) ? children : value);
  }
  if (tag === "pre" && ["diff", "patch"].includes(value)) return diffView(children.filter(Boolean).join(""));
  if (tag === "table") return h("div.table", {}, h("table", {}, children));
  return h(tag, { start: tag === "ol" ? value : undefined }, children);
}

/**
 * @param {string} patch
 * @returns {View}
 */
export function diffView(patch) {
  const lines = patch.trimEnd().split("\n");
  const coloured = lines.slice(0, COLOURED_LINES).map((line) => h("span", { "data-line": kindOf(line) }, `${line}\n`));
  return h("pre.diff", {}, coloured, lines.slice(COLOURED_LINES).join("\n"));
}

/**
 * @param {string} line
 * @returns {string | undefined}
 */
function kindOf(line) {
  if (/^(diff |index |--- [a/"]|\+\+\+ [b/"])/.test(line)) return "file";
  return { "+": "added", "-": "removed", "@": "place" }[line[0] ?? ""];
}
