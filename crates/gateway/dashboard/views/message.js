// One entry of a transcript. Whatever a model, a tool or a person wrote is shown as it is, as text.

import { h } from "../lib/dom.js";
import { cost, counted, duration, joined, moment, tokens } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { link } from "../lib/route.js";
import { icon, statusBadge } from "./parts.js";

/** A message may be 16 MiB, so the rest of a long one is drawn on request. */
const PREVIEW_LENGTH = 4000;

/** @type {WeakSet<object>} */
const shownWhole = new WeakSet();

/**
 * @param {Message} message
 * @param {Map<ToolCall, ToolResult>} results
 * @returns {Child}
 */
export function messageView(message, results) {
  const { user, agent, model, toolResult, announcement, skill, notice, summary } = message;
  const time = moment(message.createTime);
  if (model) return modelView(model, time, results);
  if (user) return entry("incoming", [h("strong", {}, user.sender || "User"), time], textView(user.text, user));
  if (agent) {
    const sender = h("a", { href: link("sessions", agent.fromSessionKey) }, agent.fromSessionKey);
    const kind = h("strong", {}, `${agent.kind?.split("_").at(-1)?.toLowerCase()} from`);
    return entry("incoming.agent", [kind, sender, time], textView(agent.text, agent));
  }
  if (announcement) return announcementView(announcement, time);
  if (toolResult) return toolView({ tool: toolResult.tool }, toolResult);
  if (skill) return disclosure("skill", skill.name, undefined, textView(skill.text, skill));
  if (notice) return entry("incoming", [h("strong", {}, "Baton"), time], textView(notice.text, notice));
  if (summary)
    return disclosure(
      "summary",
      "The model sees this in place of older messages",
      undefined,
      textView(summary.text, summary),
    );
  return undefined;
}

/**
 * @param {string | undefined} text
 * @param {object} owner What the text belongs to, by which "show all" is remembered.
 * @returns {Child}
 */
export function textView(text, owner) {
  if (!text) return undefined;
  if (text.length <= PREVIEW_LENGTH || shownWhole.has(owner)) return [h("p.text", { dir: "auto" }, text)];
  const showAll = () => {
    shownWhole.add(owner);
    redraw();
  };
  return [
    h("p.text", { dir: "auto" }, `${clipped(text, PREVIEW_LENGTH)}…`),
    h("button.more", { onclick: showAll }, `Show all ${counted(text.length, "character")}`),
  ];
}

/**
 * @param {FinallyStep} step
 * @returns {View}
 */
export function finallyView(step) {
  const outcome = step.exitCode === undefined ? "no exit code" : `exit ${step.exitCode}`;
  const badge = h("span.badge", { "data-status": step.exitCode === 0 ? "ok" : "error" }, outcome);
  return disclosure("finally", step.command, badge, h("p.text", {}, step.command), textView(step.output, step));
}

/**
 * @param {ModelMessage} model
 * @param {string} time
 * @param {Map<ToolCall, ToolResult>} results
 * @returns {View}
 */
function modelView(model, time, results) {
  return entry(
    "model",
    [h("strong", {}, model.model), joined(time, tokens(model.usage), cost(model.usage))],
    textView(model.text, model),
    model.toolCalls?.map((call) => toolView(call, results.get(call))),
    !model.text && !model.toolCalls && h("p.muted", {}, "No reply."),
    model.truncated && h("p.problem", {}, "The model was stopped by its output limit."),
  );
}

/**
 * @param {Announcement} announcement
 * @param {string} time
 * @returns {View}
 */
function announcementView(announcement, time) {
  const { runId, label, childSessionKey, status, usage } = announcement;
  const took = announcement.duration && duration(1000 * Number.parseFloat(announcement.duration));
  return entry(
    "report",
    [
      h("a", { href: link("runs", runId) }, h("strong", {}, label || childSessionKey)),
      statusBadge(status),
      joined(time, took, tokens(usage), cost(usage)),
    ],
    textView(announcement.result, announcement),
    announcement.error && h("p.problem", {}, announcement.error),
    announcement.finally?.map(finallyView),
  );
}

/**
 * @param {ToolCall} call
 * @param {ToolResult | undefined} result
 * @returns {View}
 */
function toolView(call, result) {
  const status = result ? (result.failed ? "error" : "ok") : "pending";
  const badge = h("span.badge", { "data-status": status }, status);
  return disclosure(
    call.tool ?? "",
    gist(call.arguments),
    badge,
    textView(call.arguments, call),
    result && textView(result.output, result),
  );
}

/**
 * @param {string} json A call's arguments.
 * @returns {string} Their values, for one line. Arguments that are long or malformed are left as they are.
 */
function gist(json = "") {
  if (json.length > PREVIEW_LENGTH) return json;
  try {
    const values = Object.values(JSON.parse(json));
    return joined(...values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))));
  } catch {
    return json;
  }
}

/**
 * @param {string} kind
 * @param {Child} byline
 * @param {...Child} body
 * @returns {View}
 */
function entry(kind, byline, ...body) {
  return h(`article.message.${kind}`, {}, h("header.muted", {}, byline), body);
}

/**
 * @param {string} name
 * @param {string | undefined} hint
 * @param {Child} badge
 * @param {...Child} body
 * @returns {View}
 */
function disclosure(name, hint, badge, ...body) {
  const line = [icon("chevron"), h("strong", {}, name), h("span.grow.muted", {}, clipped(hint ?? "", 200)), badge];
  return h("details.tool", {}, h("summary", {}, line), body);
}

/**
 * @param {string} text
 * @param {number} length
 * @returns {string} Its start, without half a character at the end.
 */
function clipped(text, length) {
  return text.slice(0, length).replace(/\p{Surrogate}$/u, "");
}
