// The schedules page: every job, its next times and its history.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { joined, moment } from "../lib/format.js";
import { link } from "../lib/route.js";
import { act } from "../lib/tasks.js";
import { PAGE_SIZE, Pager } from "../state/pager.js";
import { Reading } from "../state/reading.js";
import { emptyState, facts, inventory, pagerView, panel } from "./parts.js";

/** A job can be made or paused elsewhere without an event. */
const CHECK_MS = 5000;

/** @type {Page} */
export function schedulesPage({ feed }, signal) {
  const pager = new Pager(() => page.reload());
  /** @type {() => Promise<Job[]>} */
  const read = async () => {
    const pageToken = pager.token;
    const { jobs = [], nextPageToken } = await call("ListJobs", { pageSize: PAGE_SIZE, pageToken });
    if (pageToken === pager.token) pager.arrive(nextPageToken);
    return jobs;
  };
  /** @type {Reading<Job[]>} */
  const page = new Reading(read, { feed, signal, pauseMs: 500, matters: (run) => !!run.jobId });
  const timer = setInterval(() => document.hidden || page.reload(), CHECK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  return (openId) => {
    const jobs = page.value;
    const open = jobs?.find((job) => job.jobId === openId);
    const rows = jobs?.length
      ? h(
          "div.card",
          {},
          jobs.map((job) => rowView(job, openId)),
        )
      : jobs && noJobs();
    return [
      h("section.list", {}, h("header.bar", {}, h("h1", {}, "Schedules")), h("div.scroll", {}, rows, pagerView(pager))),
      open && jobView(open, page.reload),
    ];
  };
}

/** @returns {View} */
function noJobs() {
  return emptyState(
    "Nothing is scheduled",
    h("p", {}, "Ask an agent for a reminder or a daily briefing, or make a job in a terminal:"),
    h("pre", {}, "baton cron add --help"),
  );
}

/**
 * @param {Job} job
 * @param {string} openId
 * @returns {View}
 */
function rowView({ jobId, name, schedule, enabled, nextTime, agentId, history = [] }, openId) {
  const marks = history
    .slice(0, 10)
    .reverse()
    .map(({ status, dueTime }) => h("i", { "data-status": status, title: joined(moment(dueTime), status) }));
  return h(
    "a.row",
    { key: jobId, href: link("schedules", jobId), "aria-current": jobId === openId },
    h("span.dot", { "data-status": enabled ? "ok" : "paused" }),
    h(
      "span.lines",
      {},
      h("span.line", {}, h("bdi.name", {}, name), h("span.grow", {}, schedule), h("span.marks", {}, marks)),
      h(
        "span.line.muted",
        {},
        h("span.grow", {}, enabled ? `next ${moment(nextTime)}` : "paused"),
        h("span.figure", {}, agentId),
      ),
    ),
  );
}

/**
 * @param {Job} job
 * @param {() => Promise<void>} reload
 * @returns {View}
 */
function jobView({ jobId, name, enabled, agentId, schedule, message, repliesTo, next = [], history = [] }, reload) {
  const toggle = () =>
    act(() => call("UpdateJob", { jobId, job: JSON.stringify({ enabled: !enabled }) }).finally(reload));
  const fire = () => act(() => call("RunJob", { jobId }).finally(reload));
  return panel(
    "schedules",
    [
      h("h2.grow", {}, name),
      h("button", { onclick: toggle }, enabled ? "Pause" : "Turn on"),
      h("button.primary", { onclick: fire }, "Run now"),
    ],
    facts([
      ["Agent", agentId],
      ["Schedule", h("span", { title: schedule }, schedule)],
      ["Replies to", repliesTo],
    ]),
    h(
      "div.scroll",
      {},
      h("section.inventory", {}, h("h2", {}, "Message"), h("div.card", {}, h("p.text", {}, message))),
      h(
        "section.inventory",
        {},
        h("h2", {}, "Next times"),
        h("div.card", {}, h("p.text", {}, next.join("\n") || "None while it is paused.")),
      ),
      inventory("History", "It has not fired yet.", history, undefined, {
        Due: ({ dueTime, runId }) => (runId ? h("a", { href: link("runs", runId) }, moment(dueTime)) : moment(dueTime)),
        Outcome: ({ status, note }) => [h("span.badge", { "data-status": status }, status), h("p.muted", {}, note)],
      }),
    ),
  );
}
