// The search box and the filters of the list of runs. All that they choose is in the address.

import { h } from "../lib/dom.js";
import { choose, link, query } from "../lib/route.js";
import { FILTERS } from "../state/run-search.js";
import { chooser } from "./parts.js";

const STATUSES = ["queued", "running", "waiting", "ok", "error", "timeout", "cancelled"];
const PERIODS = [
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
  ["dates", "Between dates"],
];

/**
 * @param {Overview} overview
 * @returns {View}
 */
export function filtersView({ agents, keys }) {
  const chosen = query();
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    choose({ q: String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("q")).trim() });
  };
  /** @param {{target: HTMLInputElement}} input */
  const oninput = ({ target }) => target.value || choose({ q: "" });
  /** @type {(name: string, label: string) => View} */
  const date = (name, label) => {
    /** @param {{target: HTMLInputElement}} change */
    const onchange = ({ target }) => choose({ [name]: target.value });
    return h("label.muted", {}, label, h("input", { type: "date", value: chosen.get(name) ?? "", onchange }));
  };
  const search = { type: "search", name: "q", value: chosen.get("q") ?? "", oninput };
  return h(
    "div.filters",
    { role: "search" },
    h(
      "form",
      { onsubmit },
      h("input", { ...search, placeholder: "Search requests and replies", "aria-label": "Search runs" }),
    ),
    chooser("status", "Status", [["", "Any status"], ...STATUSES.map((status) => [status])]),
    chooser("agent", "Filter by agent", [["", "Any agent"], ...agents.map(({ agentId }) => [agentId])]),
    (keys.length > 0 || chosen.has("key")) && chooser("key", "Key", [["", "Any key"], ...keys.map((key) => [key])]),
    chooser("hours", "Time", [["", "Any time"], ...PERIODS]),
    (chosen.get("hours") === "dates" || chosen.has("from") || chosen.has("to")) && [
      date("from", "From"),
      date("to", "To"),
    ],
    FILTERS.some((name) => chosen.has(name)) && h("a", { href: link("runs", "", new URLSearchParams()) }, "Clear"),
  );
}
