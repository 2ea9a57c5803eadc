// What surrounds every page: the navigation, the state of the connection, and the approvals.

import { h } from "../lib/dom.js";
import { SHORTCUTS, showShortcuts } from "../lib/keyboard.js";
import { link, PAGES, route } from "../lib/route.js";
import { oneAtATime } from "../lib/tasks.js";
import { toggleTheme } from "../lib/theme.js";
import { signOut } from "../lib/token.js";
import { Overview } from "../state/overview.js";
import { approvalsView } from "./approvals.js";
import { iconButton, logo } from "./parts.js";
import { runsPage } from "./runs.js";
import { schedulesPage } from "./schedules.js";
import { sessionsPage } from "./sessions.js";
import { systemPage } from "./system.js";
import { usagePage } from "./usage.js";

/** @type {Record<string, Page>} */
const PAGE_VIEWS = {
  runs: runsPage,
  sessions: sessionsPage,
  usage: usagePage,
  schedules: schedulesPage,
  system: systemPage,
};

/** @type {Record<string, string>} */
const KEY_CAPS = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

/**
 * @param {AbortSignal} signal Aborted on signing out.
 * @returns {() => Child}
 */
export function shell(signal) {
  const overview = new Overview(signal);
  const open = oneAtATime(signal, (page, lifetime) => PAGE_VIEWS[page]?.(overview, lifetime));
  return () => {
    const { page, item } = route();
    const waiting = overview.approvals.length;
    document.title = waiting ? `(${waiting}) Baton` : "Baton";
    return [
      navigationView(page, overview.feed.state),
      approvalsView(overview),
      h("main", { key: page }, open(page)?.(item)),
      shortcutsView(),
    ];
  };
}

/**
 * @param {PageName} current
 * @param {Feed["state"]} connection
 * @returns {View}
 */
function navigationView(current, connection) {
  const tabs = PAGES.map((page) => h("a", { href: `#/${page}`, "aria-current": page === current && "page" }, page));
  return h(
    "header.top",
    {},
    h("a.brand", { href: link("runs"), "aria-label": "Baton" }, logo(), h("span.wide", {}, "Baton")),
    h("nav.tabs", {}, tabs),
    h(
      "span.connection",
      { role: "status", "data-connection": connection, title: connection },
      h("span", {}, connection),
    ),
    h("span.wide", {}, iconButton("keyboard", "Keyboard shortcuts", showShortcuts)),
    iconButton("theme", "Light or dark", toggleTheme),
    iconButton("leave", "Sign out", () => signOut("asked")),
  );
}

/** @returns {View} */
function shortcutsView() {
  const rows = SHORTCUTS.map(({ keys, does }) => [
    h(
      "dt",
      {},
      keys.map((key) => h("kbd", {}, KEY_CAPS[key] ?? key)),
    ),
    h("dd", {}, does),
  ]);
  return h(
    "dialog.card",
    { "aria-label": "Keyboard shortcuts" },
    h("h2", {}, "Keyboard shortcuts"),
    h("dl", {}, rows),
    h("form", { method: "dialog" }, h("button", {}, "Close")),
  );
}
