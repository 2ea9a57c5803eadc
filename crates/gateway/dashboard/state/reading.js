import { ApiError } from "../lib/api.js";
import { refresher } from "../lib/tasks.js";

/**
 * The answer to a read, which is made again when runs change.
 * @template Value
 */
export class Reading {
  /** @type {Value | undefined} */
  value;
  /** Why the gateway refuses the read. */
  refusal = "";

  /**
   * @param {() => Promise<Value>} read
   * @param {{feed: Feed, signal: AbortSignal, pauseMs: number, matters?: (run: Run) => boolean}} options
   */
  constructor(read, { feed, signal, pauseMs, matters = () => true }) {
    this.reload = refresher(signal, 0, async () => {
      try {
        this.value = await read();
        this.refusal = "";
      } catch (error) {
        if (!(error instanceof ApiError) || error.passing || error.status === 401) throw error;
        this.refusal = error.message;
      }
    });
    const reloadSoon = refresher(signal, pauseMs, this.reload);
    feed.listen(signal, ({ subscribed, run }) => {
      if (subscribed) void this.reload();
      else if (run && matters(run)) void reloadSoon();
    });
  }
}
