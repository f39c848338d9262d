// Users' text reaches the page only as text nodes, never as markup.

/** @typedef {Node | string} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/**
 * @param {string} className
 * @param {() => void} onclick
 * @param {Child[]} children
 */
export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { onclick });
}

/**
 * @param {Child} left
 * @param {Child} right
 */
export function pair(left, right) {
  return element("div", "pair", element("span", "", left), element("span", "quiet", right));
}

/** @param {string} color */
export function swatch(color) {
  const node = element("span", "swatch");
  node.style.background = color;
  return node;
}

/** @param {number} value */
export function rounded(value) {
  const isLarge = Math.abs(value) >= 1000;
  return Number.isNaN(value) ? "" : String(isLarge ? Math.round(value) : +value.toPrecision(4));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * @param {string} text
 * @param {number} length
 */
export function shortened(text, length) {
  const start = text.slice(0, 3 * length).replace(/\s+/g, " ").trim();
  return start.length > length ? `${start.slice(0, length)}…` : start;
}
