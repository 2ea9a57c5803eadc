// A map: how far it has come, and its items, failures first.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, joined, share } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { link } from "../lib/route.js";
import { oneAtATime } from "../lib/tasks.js";
import { PAGE_SIZE, Pager } from "../state/pager.js";
import { Reading } from "../state/reading.js";
import { isLive, lifespan } from "../state/tree.js";
import { pagerView, statusDot } from "./parts.js";

/**
 * @param {MapCounts} counts
 * @returns {View}
 */
export function progressBar({ total = 0, ok = 0, failed = 0, cancelled = 0, running = 0 }) {
  const parts = Object.entries({ ok, error: failed, cancelled, running });
  return h(
    "span.progress",
    { role: "progressbar", "aria-label": "Items", "aria-valuemax": total, "aria-valuenow": ok + failed + cancelled },
    parts.map(
      ([status, count]) => count > 0 && h("i", { "data-status": status, style: { width: share(count, total) } }),
    ),
  );
}

/**
 * @param {Run} run
 * @param {MapCounts} counts
 * @returns {string}
 */
export function mapSummary(run, { total = 0, ok = 0, failed = 0, cancelled = 0, running = 0, wanted = total }) {
  const { start, end } = lifespan(run);
  // It ends with its last item or with enough successes, whichever comes first at the pace so far.
  const rounds = Math.min((total - ok - failed) / (ok + failed), (wanted - ok) / ok);
  /** @type {(count: number, words: string) => string | false} */
  const some = (count, words) => count > 0 && `${count.toLocaleString("en")} ${words}`;
  return joined(
    `${ok.toLocaleString("en")} of ${total.toLocaleString("en")} done`,
    some(failed, "failed"),
    some(cancelled, "cancelled"),
    some(running, "at work"),
    isLive(run) &&
      Number.isFinite(rounds) &&
      `about ${duration(Math.ceil((rounds * (end - start)) / 1000) * 1000)} left`,
  );
}

/**
 * @param {string} runId
 * @param {Feed} feed
 * @param {AbortSignal} signal
 * @returns {(run: Run, counts: MapCounts) => View}
 */
export function mapItems(runId, feed, signal) {
  /** @type {string | undefined} */
  let chosen;
  const open = oneAtATime(signal, (which, lifetime) => {
    const pager = new Pager(() => page.reload());
    /** @type {() => Promise<MapResult[]>} */
    const read = async () => {
      const request = { runId, failed: which === "Failures", pageSize: PAGE_SIZE, pageToken: pager.token };
      const { results = [], nextPageToken } = await call("ListMapResults", request);
      if (request.pageToken === pager.token) pager.arrive(nextPageToken);
      return results;
    };
    /** @type {Reading<MapResult[]>} */
    const page = new Reading(read, { feed, signal: lifetime, pauseMs: 1000, matters: (run) => run.runId === runId });
    return { pager, page };
  });
  return (run, counts) => {
    const which = chosen ?? (counts.failed ? "Failures" : "All items");
    const items = open(which);
    /** @param {string} name */
    const choice = (name) => {
      const onclick = () => {
        chosen = name;
        redraw();
      };
      return h("button", { "aria-pressed": name === which, onclick }, name);
    };
    const results = items?.page.value;
    return h(
      "div.scroll.items",
      {},
      progressBar(counts),
      h(
        "div.bar",
        {},
        h("span.grow", {}, mapSummary(run, counts)),
        h("div.switch", {}, ["Failures", "All items"].map(choice)),
      ),
      run.error && h("p.problem", {}, run.error),
      results && (results.length ? h("div.card", {}, results.map(itemView)) : h("p.muted", {}, "None.")),
      items && pagerView(items.pager),
    );
  };
}

/**
 * @param {MapResult} result
 * @returns {View}
 */
function itemView({ index = 0, item = "", status, runId, reply = "", error }) {
  return h(
    "a.row",
    { key: index, href: runId && link("runs", runId) },
    statusDot(status),
    h(
      "span.lines",
      {},
      h("span.line", {}, h("span.grow", {}, item.slice(0, 300)), h("span.figure", {}, `#${index}`)),
      h(
        "span.line.muted",
        {},
        h("span.grow", { "data-status": error && "error", title: error }, error ?? reply.slice(0, 300)),
      ),
    ),
  );
}
