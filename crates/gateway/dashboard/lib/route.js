// The address's fragment says what is open, so that links, reloads and the back button work.

export const PAGES = /** @type {const} */ (["runs", "sessions", "usage", "schedules", "system"]);

/** @typedef {typeof PAGES[number]} PageName */

/** @returns {string} Without its query. */
export function fragment() {
  const [path = ""] = location.hash.split("?");
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** @returns {URLSearchParams} What is chosen on the page, such as its filters. */
export function query() {
  return new URLSearchParams(location.hash.split("?").slice(1).join("?"));
}

/** @param {Record<string, string>} changes An empty value removes its name from the query. */
export function choose(changes) {
  const chosen = Object.entries({ ...Object.fromEntries(query()), ...changes }).filter(([, value]) => value);
  const { page, item } = route();
  location.hash = link(page, item, new URLSearchParams(chosen));
}

/** @returns {{page: PageName, item: string}} The page, and the run or session that is open on it. */
export function route() {
  const [, name, ...item] = fragment().split("/");
  const page = PAGES.find((known) => known === name);
  return page ? { page, item: item.join("/") } : { page: "runs", item: "" };
}

/**
 * @param {PageName} page
 * @param {string} [item]
 * @param {URLSearchParams} [chosen] Unset: a link within the page keeps what is chosen there.
 * @returns {string}
 */
export function link(page, item, chosen = page === route().page ? query() : undefined) {
  return `#/${page}${item ? `/${encodeURIComponent(item)}` : ""}${chosen?.size ? `?${chosen}` : ""}`;
}

/**
 * @param {PageName} page
 * @param {string} [item]
 */
export function go(page, item) {
  location.hash = link(page, item);
}
