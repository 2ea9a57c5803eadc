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
import { attemptsView, resumeControls } from "./attempts.js";
import { composer, sendAndOpen } from "./composer.js";
import { filesView } from "./files.js";
import { mapItems } from "./map.js";
import { diffView } from "./markdown.js";
import { emptyState, facts, panel, statusBadge } from "./parts.js";
import { finallyView, receiptView } from "./receipt.js";
import { disclosure, proseView, textView } from "./text.js";
import { timelineView } from "./timeline.js";
import { transcriptView } from "./transcript.js";

/** These runs call no model, so they have replies and no transcript. */
const WITHOUT_TURNS = ["RUN_KIND_BRIDGE", "RUN_KIND_TOOL_CALL", "RUN_KIND_COMMAND", "RUN_KIND_MAP"];

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 * @returns {(runId: string) => Child}
 */
export function runPanel(overview, signal) {
  const open = oneAtATime(signal, (runId, lifetime) => {
    const opened = new OpenRun(runId, overview.feed, lifetime);
    const items = mapItems(runId, overview.feed, lifetime);
    /** @type {Transcript | undefined} */
    let transcript;
    return () => {
      const { run } = opened;
      if (run && !WITHOUT_TURNS.includes(run.kind))
        transcript ??= new Transcript(run.sessionKey, run.endTime, lifetime);
      return runView(opened, transcript, run?.counts && items(run, run.counts), overview.agents);
    };
  });
  return (runId) => open(runId)?.();
}

/**
 * @param {OpenRun} opened
 * @param {Transcript | undefined} transcript
 * @param {Child} items Those of a map.
 * @param {Agent[]} agents
 * @returns {View}
 */
function runView({ run, tree, whole, missing, attempts }, transcript, items, agents) {
  if (missing) return panel("runs", h("h2"), emptyState("No such run", h("p", {}, "It may have been deleted.")));
  if (!run || !tree) return panel("runs", h("h2.muted", {}, "Loading…"));
  const cancel = () => act(() => call("CancelRun", { runId: run.runId }));
  const output =
    isLive(run) && (transcript?.outputs.get(run.runId) ?? (run.revision === whole?.revision && whole?.output));
  const replyView = run.kind === "RUN_KIND_BRIDGE" ? proseView : textView;
  const ending = [
    !transcript && whole?.replies?.map((reply) => h("article.message", {}, replyView(reply, whole))),
    output && h("div.output.live", {}, h("p.text", {}, output)),
    filesView(run.sessionKey, whole?.files),
    whole?.diff && disclosure("diff", whole.receipt?.branch, undefined, diffView(whole.diff)),
    receiptView(isLive(run) ? run.receipt : whole?.receipt),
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
      resumeControls(run, agents),
    ],
    factsView(run),
    attemptsView(attempts, run),
    !items && timelineView(tree, run.runId),
    items || (transcript ? transcriptView(transcript, run.runId, ending) : h("div.scroll.messages", {}, ending)),
    [...tree.runs.values()]
      .filter((other) => other.question)
      .slice(0, 3)
      .map(questionView),
    !run.question && transcript && replyBox(run),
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
    ["Key", run.key],
    ["Part of", run.inMap && h("a", { href: link("runs", run.parentRunId) }, "the run above")],
    ["Session", h("a", { href: link("sessions", run.sessionKey), title: run.sessionKey }, run.sessionKey)],
  ]);
}

/**
 * @param {Run} run One that waits for an answer.
 * @returns {View}
 */
function questionView(run) {
  /** @type {Deliver} */
  const deliver = async (message, requestId) => {
    await call("SteerRun", { runId: run.runId, message, requestId });
  };
  return h(
    "div.question",
    { key: run.runId },
    h("p.text", {}, h("strong", {}, `${nameOf(run)} asks: `), run.question),
    composer({ key: run.runId, prompt: "Answer the question", verb: "Answer", deliver }),
  );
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
