// The second page: every conversation, most recently changed first.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { cost, counted, joined, moment, tokens, word } from "../lib/format.js";
import { notify } from "../lib/notices.js";
import { link, query } from "../lib/route.js";
import { oneAtATime } from "../lib/tasks.js";
import { OpenSession, SessionList } from "../state/sessions.js";
import { composer } from "./composer.js";
import { emptyState, facts, pagerView, panel, statusBadge, statusDot, switcher } from "./parts.js";
import { promptPane } from "./prompt.js";
import { transcriptView } from "./transcript.js";

/** @type {Page} */
export function sessionsPage(overview, signal) {
  const list = new SessionList(overview.feed, signal);
  const open = oneAtATime(signal, (sessionKey, lifetime) => new OpenSession(sessionKey, overview.feed, lifetime));
  const prompt = oneAtATime(signal, (sessionKey, lifetime) => promptPane(sessionKey, overview.feed, lifetime));
  return (openKey) => {
    const opened = open(openKey);
    const promptShown = prompt(query().get("view") === "prompt" ? openKey : "")?.();
    return [
      h(
        "section.list",
        {},
        h("header.bar", {}, h("h1", {}, "Sessions"), filterView(list, overview.agents)),
        h("div.scroll", {}, rowsView(list.sessions, openKey), pagerView(list.pager)),
      ),
      opened && sessionView(opened, promptShown),
    ];
  };
}

/**
 * @param {SessionList} list
 * @param {Agent[]} agents
 * @returns {Child}
 */
function filterView(list, agents) {
  /** @param {{target: HTMLSelectElement}} change */
  const chooseAgent = ({ target }) => list.filter({ agentId: target.value });
  /** @param {{target: HTMLInputElement}} change */
  const chooseArchived = ({ target }) => list.filter({ includeArchived: target.checked });
  return [
    h("label.muted", {}, h("input", { type: "checkbox", onchange: chooseArchived }), "Archived too"),
    h(
      "select",
      { "aria-label": "Agent", onchange: chooseAgent },
      h("option", { value: "" }, "All agents"),
      agents.map(({ agentId, name }) => h("option", { key: agentId, value: agentId }, name || agentId)),
    ),
  ];
}

/**
 * @param {Session[] | undefined} sessions
 * @param {string} openKey
 * @returns {Child}
 */
function rowsView(sessions, openKey) {
  if (!sessions) return undefined;
  if (sessions.length)
    return h(
      "div.card",
      {},
      sessions.map((session) => rowView(session, openKey)),
    );
  const start = h("a", { href: link("runs") }, "Send a message");
  return emptyState(
    "No sessions here",
    h("p", {}, "A session is one conversation of one agent. ", start, " to open one."),
  );
}

/**
 * @param {Session} session
 * @param {string} openKey
 * @returns {View}
 */
function rowView({ sessionKey, label, agentId, status, messageCount = 0, model, totalUsage, updateTime }, openKey) {
  return h(
    "a.row",
    { key: sessionKey, href: link("sessions", sessionKey), "aria-current": sessionKey === openKey },
    statusDot(status),
    h(
      "span.lines",
      {},
      h(
        "span.line",
        {},
        h("bdi.name", {}, label || agentId),
        h("span.grow", {}, sessionKey),
        h("span.figure", {}, moment(updateTime)),
      ),
      h(
        "span.line.muted",
        {},
        h("span.grow", {}, joined(word(status), counted(messageCount, "message"))),
        h("span.figure", {}, joined(model, tokens(totalUsage), cost(totalUsage))),
      ),
    ),
  );
}

/**
 * @param {OpenSession} opened
 * @param {Child} prompt Shown in place of the transcript.
 * @returns {View}
 */
function sessionView({ session, missing, transcript }, prompt) {
  if (missing)
    return panel("sessions", h("h2"), emptyState("No such session", h("p", {}, "It may have been deleted.")));
  if (!session) return panel("sessions", h("h2.muted", {}, "Loading…"));
  const { sessionKey, parentSessionKey, liveRunIds = [], status } = session;
  /** @type {Deliver} */
  const deliver = async (message, requestId) => {
    const { reply, error } = await call("Send", { message, requestId, sessionKey, timeoutSeconds: 0 });
    // A slash command is answered at once, and leaves nothing in the transcript.
    if (error) notify(error, "problem");
    else if (reply && message.trim().startsWith("/")) notify(reply, "done");
  };
  return panel(
    "sessions",
    [h("h2", {}, session.label || sessionKey), statusBadge(status), h("span.grow")],
    facts([
      ["Model", session.model],
      ["Used", tokens(session.totalUsage)],
      ["Cost", cost(session.totalUsage)],
      ["Opened", moment(session.createTime)],
      [
        "In progress",
        liveRunIds[0] && h("a", { href: link("runs", liveRunIds[0]) }, counted(liveRunIds.length, "run")),
      ],
      ["Parent", parentSessionKey && h("a", { href: link("sessions", parentSessionKey) }, parentSessionKey)],
    ]),
    h(
      "div.views",
      {},
      switcher("view", "View", [
        ["", "Transcript"],
        ["prompt", "Next prompt"],
      ]),
    ),
    prompt || transcriptView(transcript, "", undefined),
    status !== "SESSION_STATUS_ARCHIVED" &&
      composer({ key: sessionKey, prompt: "Write to this session", verb: "Send", deliver }),
  );
}
