// Places what Python computed. Attributes name paths into the data; "." is the item, "!" negates.
//   data-text="path"             its text, which is never read as HTML
//   data-if="path"               hidden unless the value is truthy
//   data-bind="name:path ..."    attributes, or CSS variables if the name starts with --
//   data-each="path"             a copy of its <template> for each item; one with a `key` keeps its own

/** @param {any} data @param {string} path */
function lookUp(data, path) {
  if (path.startsWith("!")) return !lookUp(data, path.slice(1));
  return path === "." ? data : path.split(".").reduce((value, key) => value?.[key], data);
}

/** @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {HTMLElement} element @param {any} data */
export function fill(element, data) {
  const { text, bind, each, if: condition } = element.dataset;
  if (condition) element.toggleAttribute("hidden", !lookUp(data, condition));
  if (text) setText(element, String(lookUp(data, text) ?? ""));
  for (const pair of bind?.split(" ") ?? []) {
    const [name, path] = pair.split(":");
    const value = lookUp(data, path);
    if (name.startsWith("--")) element.style.setProperty(name, value ?? "");
    else if (value == null || value === false || value === "") element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  if (each) return repeat(element, lookUp(data, each) ?? []);
  if (element.matches("details:has(table)")) {
    // The table may be large, so it is filled only while it is open, always from the latest data.
    element.ontoggle = () => fill(element, data);
    if (!element.open) return;
  }
  for (const child of element.children) if (!child.matches("dialog")) fill(child, data);
}

const keys = new WeakMap();

/** Copies are reused, so that the focus and any marks stay with their item in a new picture.
 * @param {HTMLElement} element @param {any[]} items */
function repeat(element, items) {
  const children = [...element.children];
  const template = children.find((child) => child.matches("template"));
  const copies = new Map(children.filter((c) => keys.has(c)).map((c) => [keys.get(c), c]));
  const wanted = new Map(items.map((item, index) => [item?.key ?? index, item]));
  for (const [key, copy] of copies) if (!wanted.has(key)) copy.remove();
  let previous = template;
  for (const [key, item] of wanted) {
    const copy = copies.get(key) ?? document.importNode(template.content.firstElementChild, true);
    keys.set(copy, key);
    if (previous.nextElementSibling !== copy) previous.after(copy);
    fill(copy, item);
    previous = copy;
  }
}

/** @param {Element | null | undefined} element */
export const isInSight = (element) =>
  element?.getClientRects().length > 0 && getComputedStyle(element).visibility === "visible";

/** Handles an event for whichever element inside `root` matches.
 * @param {Element} root @param {string} type @param {string} selector
 * @param {(target: any, event: any) => void} handle */
export function on(root, type, selector, handle) {
  root.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}
