import { call } from "../lib/api.js";
import { Feed } from "../lib/feed.js";
import { refresher } from "../lib/tasks.js";

/** What every page needs: the changes of all runs, the agents, and the commands that wait for a decision. */
export class Overview {
  /** @type {Agent[]} */
  agents = [];
  /** @type {string[]} The names of the API keys, which only the operator is told. */
  keys = [];
  /** @type {Approval[]} */
  approvals = [];

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.readAgents = refresher(signal, 0, async () => {
      this.agents = (await call("ListAgents", {})).agents ?? [];
      const { keys = [] } = await call("ListKeys", {}).catch(() => ({ keys: [] }));
      this.keys = keys.map((key) => key.name);
    });
    /** @type {Set<string>} The runs that asked, which a read under way may not have brought yet. */
    const asking = new Set();
    this.readApprovals = refresher(signal, 100, async () => {
      this.approvals = (await call("ListApprovals", {})).approvals ?? [];
      for (const { runId } of this.approvals) asking.add(runId);
    });
    this.feed = new Feed({}, signal);
    this.feed.listen(signal, ({ subscribed, run }) => {
      if (subscribed) void this.readAgents();
      if (subscribed || run?.approvals || (run && asking.delete(run.runId))) void this.readApprovals();
      if (run?.approvals) asking.add(run.runId);
    });
  }
}
