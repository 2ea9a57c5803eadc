import { call, unlessMissing } from "../lib/api.js";
import { refresher } from "../lib/tasks.js";
import { isLive, Tree } from "./tree.js";

/** The run that a person looks at, and the tree that it belongs to. */
export class OpenRun {
  /** @type {Tree | undefined} */
  tree;
  /** @type {Run | undefined} The last copy that was read, which has the replies and `finally` steps that events lack. */
  whole;
  missing = false;
  /** @type {Run[]} Every attempt at its work, oldest first. */
  attempts = [];

  /**
   * @param {string} runId
   * @param {Feed} feed
   * @param {AbortSignal} signal
   */
  constructor(runId, feed, signal) {
    this.runId = runId;
    const reload = refresher(signal, 0, () => this.#read());
    feed.listen(signal, ({ subscribed, run }) => {
      if (run) this.tree?.merge(run);
      const isAttempt = run?.runId === runId || this.attempts.some((attempt) => attempt.runId === run?.runId);
      if (subscribed || (run && isAttempt && !isLive(run))) void reload();
    });
  }

  /** @returns {Run | undefined} */
  get run() {
    return this.tree?.runs.get(this.runId);
  }

  async #read() {
    this.whole = (await unlessMissing(call("GetRun", { runId: this.runId })))?.run;
    this.missing = !this.whole;
    if (!this.whole) return;
    // The tree exists before it is read, so that it misses no event.
    this.tree ??= new Tree(this.whole.inMap ? this.runId : this.whole.rootRunId);
    this.tree.merge(this.whole);
    const root = await unlessMissing(call("GetRun", { runId: this.tree.rootId, tree: true }));
    for (const run of root ? [root.run, ...(root.descendants ?? [])] : []) this.tree.merge(run);
    const [earlier, later] = [await chain(this.whole, "resumesRunId"), await chain(this.whole, "resumedByRunId")];
    this.attempts = [...earlier.reverse(), this.whole, ...later];
  }
}

/**
 * @param {Run} run
 * @param {"resumesRunId" | "resumedByRunId"} direction
 * @param {number} most
 * @returns {Promise<Run[]>} The attempts before or after it, nearest first.
 */
async function chain(run, direction, most = 10) {
  const runId = run[direction];
  const next = runId && most > 0 ? (await unlessMissing(call("GetRun", { runId })))?.run : undefined;
  return next ? [next, ...(await chain(next, direction, most - 1))] : [];
}
