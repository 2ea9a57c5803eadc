// The panel of one run: its figures, the timeline of its request, and its session's transcript.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { cost, duration, tokens } from "../lib/format.js";
import { notify } from "../lib/notices.js";
import { link } from "../lib/route.js";
import { act, oneAtATime } from "../lib/tasks.js";
import { OpenRun } from "../state/open-run.js";
import { Transcript } from "../state/transcript.js";
import { isLive, lifespan, nameOf } from "../state/tree.js";
import { composer, sendAndOpen } from "./composer.js";
import { finallyView, textView } from "./message.js";
import { emptyState, facts, panel, statusBadge } from "./parts.js";
import { timelineView } from "./timeline.js";
import { transcriptView } from "./transcript.js";

/** These runs call no model, so they have replies and no transcript. */
const WITHOUT_TURNS = ["RUN_KIND_BRIDGE", "RUN_KIND_TOOL_CALL", "RUN_KIND_COMMAND"];

/**
 * @param {Feed} feed
 * @param {AbortSignal} signal
 * @returns {(runId: string) => Child}
 */
export function runPanel(feed, signal) {
  const open = oneAtATime(signal, (runId, lifetime) => {
    const opened = new OpenRun(runId, feed, lifetime);
    /** @type {Transcript | undefined} */
    let transcript;
    return () => {
      const { run } = opened;
      if (run && !WITHOUT_TURNS.includes(run.kind))
        transcript ??= new Transcript(run.sessionKey, run.endTime, lifetime);
      return runView(opened, transcript);
    };
  });
  return (runId) => open(runId)?.();
}

/**
 * @param {OpenRun} opened
 * @param {Transcript | undefined} transcript
 * @returns {View}
 */
function runView({ run, tree, whole, missing }, transcript) {
  if (missing) return panel("runs", h("h2"), emptyState("No such run", h("p", {}, "It may have been deleted.")));
  if (!run || !tree) return panel("runs", h("h2.muted", {}, "Loading…"));
  const cancel = () => act(() => call("CancelRun", { runId: run.runId }));
  const ending = [
    !transcript && whole?.replies?.map((reply) => h("article.message", {}, textView(reply, whole))),
    whole?.finally?.map(finallyView),
    run.error && h("p.problem", {}, run.error),
    run.activity && !transcript?.draft && h("p.activity", {}, run.activity),
  ];
  return panel(
    "runs",
    [
      h("h2", {}, nameOf(run)),
      statusBadge(run.status),
      h("span.grow"),
      isLive(run) && h("button.danger", { onclick: cancel }, "Cancel run"),
    ],
    factsView(run),
    timelineView(tree, run.runId),
    transcript ? transcriptView(transcript, run.runId, ending) : h("div.scroll.messages", {}, ending),
    transcript && replyBox(run),
  );
}

/**
 * @param {Run} run
 * @returns {View}
 */
function factsView(run) {
  const { start, end } = lifespan(run);
  return facts([
    ["Model", run.model],
    ["Time", duration(end - start)],
    ["Used", tokens(run.totalUsage)],
    ["Cost", cost(run.totalUsage)],
    ["From", run.origin],
    ["Session", h("a", { href: link("sessions", run.sessionKey), title: run.sessionKey }, run.sessionKey)],
  ]);
}

/**
 * Steers a live run, and goes on with the conversation of one that has ended.
 * @param {Run} run
 * @returns {View}
 */
function replyBox(run) {
  const { runId, sessionKey } = run;
  /** @type {Deliver} */
  const steer = async (message, requestId) => {
    await call("SteerRun", { runId, message, requestId });
    notify(`${nameOf(run)} will see this before its next model call.`, "done");
  };
  /** @type {Deliver} */
  const reply = (message, requestId) => sendAndOpen({ message, requestId, sessionKey });
  return isLive(run)
    ? composer({ key: sessionKey, prompt: "Correct this run while it works", verb: "Steer", deliver: steer })
    : composer({ key: sessionKey, prompt: "Go on with this conversation", verb: "Send", deliver: reply });
}
