// The first page: recent requests, each with the tree of work that it caused.

import { h } from "../lib/dom.js";
import { cost, counted, duration, joined, moment, tokens, word } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { link, query } from "../lib/route.js";
import { oneAtATime } from "../lib/tasks.js";
import { RunList } from "../state/run-list.js";
import { FILTERS, RunSearch } from "../state/run-search.js";
import { lifespan, nameOf } from "../state/tree.js";
import { composer, sendAndOpen } from "./composer.js";
import { filtersView } from "./filters.js";
import { mapSummary, progressBar } from "./map.js";
import { emptyState, icon, pagerView, statusDot, switcher } from "./parts.js";
import { runPanel } from "./run.js";

/** The rows of a larger tree are drawn on request. */
const ROWS_PER_TREE = 25;

/** @type {WeakSet<Tree>} */
const shownWhole = new WeakSet();

/** @type {Page} */
export function runsPage(overview, signal) {
  const open = oneAtATime(signal, (key, lifetime) => {
    const chosen = new URLSearchParams(key);
    const isSearch = FILTERS.some((name) => chosen.has(name));
    return isSearch
      ? new RunSearch(chosen, overview.feed, lifetime)
      : new RunList(chosen.has("live"), overview.feed, lifetime);
  });
  const details = runPanel(overview, signal);
  return (openId) => {
    const list = open(`?${query()}`);
    return [
      h(
        "section.list",
        {},
        h(
          "header.bar",
          {},
          h("h1", {}, "Runs"),
          switcher("live", "Show", [
            ["", "All"],
            ["1", "In progress"],
          ]),
        ),
        filtersView(overview),
        list && h("div.scroll", {}, treesView(list, openId), pagerView(list.pager)),
        chatBox(overview.agents),
      ),
      details(openId),
    ];
  };
}

/**
 * @param {RunList | RunSearch} list
 * @param {string} openId
 * @returns {Child}
 */
function treesView(list, openId) {
  const { trees } = list;
  if (list.refusal) return h("p.problem", {}, list.refusal);
  if (trees.length) return trees.map((tree) => treeView(tree, openId));
  if (!list.loaded) return undefined;
  if (list instanceof RunSearch) return emptyState("No run matches", h("p", {}, "Try fewer words or filters."));
  if (list.liveOnly) return emptyState("Nothing is in progress", h("p", {}, "New work shows here as it starts."));
  return emptyState(
    "No runs yet",
    h("p", {}, "Each request shows here as it happens, with every agent that it sets to work."),
    h("p", {}, "Write a message below, or try this in a terminal:"),
    h("pre", {}, 'baton ask "Have three subagents each name a bird"'),
  );
}

/**
 * @param {Tree} tree
 * @param {string} openId
 * @returns {View}
 */
function treeView(tree, openId) {
  const branches = tree.branches();
  const shown = shownWhole.has(tree) ? branches : branches.slice(0, ROWS_PER_TREE);
  const showAll = () => {
    shownWhole.add(tree);
    redraw();
  };
  const hidden = branches.length - shown.length;
  return h(
    "div.card",
    { key: tree.rootId },
    h(
      "div",
      { role: "tree", "aria-label": branches[0]?.run.request },
      shown.map((branch) => rowView(branch, tree, openId)),
    ),
    hidden > 0 && h("button.more", { onclick: showAll }, `Show ${counted(hidden, "more run")}`),
  );
}

/**
 * @param {Branch} branch
 * @param {Tree} tree
 * @param {string} openId
 * @returns {View}
 */
function rowView({ run, depth, hasChildren }, tree, openId) {
  const { start, end } = lifespan(run);
  /** @param {MouseEvent} click */
  const toggle = (click) => {
    click.preventDefault();
    if (!tree.folded.delete(run.runId)) tree.folded.add(run.runId);
    redraw();
  };
  const state = run.counts ? mapSummary(run, run.counts) : run.activity || run.error || word(run.status);
  return h(
    "a.row",
    {
      key: run.runId,
      href: link("runs", run.runId),
      role: "treeitem",
      "aria-level": depth + 1,
      "aria-expanded": hasChildren ? !tree.folded.has(run.runId) : undefined,
      "aria-current": run.runId === openId,
    },
    Array.from({ length: depth }, () => h("span.guide")),
    hasChildren ? h("span.fold", { onclick: toggle }, icon("chevron")) : h("span.leaf"),
    statusDot(run.status),
    h(
      "span.lines",
      {},
      h(
        "span.line",
        {},
        h("bdi.name", {}, nameOf(run)),
        h("span.grow", {}, run.request),
        h("span.figure", {}, duration(end - start)),
      ),
      run.counts && progressBar(run.counts),
      h(
        "span.line.muted",
        {},
        h(
          "span.grow",
          { "data-status": word(run.status) },
          state,
          run.resumesRunId && h("span.muted", {}, run.fromStart ? " · redone" : " · resumed"),
          depth === 0 && h("span.muted", {}, ` · ${moment(run.createTime)}`),
        ),
        h("span.figure", {}, joined(run.model, tokens(run.totalUsage), cost(run.totalUsage))),
      ),
    ),
  );
}

/**
 * @param {Agent[]} agents
 * @returns {View}
 */
function chatBox(agents) {
  const options = agents.map(({ agentId, name, isDefault }) =>
    h("option", { key: agentId, value: agentId, selected: isDefault }, name || agentId),
  );
  return composer({
    key: "new",
    prompt: "Ask an agent",
    verb: "Send",
    controls: h("select", { name: "agent", "aria-label": "Agent" }, options),
    deliver: (message, requestId, form) =>
      sendAndOpen({ message, requestId, agentId: String(form.get("agent") ?? "") }),
  });
}
