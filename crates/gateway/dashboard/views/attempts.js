// Going on with a run that has ended, doing it again, and how its attempts compare.

import { call, newRequestId } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clipped, cost, duration } from "../lib/format.js";
import { go, link } from "../lib/route.js";
import { act } from "../lib/tasks.js";
import { isLive, lifespan } from "../state/tree.js";
import { statusBadge } from "./parts.js";

const REDOABLE = ["RUN_KIND_REQUEST", "RUN_KIND_SPAWN", "RUN_KIND_SEND"];

/** @type {Map<string, string>} The ids of the requests that have had no answer, so that a second press joins the first. */
const unanswered = new Map();

/**
 * @param {Run} run
 * @param {Agent[]} agents
 * @returns {Child}
 */
export function resumeControls(run, agents) {
  const { runId, kind, status, counts } = run;
  if (isLive(run) || run.resumedByRunId || kind === "RUN_KIND_COMMAND") return undefined;
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const model = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("model")).trim();
    void resume({ runId, model, fromStart: true });
  };
  const models = new Set(agents.flatMap(({ model, fallbacks = [] }) => [model, ...fallbacks]));
  const field = { name: "model", list: "models", placeholder: run.model, "aria-label": "Model", autocomplete: "off" };
  return [
    REDOABLE.includes(kind) && [
      h("button", { popovertarget: "redo" }, "Redo…"),
      h(
        "form.card.redo",
        { key: runId, id: "redo", popover: "auto", onsubmit },
        h("h2", {}, "Do this task again"),
        h("p.muted", {}, "It starts afresh, on this model. What its tools did is not undone."),
        h("input", field),
        h(
          "datalist",
          { id: "models" },
          [...models].map((value) => h("option", { value })),
        ),
        h("button.primary", { type: "submit" }, "Start over"),
      ),
    ],
    (status !== "RUN_STATUS_OK" || !!counts?.failed) &&
      h("button.primary", { onclick: () => resume({ runId }) }, "Resume"),
  ];
}

/**
 * @param {{runId: string, model?: string, fromStart?: boolean}} request
 * @returns {Promise<void>}
 */
function resume(request) {
  const content = JSON.stringify(request);
  const requestId = unanswered.get(content) ?? newRequestId();
  unanswered.set(content, requestId);
  return act(async () => {
    go("runs", (await call("ResumeRun", { ...request, requestId, timeoutSeconds: 0 })).runId);
    unanswered.delete(content);
  });
}

/**
 * @param {Run[]} attempts Oldest first.
 * @param {Run} open
 * @returns {Child}
 */
export function attemptsView(attempts, open) {
  /** @type {(attempt: Run, index: number) => View} */
  const card = (attempt, index) => {
    const run = attempt.runId === open.runId ? { ...attempt, ...open } : attempt;
    const { start, end } = lifespan(run);
    const name = index === 0 && !run.resumesRunId ? "First attempt" : run.fromStart ? "Redone" : "Resumed";
    return h(
      "a.card",
      { key: run.runId, href: link("runs", run.runId), "aria-current": run.runId === open.runId },
      h("span.line", {}, h("strong.grow", {}, name), statusBadge(run.status)),
      h("span.grow", {}, run.model),
      h("span.line", {}, h("span.grow", {}, duration(end - start)), cost(run.totalUsage)),
      h("span.grow.muted", {}, clipped(run.error ?? run.replies?.at(-1) ?? "", 200)),
    );
  };
  return attempts.length > 1 && h("nav.attempts", { "aria-label": "Attempts" }, attempts.map(card));
}
