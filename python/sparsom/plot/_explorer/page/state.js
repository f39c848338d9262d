// What the reader has chosen. It is kept in the URL's fragment, so a link brings the view back.

/**
 * @typedef {{ kind: "region", level: number, region: number }
 *   | { kind: "unit", unit: number }
 *   | { kind: "lasso", points: number[] }
 *   | { kind: "all" }} Selection
 */
/** @typedef {{ low?: number, high?: number, codes?: number[], has?: string }} Filter */
/**
 * @typedef {object} State
 * @property {{ x: number, y: number, zoom: number }} view From the middle of the map.
 * @property {number} layer
 * @property {string} query While there is one, it selects the rows.
 * @property {Selection | null} selection
 * @property {number | null} row The one that is open.
 * @property {Record<number, Filter>} filters By layer.
 * @property {boolean} names
 */

/** @type {State} */
const START = {
  view: { x: 0, y: 0, zoom: 1 },
  layer: 0,
  query: "",
  selection: null,
  row: null,
  filters: {},
  names: true,
};
const KEYS = /** @type {(keyof State)[]} */ (Object.keys(START));
const SAVE_DELAY_MS = 120;

export const state = { ...START };

/** @type {{ keys: (keyof State)[], listener: () => void }[]} */
const listeners = [];
let saving = 0;

/**
 * Listeners are called in the order in which they were added.
 * @param {(keyof State)[]} keys
 * @param {() => void} listener
 */
export function onChange(keys, listener) {
  listeners.push({ keys, listener });
}

/** @param {Partial<State>} changes */
export function update(changes) {
  Object.assign(state, changes);
  for (const { keys, listener } of listeners) if (keys.some((key) => key in changes)) listener();
  clearTimeout(saving);
  saving = setTimeout(saveFragment, SAVE_DELAY_MS);
}

/** @param {Selection | null} selection */
export const select = (selection) => update({ selection, query: "", row: null });

function saveFragment() {
  const brief = (/** @type {string} */ key, /** @type {unknown} */ value) =>
    typeof value === "number" && !["low", "high"].includes(key) ? +value.toFixed(3) : value;
  const chosen = KEYS.map((key) => [key, JSON.stringify(state[key], brief)])
    .filter(([, text], at) => text !== JSON.stringify(START[KEYS[at]]));
  // A notebook's frame has no address of its own.
  if (location.protocol !== "about:") {
    history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  }
}

/** Someone may have edited the fragment, or taken it from another page. */
export function restoreFragment() {
  const found = [...new URLSearchParams(location.hash.slice(1))].filter(([key]) =>
    Object.hasOwn(START, key)
  );
  try {
    update({
      ...START,
      ...Object.fromEntries(found.map(([key, text]) => [key, JSON.parse(text)])),
    });
  } catch {
    update(START);
  }
  clearTimeout(saving); // the address stays as it was given
}
