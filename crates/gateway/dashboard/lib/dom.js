// Views describe the page with `h`, and `patch` changes only what differs, so focus, selection and scrolling hold.
// A string always becomes a text node: there is no way here to turn one into markup.

/** @typedef {{key?: string | number, style?: Record<string, string>, [name: string]: unknown}} Props */
/** @typedef {{tag: string, props: Props, children: Child[]}} View */
/** @typedef {View | string | false | undefined | Children} Child */
/** @typedef {Child[]} Children */

const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<Node, {identity: string, props: Props}>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `a.row.selected`.
 * @param {Props} [props] Attributes, `on…` handlers, `style`, and a `key` that identifies an item of a list.
 * @param {...Child} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  return { tag, props: { class: classes.join(" ") || undefined, ...props }, children };
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  const wanted = identify(children, "", new Map());
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const identity = drawn.get(node)?.identity;
    if (identity && wanted.has(identity)) kept.set(identity, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [identity, view] of wanted) {
    const node = kept.get(identity) ?? create(view);
    update(node, identity, view);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Names each child by its key, or else by its place, which absent siblings do not shift.
 * @param {Child[]} children
 * @param {string} path
 * @param {Map<string, View | string>} found
 * @returns {Map<string, View | string>}
 */
function identify(children, path, found) {
  children.forEach((child, index) => {
    if (!child) return;
    if (Array.isArray(child)) identify(child, `${path}${index}/`, found);
    else if (typeof child === "string") found.set(`${path}${index}`, child);
    else found.set(`${path}${child.tag}:${child.props.key ?? index}`, child);
  });
  return found;
}

/**
 * @param {View | string} view
 * @returns {ChildNode}
 */
function create(view) {
  if (typeof view === "string") return document.createTextNode("");
  if (SVG_TAGS.has(view.tag)) return document.createElementNS("http://www.w3.org/2000/svg", view.tag);
  return document.createElement(view.tag);
}

/**
 * @param {ChildNode} node
 * @param {string} identity
 * @param {View | string} view
 */
function update(node, identity, view) {
  const before = drawn.get(node)?.props ?? {};
  if (typeof view === "string") {
    if (before.text !== view) node.nodeValue = view;
    drawn.set(node, { identity, props: { text: view } });
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  for (const name of Object.keys({ ...before, ...view.props })) {
    if (name !== "key" && before[name] !== view.props[name]) setProp(element, name, view.props[name]);
  }
  drawn.set(node, { identity, props: view.props });
  patch(element, view.children);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {unknown} value
 */
function setProp(element, name, value) {
  // The content security policy forbids the style attribute, but not the style object.
  if (name === "style") Object.assign(element.style, value);
  else if (name.startsWith("on")) Reflect.set(element, name, value);
  // Once a person has touched a field, only its property changes what it shows.
  else if (name === "value" && element instanceof HTMLInputElement) element.value = String(value ?? "");
  else if (name === "selected" && element instanceof HTMLOptionElement) element.selected = !!value;
  else if (value === undefined || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, String(value));
}
