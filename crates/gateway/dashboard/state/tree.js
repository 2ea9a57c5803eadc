import { now } from "../lib/redraw.js";

/** @typedef {{run: Run, depth: number, hasChildren: boolean}} Branch */

/** A run and all that it caused. A map stands for its items, so those are in no tree but their own. */
export class Tree {
  /** @type {Map<string, Run>} */
  runs = new Map();
  /** @type {Set<string>} The runs whose children are hidden. */
  folded = new Set();

  /** @param {string} rootId */
  constructor(rootId) {
    this.rootId = rootId;
  }

  /**
   * @param {Run} run
   * @returns {Tree} One that has this run at its top.
   */
  static of(run) {
    const tree = new Tree(run.runId);
    tree.merge(run);
    return tree;
  }

  /**
   * Events and reads overtake each other; the revision says which copy is newer.
   * @param {Run} run
   */
  merge(run) {
    const parent = this.runs.get(run.parentRunId ?? "");
    const isBelow = run.inMap ? parent && !parent.counts : run.rootRunId === this.rootId;
    if (!isBelow && run.runId !== this.rootId) return;

    if ((run.revision ?? 0) >= (this.runs.get(run.runId)?.revision ?? 0)) this.runs.set(run.runId, run);
  }

  /** @returns {boolean} */
  get live() {
    return [...this.runs.values()].some(isLive);
  }

  /** @returns {Branch[]} Parents before their children, and siblings oldest first. */
  branches() {
    const oldestFirst = [...this.runs.values()].sort((a, b) => (a.runId < b.runId ? -1 : 1));
    const children = Map.groupBy(oldestFirst, (run) => run.parentRunId);
    /** @type {(run: Run, depth: number) => Branch[]} */
    const walk = (run, depth) => {
      const below = children.get(run.runId) ?? [];
      const shown = this.folded.has(run.runId) ? [] : below;
      return [{ run, depth, hasChildren: below.length > 0 }, ...shown.flatMap((child) => walk(child, depth + 1))];
    };
    const root = this.runs.get(this.rootId);
    // A map that was started through the API lies below the call that started it, which has nothing to add.
    const [only, ...others] = children.get(this.rootId) ?? [];
    const top = root?.kind === "RUN_KIND_TOOL_CALL" && only?.counts && !others.length ? only : root;
    return top ? walk(top, 0) : [];
  }
}

/**
 * @param {Run} run
 * @returns {boolean}
 */
export function isLive(run) {
  return ["RUN_STATUS_QUEUED", "RUN_STATUS_RUNNING", "RUN_STATUS_WAITING"].includes(run.status);
}

/**
 * @param {Run} run
 * @returns {{start: number, end: number}} From its acceptance to its end, or to now.
 */
export function lifespan(run) {
  return { start: Date.parse(run.createTime), end: run.endTime ? Date.parse(run.endTime) : now() };
}

/**
 * @param {Run} run
 * @returns {string}
 */
export function nameOf(run) {
  if (run.kind === "RUN_KIND_BRIDGE") return "bridge";
  if (run.kind === "RUN_KIND_MAP") return run.label || "map";
  if (run.kind === "RUN_KIND_PROCESS") return "background";
  return run.label || run.agentId;
}
