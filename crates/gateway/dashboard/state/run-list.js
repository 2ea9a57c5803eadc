import { call } from "../lib/api.js";
import { refresher } from "../lib/tasks.js";
import { PAGE_SIZE, Pager } from "./pager.js";
import { isLive, Tree } from "./tree.js";

/** One page of requests with their trees, which events keep current. */
export class RunList {
  loaded = false;
  refusal = "";
  pager = new Pager(() => this.#reload());
  /** @type {Map<string, Tree>} */
  #trees = new Map();
  /** @type {Run[] | undefined} What has changed since the read under way began. */
  #changedMeanwhile;
  #reload;
  #reloadSoon;

  /**
   * @param {boolean} liveOnly
   * @param {Feed} feed
   * @param {AbortSignal} signal
   */
  constructor(liveOnly, feed, signal) {
    this.liveOnly = liveOnly;
    this.#reload = refresher(signal, 0, () => this.#read());
    this.#reloadSoon = refresher(signal, 2000, () => this.#reload());
    feed.listen(signal, ({ subscribed, run }) => {
      if (subscribed) void this.#reload();
      if (run && !run.inMap) this.#onChange(run);
    });
  }

  /** @returns {Tree[]} Newest first. */
  get trees() {
    const shown = [...this.#trees.values()].filter(
      (tree) => tree.runs.has(tree.rootId) && (!this.liveOnly || tree.live),
    );
    return shown.sort((a, b) => (a.rootId < b.rootId ? 1 : -1));
  }

  /** @param {Run} run */
  #onChange(run) {
    this.#changedMeanwhile?.push(run);
    this.#merge(run);
    const leftAGap = this.liveOnly && !isLive(run) && this.#trees.has(run.runId);
    if (leftAGap) void this.#reloadSoon();
  }

  /** @param {Run} run */
  #merge(run) {
    const id = run.rootRunId;
    if (!this.#trees.has(id) && !this.pager.token) this.#admit(id);
    this.#trees.get(id)?.merge(run);
  }

  /**
   * Puts a request on the first page, where it takes the place of the oldest. Ids sort by time.
   * @param {string} rootId
   */
  #admit(rootId) {
    if (this.#trees.size >= PAGE_SIZE) {
      const oldest = [...this.#trees.keys()].reduce((a, b) => (a < b ? a : b));
      if (rootId < oldest) return;
      this.#trees.delete(oldest);
      this.pager.overflow();
    }
    this.#trees.set(rootId, new Tree(rootId));
  }

  async #read() {
    const request = { live: this.liveOnly, tree: true, pageSize: PAGE_SIZE, pageToken: this.pager.token };
    /** @type {Run[]} */
    const changed = [];
    this.#changedMeanwhile = changed;
    const page = await call("ListRuns", request).finally(() => {
      this.#changedMeanwhile = undefined;
    });
    if (request.pageToken !== this.pager.token) return;
    const { runs = [], descendants = [], nextPageToken } = page;
    this.#trees = new Map(runs.map(({ runId }) => [runId, this.#trees.get(runId) ?? new Tree(runId)]));
    this.pager.arrive(nextPageToken);
    for (const run of [...runs, ...descendants, ...changed]) this.#merge(run);
    this.loaded = true;
  }
}
