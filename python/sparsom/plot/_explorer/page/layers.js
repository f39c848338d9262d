// The ways to colour the map. Each is a way to filter its rows too.
import { GREY, mixed, pixelOf, shading, VIRIDIS, WHITE } from "./colors.js";
import { data } from "./content.js";
import {
  allRows,
  clusterOf,
  clusters,
  grid,
  nHeld,
  nUnits,
  oddnessColumn,
  rowsByUnit,
  spread,
} from "./rows.js";
import { onChange, state } from "./state.js";
import { folded } from "./words.js";

/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {() => import("./content.js").Column} column A value for each row.
 * @property {ArrayLike<number>} [ofUnits] If the values are those of the units.
 * @property {boolean} [hasGlyphs]
 */

const BLACK = pixelOf("#000000");
const [PALE, DARK] = [0.66, 0.18];

/** @type {import("./content.js").CategoryColumn} */
export const clusterColumn = {
  name: "Regions",
  kind: "category",
  levels: clusters.names.map((name, number) => `${number}: ${name}`),
  codes: new Int16Array(nHeld).map((_, row) => clusterOf(row)),
  weight: 0,
};

/**
 * @param {string} name
 * @param {ArrayLike<number>} ofUnits
 * @returns {Layer}
 */
function unitLayer(name, ofUnits) {
  const values = () => new Float32Array(nHeld).map((_, row) => ofUnits[data.units[row]] ?? NaN);
  return { name, ofUnits, column: () => ({ name, kind: "number", values: values(), weight: 0 }) };
}

/** @type {Layer[]} */
export const layers = [
  ...[clusterColumn, ...data.columns, oddnessColumn].map((column) => ({
    name: column.name,
    column: () => column,
  })),
  unitLayer("U-matrix", grid.uMatrix),
  unitLayer("Hits", grid.hits),
  ...(data.medians.length
    ? [{ name: "Unit profiles", column: () => clusterColumn, hasGlyphs: true }]
    : []),
];

/** What the chosen layer and the filters come to. */
export const look = {
  /** @type {import("./content.js").Column} */
  column: clusterColumn,
  isShown: new Uint8Array(nHeld),
  ofRows: new Uint32Array(nHeld),
  ofUnits: new Uint32Array(nUnits),
  /** The ends of a ramp; and each category's colour and rows. */
  range: [0, 1],
  ofLevels: new Uint32Array(0),
  counts: new Uint32Array(0),
};

function applyFilters() {
  look.isShown.fill(1);
  for (const [layer, { low, high, codes, has }] of Object.entries(state.filters)) {
    const column = layers[+layer].column();
    const [wanted, sought] = [new Set(codes), folded(has ?? "")];
    const passes = (/** @type {number} */ row) => {
      if (column.kind === "category") return wanted.has(column.codes[row]);
      if (column.kind === "text") return folded(column.texts.at(row)).includes(sought);
      const stored = column.values instanceof Float32Array ? Math.fround : Number;
      const value = column.values[row];
      return value >= stored(low ?? -Infinity) && value <= stored(high ?? Infinity);
    };
    for (let row = 0; row < nHeld; row++) {
      if (look.isShown[row] && !passes(row)) look.isShown[row] = 0;
    }
  }
}

/**
 * A few extreme values would leave one colour for all others.
 * @param {import("./content.js").Numbers} values
 */
function usualRange(values) {
  const some = Float64Array.from(spread(allRows, 20_000), (row) => values[row])
    .filter((value) => !Number.isNaN(value)).sort();
  const cut = Math.floor(some.length / 200);
  const skip = some[cut] < some[some.length - 1 - cut] ? cut : 0;
  return [some[skip] ?? 0, some[some.length - 1 - skip] ?? 1];
}

/** @param {import("./content.js").NumberColumn} column */
function colorNumbers({ values }) {
  const [low, high] = (look.range = usualRange(values));
  const [shade, { ofUnits }] = [shading(VIRIDIS), layers[state.layer]];
  const colorOf = (/** @type {number} */ value) => shade((value - low) / (high - low || 1));
  const [sums, counts] = [new Float64Array(nUnits), new Uint32Array(nUnits)];
  for (let row = 0; row < nHeld; row++) {
    look.ofRows[row] = ofUnits ? WHITE : colorOf(values[row]);
    if (!look.isShown[row] || Number.isNaN(values[row]) || data.units[row] < 0) continue;
    sums[data.units[row]] += values[row];
    counts[data.units[row]]++;
  }
  for (let unit = 0; unit < nUnits; unit++) {
    if (ofUnits) look.ofUnits[unit] = ofUnits[unit] ? colorOf(ofUnits[unit]) : WHITE;
    else {look.ofUnits[unit] = counts[unit]
        ? mixed(colorOf(sums[unit] / counts[unit]), WHITE, 0.5)
        : WHITE;}
  }
}

/**
 * Each unit's commonest category among the shown rows, or -1. Of equals, it is the first.
 * @param {import("./content.js").CategoryColumn} column
 */
function commonestOfUnits({ codes, levels }) {
  const [{ rows, starts }, { isShown }] = [rowsByUnit, look];
  // A count is valid only for the unit that it was last raised for, so none has to be cleared.
  const [counts, owners] = [new Uint32Array(levels.length), new Int32Array(levels.length)];
  return new Int32Array(nUnits).map((_, unit) => {
    let leader = -1, most = 0;
    for (let at = starts[unit]; at < starts[unit + 1]; at++) {
      const code = codes[rows[at]];
      if (code < 0 || !isShown[rows[at]]) continue;
      const count = (counts[code] = owners[code] === unit ? counts[code] + 1 : 1);
      owners[code] = unit;
      if (count > most || (count === most && code < leader)) leader = code;
      most = Math.max(most, count);
    }
    return leader;
  });
}

/** @param {import("./content.js").CategoryColumn} column */
function colorCategories(column) {
  const { codes, levels } = column;
  const counts = (look.counts = new Uint32Array(levels.length));
  for (const code of codes) if (code >= 0) counts[code]++;
  const colors = (look.ofLevels = new Uint32Array(levels.length).fill(GREY));
  const commonest = [...levels.keys()].sort((a, b) => counts[b] - counts[a]);
  if (column === clusterColumn) colors.set(data.colors.map(pixelOf));
  else {
    const colored = commonest.slice(0, data.palette.length);
    colored.forEach((code, at) => (colors[code] = pixelOf(data.palette[at])));
  }

  const dark = colors.map((color) => mixed(color, BLACK, DARK));
  for (let row = 0; row < nHeld; row++) look.ofRows[row] = dark[codes[row]] ?? GREY;
  const leaders = commonestOfUnits(column);
  const pale = colors.map((color) => mixed(color, WHITE, PALE));
  const faint = colors.map((
    color,
  ) => (column === clusterColumn ? mixed(color, WHITE, 0.88) : WHITE));
  for (let unit = 0; unit < nUnits; unit++) {
    look.ofUnits[unit] = pale[leaders[unit]] ?? faint[clusters.ofUnit[unit]] ?? WHITE;
  }
}

onChange(["filters"], applyFilters);
onChange(["layer", "filters"], () => {
  const column = (look.column = layers[state.layer].column());
  if (column.kind === "text") colorCategories(clusterColumn);
  else if (column.kind === "category") colorCategories(column);
  else colorNumbers(column);
});
