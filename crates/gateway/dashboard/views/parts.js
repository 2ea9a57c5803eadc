// Small pieces that several views share.

import { h } from "../lib/dom.js";
import { word } from "../lib/format.js";
import { choose, link, query } from "../lib/route.js";

const ICONS = {
  chevron: "M6 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  keyboard: "M2 4h12v8H2zM5 9.5h6M5 6.7h.01M8 6.7h.01M11 6.7h.01",
  leave: "M6.5 2.5H3v11h3.5M10.5 5l3 3-3 3M13.5 8H6.5",
  theme: "M13.5 9.5A5.7 5.7 0 0 1 6.5 2.5a5.7 5.7 0 1 0 7 7z",
};

/**
 * @param {keyof typeof ICONS} name
 * @returns {View}
 */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }));
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => void} onclick
 * @returns {View}
 */
export function iconButton(name, label, onclick) {
  return h("button.quiet", { "aria-label": label, title: label, onclick }, icon(name));
}

/** @returns {View} */
export function logo() {
  return h("img.logo", { src: "dashboard/icon.svg", alt: "" });
}

/**
 * @param {string} status A run's or a session's.
 * @returns {View}
 */
export function statusDot(status) {
  return h("span.dot", { "data-status": word(status), role: "img", "aria-label": word(status), title: word(status) });
}

/**
 * @param {string} status
 * @returns {View}
 */
export function statusBadge(status) {
  return h("span.badge", { "data-status": word(status) }, word(status));
}

/**
 * @param {string} title
 * @param {...Child} advice
 * @returns {View}
 */
export function emptyState(title, ...advice) {
  return h("div.empty", {}, h("h2", {}, title), advice);
}

/**
 * The panel beside a list.
 * @param {PageName} page
 * @param {Child} heading
 * @param {...Child} content
 * @returns {View}
 */
export function panel(page, heading, ...content) {
  const close = h("a.button.quiet", { href: link(page), "aria-label": "Close", title: "Close" }, icon("close"));
  return h("section.panel", { "aria-label": "Details" }, h("header.bar", {}, heading, close), content);
}

/**
 * @param {[string, Child][]} pairs Those without a value are left out.
 * @returns {View}
 */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return h(
    "dl.facts",
    {},
    known.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * @param {Pager} pager
 * @returns {Child}
 */
export function pagerView(pager) {
  if (!pager.token && !pager.hasNext) return undefined;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("button", { disabled: !pager.token, onclick: () => pager.previous() }, "Previous"),
    h("button", { disabled: !pager.hasNext, onclick: () => pager.next() }, "Next"),
  );
}

/**
 * @template Item
 * @param {string} title
 * @param {string} whenEmpty
 * @param {Item[]} items
 * @param {keyof Item | undefined} identity
 * @param {Record<string, (item: Item) => Child>} columns
 * @returns {View}
 */
export function inventory(title, whenEmpty, items, identity, columns) {
  const headings = Object.keys(columns).map((name) => h("th.muted", {}, name));
  const rows = items.map((item) => {
    const cells = Object.values(columns).map((cell) => h("td", {}, cell(item)));
    return h("tr", { key: identity && String(item[identity]) }, cells);
  });
  const table = h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
  return h(
    "section.inventory",
    {},
    h("h2", {}, title),
    h("div.card", {}, items.length ? table : h("p.muted", {}, whenEmpty)),
  );
}

/**
 * A list to choose from. The choice is kept in the address.
 * @param {string} name
 * @param {string} label
 * @param {string[][]} choices Each is a value, and its words if those differ. The first stands for no choice.
 * @returns {View}
 */
export function chooser(name, label, choices) {
  const chosen = query().get(name) ?? "";
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen]];
  /** @param {{target: HTMLSelectElement}} change */
  const onchange = ({ target }) => choose({ [name]: target.value });
  const options = all.map(([value, words]) =>
    h("option", { key: value, value, selected: value === chosen }, words ?? value),
  );
  return h("select", { "aria-label": label, onchange }, options);
}

/**
 * Like `chooser`, as a row of buttons.
 * @param {string} name
 * @param {string} label
 * @param {[string, string][]} choices
 * @returns {View}
 */
export function switcher(name, label, choices) {
  const chosen = query().get(name) ?? "";
  const buttons = choices.map(([value, words]) =>
    h("button", { type: "button", "aria-pressed": value === chosen, onclick: () => choose({ [name]: value }) }, words),
  );
  return h("div.switch", { role: "group", "aria-label": label }, buttons);
}
