// The usage page: what model calls have consumed, by day, agent, model and key.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { cost, counted, joined, share, tokens } from "../lib/format.js";
import { query } from "../lib/route.js";
import { oneAtATime } from "../lib/tasks.js";
import { Reading } from "../state/reading.js";
import { chooser, emptyState, inventory } from "./parts.js";

const DAY_MS = 86_400_000;
/** The largest groups each have a colour, and the rest share the last. */
const COLOURS = 6;

/** @type {Record<string, (row: UsageRow) => string>} */
const GROUPINGS = {
  agent: (row) => row.agentId ?? "",
  model: (row) => row.model ?? "",
  key: (row) => row.key ?? "no key",
};

/** @typedef {{name: string, usage: Usage, rows: UsageRow[], series: number}} Group */
/** @typedef {{amount: (usage: Usage) => number, words: (usage: Usage) => string}} Measure */

/** @type {Measure} */
const DOLLARS = { amount: (usage) => usage.usd ?? 0, words: cost };
/** @type {Measure} */
const TOKENS = { amount: (usage) => Number(usage.inputTokens) + Number(usage.outputTokens), words: tokens };

/** @type {Page} */
export function usagePage({ feed }, signal) {
  const open = oneAtATime(
    signal,
    (days, lifetime) =>
      new Reading(() => call("GetUsage", { days: Number(days) }), { feed, signal: lifetime, pauseMs: 5000 }),
  );
  return () => {
    const days = Math.min(366, Math.max(1, Math.trunc(Number(query().get("days"))) || 30));
    const { value, refusal } = open(String(days)) ?? {};
    return h(
      "section.list",
      {},
      h(
        "header.bar",
        {},
        h("h1", {}, "Usage"),
        chooser("days", "Period", [
          ["7", "7 days"],
          ["", "30 days"],
          ["90", "90 days"],
        ]),
      ),
      h("div.scroll", {}, refusal ? h("p.problem", {}, refusal) : value && reportView(value.rows ?? [], days)),
    );
  };
}

/**
 * @param {UsageRow[]} rows
 * @param {number} days
 * @returns {Child}
 */
function reportView(rows, days) {
  if (!rows.length) return emptyState("No model was called", h("p", {}, "Calls, tokens and dollars show here by day."));
  const total = sum(rows);
  const measure = query().get("in") === "tokens" || !total.usd ? TOKENS : DOLLARS;
  const colouredBy = query().get("by") ?? "agent";
  const tiles = [
    ["Cost", cost(total)],
    ["Model calls", (total.modelCalls ?? 0).toLocaleString("en")],
    ["Used", tokens(total)],
    ["Input from the cache", cached(total)],
  ];
  return [
    h(
      "dl.tiles",
      {},
      tiles.map(([name, value]) => h("div.card", {}, h("dt.muted", {}, name), h("dd", {}, value))),
    ),
    h(
      "section.inventory",
      {},
      h(
        "div.bar",
        {},
        h("h2.grow", {}, "By day"),
        !!total.usd &&
          chooser("in", "Measure", [
            ["", "Dollars"],
            ["tokens", "Tokens"],
          ]),
        chooser("by", "Colours", [
          ["", "By agent"],
          ["model", "By model"],
          ["key", "By key"],
        ]),
      ),
      plotView(grouped(rows, colouredBy, measure), days, measure),
    ),
    Object.keys(GROUPINGS).map((by) => tableView(by, grouped(rows, by, measure), measure, by === colouredBy)),
  ];
}

/**
 * @param {Group[]} groups
 * @param {number} days
 * @param {Measure} measure
 * @returns {View}
 */
function plotView(groups, days, { amount, words }) {
  const byDay = groups.map((group) => ({ group, rows: Map.groupBy(group.rows, (row) => row.day) }));
  const columns = Array.from({ length: days }, (_, index) => {
    const day = new Date(Date.now() - (days - 1 - index) * DAY_MS).toISOString().slice(0, 10);
    const parts = byDay.map(({ group, rows }) => ({ ...group, usage: sum(rows.get(day) ?? []) }));
    return { day, parts: parts.filter(({ usage }) => amount(usage) > 0), usage: sum(parts) };
  });
  const highest = columns.map(({ usage }) => usage).reduce((a, b) => (amount(a) >= amount(b) ? a : b));
  const bars = columns.map(({ day, parts, usage }) =>
    h(
      "div.column",
      {
        key: day,
        title: [joined(`${day} UTC`, words(usage)), ...parts.map((part) => `${part.name}: ${words(part.usage)}`)].join(
          "\n",
        ),
      },
      parts.map((part) =>
        h("i", { "data-series": part.series, style: { height: share(amount(part.usage), amount(highest)) } }),
      ),
    ),
  );
  const legend = groups
    .slice(0, COLOURS)
    .map(({ name, series }) =>
      h(
        "span",
        { key: name },
        h("i.swatch", { "data-series": series }),
        series === COLOURS - 1 && groups.length > COLOURS ? "others" : name,
      ),
    );
  return h(
    "div.card.plot.muted",
    {},
    h("span", {}, words(highest)),
    h("div.columns", { role: "img", "aria-label": `Usage by day, up to ${words(highest)}` }, bars),
    h(
      "div.axis",
      {},
      [0, days >> 1, days - 1].map((index) => h("span", {}, columns[index]?.day)),
    ),
    h("div.legend", {}, legend),
  );
}

/**
 * @param {string} by
 * @param {Group[]} groups
 * @param {Measure} measure
 * @param {boolean} isColoured
 * @returns {View}
 */
function tableView(by, groups, { amount }, isColoured) {
  const total = amount(sum(groups));
  return inventory(`By ${by}`, "", groups, "name", {
    "": ({ name, usage, series }) => [
      name,
      h(
        "span.progress",
        {},
        h("i", { "data-series": isColoured ? series : COLOURS - 1, style: { width: share(amount(usage), total) } }),
      ),
    ],
    Cost: ({ usage }) => cost(usage),
    Used: ({ usage }) => [tokens(usage), h("p.muted", {}, counted(usage.modelCalls ?? 0, "call"))],
    Cached: ({ usage }) => cached(usage),
  });
}

/**
 * @param {UsageRow[]} all
 * @param {string} by
 * @param {Measure} measure
 * @returns {Group[]} Largest first.
 */
function grouped(all, by, { amount }) {
  const groups = [...Map.groupBy(all, GROUPINGS[by] ?? (() => "all"))].map(([name, rows]) => ({
    name,
    rows,
    usage: sum(rows),
  }));
  groups.sort((a, b) => amount(b.usage) - amount(a.usage));
  return groups.map((group, index) => ({ ...group, series: Math.min(index, COLOURS - 1) }));
}

/**
 * @param {{usage: Usage}[]} rows
 * @returns {Usage}
 */
function sum(rows) {
  /** @param {keyof Usage} name */
  const all = (name) => rows.reduce((total, { usage }) => total + Number(usage[name] ?? 0), 0);
  return {
    modelCalls: all("modelCalls"),
    unpricedCalls: all("unpricedCalls"),
    usd: all("usd"),
    inputTokens: String(all("inputTokens")),
    cachedTokens: String(all("cachedTokens")),
    outputTokens: String(all("outputTokens")),
  };
}

/**
 * @param {Usage} usage
 * @returns {string}
 */
function cached({ cachedTokens, inputTokens }) {
  return share(Number(cachedTokens), Number(inputTokens));
}
