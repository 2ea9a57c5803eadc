// The system page: runners, channels, undelivered messages, pairings and agents.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, joined, moment } from "../lib/format.js";
import { link } from "../lib/route.js";
import { act } from "../lib/tasks.js";
import { System } from "../state/system.js";
import { inventory, pagerView, statusBadge } from "./parts.js";

/** @typedef {(label: string, action: () => Promise<unknown>) => View} ActionButton */

/** @type {Page} */
export function systemPage(overview, signal) {
  const system = new System(overview.feed, signal);
  void overview.readAgents();
  /** @type {ActionButton} */
  const button = (label, action) => h("button", { onclick: () => act(() => action().finally(system.reload)) }, label);
  return () => {
    const { state } = system;
    const sections = state && [
      runnersView(state.runners, state.queueDepth),
      channelsView(state.channels),
      deliveriesView(state.deliveries, button),
      pagerView(system.outbox),
      state.pairings.length > 0 && pairingsView(state.pairings, button),
      agentsView(overview.agents),
    ];
    return h("section.list", {}, h("header.bar", {}, h("h1", {}, "System")), h("div.scroll", {}, sections));
  };
}

/**
 * @param {Runner[]} runners
 * @param {number} queueDepth
 * @returns {View}
 */
function runnersView(runners, queueDepth) {
  const title = joined("Runners", queueDepth > 0 && `${counted(queueDepth, "turn")} waiting for a slot`);
  return inventory(title, "No runner is connected. Runs stay queued until one is.", runners, "runnerId", {
    Host: (runner) => runner.host,
    "Busy slots": ({ busySlots = 0, slots = 0 }) => [
      h("meter", { value: busySlots, max: slots }),
      `${busySlots} of ${slots}`,
    ],
    Id: (runner) => h("code.muted", {}, runner.runnerId),
  });
}

/**
 * @param {Channel[]} channels
 * @returns {View}
 */
function channelsView(channels) {
  const none = "No bot is configured. Add channels.telegram, discord or slack to the config.";
  return inventory("Channels", none, channels, undefined, {
    Bot: ({ platform, account, username }) => joined(`${platform}:${account}`, username),
    Connection: ({ health, error }) => [statusBadge(health), h("p.muted", {}, error)],
    Adapter: (channel) => channel.holderHost,
    Outbox: ({ pendingDeliveries = 0, failedDeliveries = 0 }) =>
      `${pendingDeliveries} pending, ${failedDeliveries} failed`,
  });
}

/**
 * @param {Delivery[]} deliveries
 * @param {ActionButton} button
 * @returns {View}
 */
function deliveriesView(deliveries, button) {
  return inventory("Undelivered messages", "Nothing waits to be delivered.", deliveries, "deliveryId", {
    To: ({ address, createTime }) => [address, h("p.muted", {}, moment(createTime))],
    Message: ({ runId, excerpt }) => (runId ? h("a", { href: link("runs", runId) }, excerpt) : excerpt),
    State: ({ status, error }) => [statusBadge(status), h("p.muted", {}, error)],
    "": ({ status, deliveryId }) =>
      status === "DELIVERY_STATUS_FAILED" && button("Retry", () => call("RetryDelivery", { deliveryId })),
  });
}

/**
 * @param {Pairing[]} pairings
 * @param {ActionButton} button
 * @returns {View}
 */
function pairingsView(pairings, button) {
  return inventory("People who asked to write to a bot", "", pairings, "code", {
    Code: (pairing) => h("code", {}, pairing.code),
    Sender: ({ senderId, senderName }) => [senderId, h("p.muted", {}, senderName)],
    Bot: ({ platform, account }) => `${platform}:${account}`,
    "": ({ approved, code }) =>
      approved
        ? button("Revoke", () => call("RevokePairing", { code }))
        : button("Let in", () => call("ApprovePairing", { code })),
  });
}

/**
 * @param {Agent[]} agents
 * @returns {View}
 */
function agentsView(agents) {
  return inventory("Agents", "No agent is configured.", agents, "agentId", {
    Agent: ({ agentId, isDefault }) => joined(agentId, isDefault && "default"),
    Model: (agent) => agent.model,
    Fallbacks: (agent) => agent.fallbacks?.join(", "),
    Skills: (agent) => agent.skills?.map((skill) => `/${skill.name}`).join(" "),
  });
}
