import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { messageView } from "./message.js";

/** Of text that is still being written, only the end is drawn. */
const DRAFT_TAIL = 20_000;

/**
 * @param {Transcript} transcript
 * @param {string} runId The run whose messages stand out, if any.
 * @param {Child} ending What follows the messages.
 * @returns {View}
 */
export function transcriptView(transcript, runId, ending) {
  const { messages, earlier, later, draft } = transcript;
  const results = resultsByCall(messages);
  const shownWithCall = new Set(results.values());
  const entries = messages
    .filter((message) => !message.toolResult || !shownWithCall.has(message.toolResult))
    .map((message) => {
      const elsewhere = !!runId && message.runId !== runId;
      return h(
        elsewhere ? "div.elsewhere" : "div",
        { key: message.seq ?? 0 },
        messageView(message, results, transcript),
      );
    });
  return h(
    "div.scroll.transcript",
    { key: `${transcript.sessionKey}/${runId}`, tabindex: 0, role: "region", "aria-label": "Transcript" },
    h(
      "div.messages",
      {},
      earlier > 0 && h("button.more", { onclick: () => transcript.showEarlier() }, counted(earlier, "earlier message")),
      entries,
      draft && h("article.message", {}, h("p.text.draft", { dir: "auto" }, draft.slice(-DRAFT_TAIL))),
      transcript.loaded && !transcript.count && h("p.muted", {}, "No messages yet."),
      ending,
      later > 0 && h("button.more", { onclick: () => transcript.showLater() }, counted(later, "later message")),
    ),
  );
}

/**
 * A result answers a call of the nearest model message before it; some providers reuse call ids beyond that.
 * @param {Message[]} messages
 * @returns {Map<ToolCall, ToolResult>}
 */
function resultsByCall(messages) {
  /** @type {Map<ToolCall, ToolResult>} */
  const results = new Map();
  /** @type {ToolCall[]} */
  let calls = [];
  for (const { model, toolResult } of messages) {
    if (model) calls = model.toolCalls ?? [];
    const answered = calls.find((call) => call.callId === toolResult?.callId && !results.has(call));
    if (answered && toolResult) results.set(answered, toolResult);
  }
  return results;
}
