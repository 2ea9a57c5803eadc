import { call, unlessMissing } from "../lib/api.js";
import { Feed } from "../lib/feed.js";
import { refresher } from "../lib/tasks.js";

const PAGE = 50;
/** How much of a running command's output is kept. */
const OUTPUT_TAIL = 8000;
const utf8 = new TextEncoder();

/** @typedef {{runId: string, attemptId: string, seq: number, text: string, bytes: number}} Draft */

/** A stretch of a session's transcript, and the text that its model is writing. */
export class Transcript {
  /** @type {Message[]} */
  messages = [];
  loaded = false;
  /** The length of the whole transcript. */
  count = 0;
  /** @type {Map<string, string>} What the command that each run is running has printed. */
  outputs = new Map();
  /** The stretch wanted. Without an end, it follows the session. */
  #start = 0;
  #end = Infinity;
  #pruned = false;
  /** @type {Draft | undefined} */
  #draft;
  #fill;

  /**
   * @param {string} sessionKey
   * @param {string | undefined} until The time at which the stretch first ends. Unset: at the newest message.
   * @param {AbortSignal} signal
   */
  constructor(sessionKey, until, signal) {
    this.sessionKey = sessionKey;
    this.#fill = refresher(signal, 50, async () => {
      if (!this.loaded) await this.#place(until);
      await this.#readStretch();
      this.loaded = true;
    });
    new Feed({ sessionKey }, signal).listen(signal, (event) => this.#onEvent(event));
  }

  /** @returns {number} */
  get earlier() {
    return this.#pruned ? 0 : this.#start;
  }

  /** @returns {number} */
  get later() {
    return Math.max(0, this.count - this.#end);
  }

  /** @returns {string} The model's text so far, until the stored message takes its place. */
  get draft() {
    const draft = this.#draft;
    if (!draft || !this.loaded || this.later || this.messages.at(-1)?.model) return "";
    return this.messages.some((message) => message.model && seqOf(message) >= draft.seq) ? "" : draft.text;
  }

  showEarlier() {
    this.#start = Math.max(0, this.#start - PAGE);
    void this.#fill();
  }

  showLater() {
    this.#end = this.later > PAGE ? this.#end + PAGE : Infinity;
    void this.#fill();
  }

  /** @param {LiveEvent} event */
  #onEvent({ subscribed, messagesAdded, text, output, run }) {
    if (output) this.#extendOutput(output);
    if (run && run.phases?.at(-1)?.kind !== "PHASE_KIND_TOOLS") this.outputs.delete(run.runId);
    if (messagesAdded) this.count = Math.max(this.count, messagesAdded.messageCount ?? 0);
    if (subscribed || messagesAdded) void this.#fill();
    if (text) this.#extendDraft(text);
    const abandoned =
      run && run.runId === this.#draft?.runId && !["RUN_STATUS_RUNNING", "RUN_STATUS_OK"].includes(run.status);
    if (subscribed || abandoned) this.#draft = undefined;
  }

  /** @param {CommandOutput} piece */
  #extendOutput({ runId, first, text = "" }) {
    const lines = ((first ? "" : (this.outputs.get(runId) ?? "")) + text).replaceAll("\r\n", "\n").split("\n");
    // What follows a carriage return overwrites its line.
    const shown = lines.map((line) => line.slice(line.lastIndexOf("\r", line.length - 2) + 1));
    this.outputs.set(runId, shown.join("\n").slice(-OUTPUT_TAIL));
  }

  /** @param {TextDelta} delta */
  #extendDraft({ runId, attemptId, offset = 0, text = "" }) {
    if (this.#draft?.attemptId !== attemptId) this.#draft = { runId, attemptId, seq: this.count, text: "", bytes: 0 };
    if (offset < this.#draft.bytes) return;
    // Pieces can be lost, and those from before the transcript was opened are.
    this.#draft.text += offset > this.#draft.bytes ? `…${text}` : text;
    this.#draft.bytes = offset + utf8.encode(text).length;
  }

  /**
   * Chooses the first stretch, by bisection if `until` lies before the newest message.
   * @param {string | undefined} until
   */
  async #place(until) {
    /** @type {(message: Message | undefined) => boolean} */
    const isLater = (message) => !!until && !!message && Date.parse(message.createTime) > Date.parse(until);
    const [newest] = await this.#list(undefined, 1);
    if (isLater(newest)) {
      let [low, high] = [0, seqOf(newest)];
      while (low < high) {
        const middle = Math.floor((low + high) / 2);
        if (isLater((await this.#list(middle, 1))[0])) high = middle;
        else low = middle + 1;
      }
      this.#end = low;
    }
    this.#start = Math.max(0, Math.min(this.#end, this.count) - PAGE);
  }

  async #readStretch() {
    const [first, last] = [this.messages[0], this.messages.at(-1)];
    const start = this.#start;
    const before = first ? await this.#range(start, seqOf(first)) : [];
    const after = await this.#range(last ? seqOf(last) + 1 : start, this.#end);
    this.messages = [...before, ...this.messages, ...after];
    // Retention removes a long transcript's oldest messages.
    this.#pruned = seqOf(this.messages[0]) > start;
  }

  /**
   * @param {number} start
   * @param {number} end
   * @returns {Promise<Message[]>}
   */
  async #range(start, end) {
    if (start >= end) return [];
    const page = await this.#list(start, Math.min(PAGE, end - start));
    const next = seqOf(page.at(-1)) + 1;
    const rest = page.length && next < this.count ? await this.#range(next, end) : [];
    return [...page.filter((message) => seqOf(message) < end), ...rest];
  }

  /**
   * @param {number | undefined} from
   * @param {number} pageSize
   * @returns {Promise<Message[]>}
   */
  async #list(from, pageSize) {
    const page = await unlessMissing(call("ListMessages", { sessionKey: this.sessionKey, from, pageSize }));
    this.count = Math.max(this.count, page?.messageCount ?? 0);
    return page?.messages ?? [];
  }
}

/**
 * @param {Message | undefined} message
 * @returns {number}
 */
function seqOf(message) {
  return message?.seq ?? 0;
}
