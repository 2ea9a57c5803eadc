// One lane for each run of a request, on one time axis, so that parallel work and waits show.

import { h } from "../lib/dom.js";
import { cost, counted, duration, joined, tokens, word } from "../lib/format.js";
import { link } from "../lib/route.js";
import { lifespan, nameOf } from "../state/tree.js";

const MOST_LANES = 100;

/** @type {Record<string, string>} */
const PHASES = {
  queued: "Queued",
  model: "Model",
  tools: "Tools",
  agents: "Waits for agents",
  approval: "Waits for approval",
  backoff: "Waits to retry",
  question: "Waits for an answer",
};

/** @typedef {{start: number, end: number}} Span */

/**
 * @param {Tree} tree
 * @param {string} openId
 * @returns {Child}
 */
export function timelineView(tree, openId) {
  const runs = [...tree.runs.values()];
  const kinds = new Set(runs.flatMap((run) => run.phases ?? []).map((phase) => word(phase.kind)));
  const branches = tree.branches();
  if (!kinds.size || !branches.length) return undefined;
  const axis = runs
    .map(lifespan)
    .reduce((a, b) => ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) }));
  // The top's total has what a map's items used too.
  const usage = tree.runs.get(tree.rootId)?.totalUsage;
  const lanes = branches.filter(({ run }, index) => index < MOST_LANES || run.runId === openId);
  const legend = Object.entries(PHASES).filter(([kind]) => kinds.has(kind));
  return h(
    "details.timeline",
    { open: !matchMedia("(width < 36rem)").matches },
    h("summary", {}, "Timeline ", h("span.muted", {}, joined(counted(runs.length, "run"), tokens(usage), cost(usage)))),
    h(
      "div.lanes",
      {},
      lanes.map((branch) => laneView(branch, axis, openId)),
      lanes.length < branches.length && h("p.muted", {}, `and ${counted(branches.length - lanes.length, "more run")}`),
    ),
    h(
      "div.axis.muted",
      {},
      [0, 0.5, 1].map((share) => h("span", {}, share ? duration(share * (axis.end - axis.start)) : "0")),
    ),
    h(
      "div.legend.muted",
      {},
      legend.map(([kind, name]) => h("span", { key: kind }, h("i.phase", { "data-phase": kind }), name)),
    ),
  );
}

/**
 * @param {Branch} branch
 * @param {Span} axis
 * @param {string} openId
 * @returns {View}
 */
function laneView({ run, depth }, axis, openId) {
  const phases = run.phases ?? [];
  const bars = phases.map((phase, index) => {
    const next = phases[index + 1];
    const span = { start: Date.parse(phase.startTime), end: next ? Date.parse(next.startTime) : lifespan(run).end };
    return barView(word(phase.kind), span, axis);
  });
  return h(
    "a.lane",
    { key: run.runId, href: link("runs", run.runId), "aria-current": run.runId === openId },
    h("span.grow", { style: { paddingLeft: `${depth * 0.75}rem` } }, nameOf(run)),
    h("span.track", {}, bars),
  );
}

/**
 * @param {string} kind
 * @param {Span} span
 * @param {Span} axis
 * @returns {View}
 */
function barView(kind, { start, end }, axis) {
  /** @param {number} milliseconds */
  const share = (milliseconds) => `${(100 * Math.max(0, milliseconds)) / Math.max(1, axis.end - axis.start)}%`;
  return h("i.phase", {
    "data-phase": kind,
    title: `${PHASES[kind] ?? kind}: ${duration(end - start)}`,
    style: { left: share(start - axis.start), width: share(end - start) },
  });
}
