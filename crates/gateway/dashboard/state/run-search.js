import { call } from "../lib/api.js";
import { PAGE_SIZE, Pager } from "./pager.js";
import { Reading } from "./reading.js";
import { Tree } from "./tree.js";

const HOUR_MS = 3_600_000;

/** The names in the address that narrow the list of runs, beside `live`. */
export const FILTERS = ["q", "status", "agent", "key", "hours", "from", "to"];

/** One page of the runs that match the filters in the address. The gateway does the matching. */
export class RunSearch {
  pager = new Pager(() => this.#page.reload());
  #page;

  /**
   * @param {URLSearchParams} filters
   * @param {Feed} feed
   * @param {AbortSignal} signal
   */
  constructor(filters, feed, signal) {
    const read = async () => {
      const pageToken = this.pager.token;
      const page = await call("ListRuns", { ...request(filters), pageSize: PAGE_SIZE, pageToken });
      if (pageToken === this.pager.token) this.pager.arrive(page.nextPageToken);
      return (page.runs ?? []).map(Tree.of);
    };
    // A search can go through a million runs, so it is repeated only now and then.
    this.#page = new Reading(read, { feed, signal, pauseMs: 5000, matters: (run) => !run.inMap });
    feed.listen(signal, ({ run }) => {
      if (run) this.trees.find((tree) => tree.rootId === run.runId && tree.live)?.merge(run);
    });
  }

  /** @returns {Tree[]} Each has one run. */
  get trees() {
    return this.#page.value ?? [];
  }

  /** @returns {boolean} */
  get loaded() {
    return !!this.#page.value;
  }

  /** @returns {string} */
  get refusal() {
    return this.#page.refusal;
  }
}

/**
 * @param {URLSearchParams} filters
 * @returns {RunFilter}
 */
function request(filters) {
  const { q, status, agent, key, hours, from, to, live } = Object.fromEntries(filters);
  /** @type {(day: string, later: number) => Date} The start of a local day. */
  const midnight = (day, later) => {
    const date = new Date(`${day}T00:00`);
    date.setDate(date.getDate() + later);
    return date;
  };
  const since = from ? midnight(from, 0) : new Date(Date.now() - Number(hours) * HOUR_MS);
  return {
    query: q,
    status: status && `RUN_STATUS_${status.toUpperCase()}`,
    agentId: agent,
    key,
    live: !!live,
    // A date that is not valid gives null.
    since: since.toJSON() ?? undefined,
    until: midnight(to ?? "", 1).toJSON() ?? undefined,
  };
}
