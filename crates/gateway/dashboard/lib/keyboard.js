import { go, PAGES, route } from "./route.js";
import { toggleTheme } from "./theme.js";

/** @type {{keys: string[], does: string, run: (key: string) => void}[]} */
export const SHORTCUTS = [
  { keys: ["j", "ArrowDown"], does: "Next row", run: () => moveFocus(1) },
  { keys: ["k", "ArrowUp"], does: "Previous row", run: () => moveFocus(-1) },
  { keys: ["ArrowLeft", "ArrowRight"], does: "Fold or unfold a run", run: (key) => fold(key === "ArrowLeft") },
  { keys: ["Escape"], does: "Leave the message box, or close the panel", run: () => go(route().page) },
  { keys: ["/"], does: "Write a message", run: () => all("textarea").at(-1)?.focus() },
  { keys: ["1", "2", "3", "4", "5"], does: "The pages, in order", run: (key) => go(PAGES[Number(key) - 1] ?? "runs") },
  { keys: ["f"], does: "Search runs", run: () => all("input[type=search]")[0]?.focus() },
  { keys: ["t"], does: "Light or dark", run: toggleTheme },
  { keys: ["?"], does: "This list", run: showShortcuts },
];

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.closest("dialog")) return;
  if (target.matches("input, textarea, select")) {
    if (event.key === "Escape") target.blur();
    return;
  }
  // Outside the list, arrows scroll.
  if (event.key.startsWith("Arrow") && !target.matches("a.row")) return;
  const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(event.key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run(event.key);
}

export function showShortcuts() {
  document.querySelector("dialog")?.showModal();
}

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

/** @param {1 | -1} step */
function moveFocus(step) {
  const rows = all("a.row");
  const focused = rows.findIndex((row) => row.matches(":focus"));
  const from = focused >= 0 ? focused : rows.findIndex((row) => row.matches("[aria-current=true]"));
  rows[from < 0 ? 0 : from + step]?.focus();
}

/** @param {boolean} folded */
function fold(folded) {
  all(`a.row:focus[aria-expanded=${folded}] .fold`)[0]?.click();
}
