// Building the page. Text only ever becomes text nodes, and the page's policy forbids any other way.

const HOLD_MS = 4000;

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/**
 * Makes an element, leaving out children that are empty or false.
 * @param {string} spec a tag and its classes, such as "span.tag.bad"
 * @param {...(Node|string|false|undefined)} children
 * @returns {any}
 */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.filter(Boolean));
  return element;
}

/**
 * Replaces an element's children unless they are the same, so that a refresh keeps what is selected.
 * @param {Element} parent
 * @param {...(Node|string|false|undefined)} children
 */
export function fill(parent, ...children) {
  const fresh = [...el("div", ...children).childNodes];
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

/**
 * Makes a list whose rows outlive a refresh, and hold still while someone is reaching for one.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => {element: Element, update: (item: T) => void}} makeRow
 * @returns {(items: T[], reorder?: boolean) => void} shows the items
 */
export function liveList(parent, keyOf, makeRow) {
  let rows = new Map(), touched = 0;
  parent.onpointermove = parent.onkeyup = () => { touched = Date.now(); };
  return (items, reorder = false) => {
    const next = new Map(items.map((item) => [keyOf(item), item]));
    const still = !reorder && Date.now() - touched < HOLD_MS, focused = document.activeElement;
    const keys = still ? [...rows.keys()] : [...next.keys()];
    if (!still) rows.forEach((row, key) => next.has(key) || row.element.remove());
    rows = new Map(keys.map((key) => [key, rows.get(key) ?? makeRow(next.get(key))]));
    keys.forEach((key, i) => {
      const { element, update } = rows.get(key);
      if (next.has(key)) update(next.get(key));
      if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
    });
    if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // moving a row drops its focus
  };
}

/** @type {(label: string, onclick: () => void) => HTMLElement} */
export const link = (label, onclick) => Object.assign(el("button.link", label), { type: "button", onclick });

/**
 * Lists names and their values, less those that are empty. An array has a line for each entry.
 * @param {Record<string, string|string[]|false|undefined>} values
 * @returns {HTMLElement}
 */
export function facts(values) {
  const pairs = Object.entries(values).filter(([, value]) => value?.length);
  return el("dl.facts", ...pairs.flatMap(([name, value]) => [el("dt", name), el("dd", [value].flat().join("\n"))]));
}

/** @type {(share: number, series: string) => HTMLElement} */
export function bar(share, series) {
  const filled = el(`span.${series}`);
  filled.style.width = `${100 * Math.min(share, 1)}%`;
  return el("span.bar", filled);
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(n: number) => string} */
export const exact = (n) => n.toLocaleString("en");

/** @type {(n: number) => string} */
export const brief = (n) => (n < 100 ? exact(Math.round(n * 10) / 10) : n < 1e5 ? exact(Math.round(n)) : compact.format(n));

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${exact(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Spells a moment as the time of day here. @type {(time: string|number) => string} */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/**
 * Spells seconds in their two largest units.
 * @param {number} seconds
 * @returns {string}
 */
export function span(seconds) {
  const s = Math.max(Math.round(seconds), 0);
  const parts = [[s / 86400, "d"], [(s / 3600) % 24, "h"], [(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n >= 1);
  return parts.slice(first, first + 2).filter(([n]) => n >= 1).map(([n, unit]) => Math.floor(n) + unit).join(" ") || "0s";
}
