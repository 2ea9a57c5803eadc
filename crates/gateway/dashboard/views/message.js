// One entry of a transcript.

import { h } from "../lib/dom.js";
import { cost, duration, joined, moment, tokens } from "../lib/format.js";
import { link } from "../lib/route.js";
import { filesView } from "./files.js";
import { statusBadge } from "./parts.js";
import { finallyView, receiptView } from "./receipt.js";
import { disclosure, PREVIEW_LENGTH, proseView, textView } from "./text.js";

/**
 * @param {Message} message
 * @param {Map<ToolCall, ToolResult>} results
 * @param {Transcript} transcript
 * @returns {Child}
 */
export function messageView(message, results, transcript) {
  const { user, agent, model, toolResult, announcement, skill, notice, summary, files, retraction } = message;
  const time = moment(message.createTime);
  if (files) return filesView(transcript.sessionKey, files.files);
  if (retraction) return h("p.activity", {}, "The attempt above is set aside, and its task is done again.");
  if (agent && isCheck(message)) {
    const round =
      transcript.messages.filter((other) => isCheck(other) && other.runId === message.runId).indexOf(message) + 1;
    const badge = h("span.badge", { "data-status": "error" }, "sent back");
    return entry(
      "report",
      [h("strong", {}, `Verify, round ${round}`), badge, time],
      h("div.output", {}, textView(agent.text, agent)),
    );
  }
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
 * @param {Message} message
 * @returns {boolean}
 */
function isCheck(message) {
  return message.agent?.kind === "AGENT_MESSAGE_KIND_CHECK";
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
    proseView(model.text, model),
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
    proseView(announcement.result || announcement.progress, announcement),
    announcement.error && h("p.problem", {}, announcement.error),
    receiptView(announcement.receipt),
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
