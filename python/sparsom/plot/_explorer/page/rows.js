// Where units and rows are, and what each row holds.
import { data } from "./content.js";
import { rounded, shortened } from "./dom.js";

export const { grid } = data;
export const nUnits = grid.rows * grid.cols;
export const nHeld = data.units.length;
export const ROW_HEIGHT = grid.isHex ? Math.sqrt(0.75) : 1;
export const [clusters] = data.levels;

/** @param {number} unit */
export const unitY = (unit) => Math.floor(unit / grid.cols) * ROW_HEIGHT;
/** @param {number} unit */
export const unitX = (unit) =>
  unit % grid.cols + (grid.isHex ? (Math.floor(unit / grid.cols) % 2) / 2 : 0);

/**
 * The unit whose cell holds this point, or -1.
 * @param {number} x
 * @param {number} y
 */
export function unitAt(x, y) {
  let [best, least] = [-1, Infinity];
  for (const row of [Math.floor(y / ROW_HEIGHT), Math.ceil(y / ROW_HEIGHT)]) {
    const shift = grid.isHex && row % 2 ? 0.5 : 0;
    const col = Math.round(x - shift);
    const apart = Math.hypot(x - col - shift, y - row * ROW_HEIGHT);
    const exists = row >= 0 && row < grid.rows && col >= 0 && col < grid.cols;
    if (apart < least) [best, least] = [exists ? row * grid.cols + col : -1, apart];
  }
  return best;
}

/** Each row's position. That of a blank row is NaN. */
export const xs = new Float32Array(nHeld).fill(NaN);
export const ys = new Float32Array(nHeld).fill(NaN);
for (let row = 0; row < nHeld; row++) {
  if (data.units[row] < 0) continue;
  xs[row] = unitX(data.units[row]) + data.offsets[2 * row] / data.steps;
  ys[row] = unitY(data.units[row]) + data.offsets[2 * row + 1] / data.steps;
}

/** The rows of a unit are those from `starts[unit]` up to `starts[unit + 1]`. */
export const rowsByUnit = (() => {
  const [{ units }, starts] = [data, new Int32Array(nUnits + 1)];
  for (let row = 0; row < nHeld; row++) if (units[row] >= 0) starts[units[row] + 1]++;
  for (let unit = 0; unit < nUnits; unit++) starts[unit + 1] += starts[unit];
  const [rows, next] = [new Int32Array(starts[nUnits]), starts.slice()];
  for (let row = 0; row < nHeld; row++) if (units[row] >= 0) rows[next[units[row]]++] = row;
  return { rows, starts };
})();

/** @param {number} row */
export const clusterOf = (row) => (data.units[row] < 0 ? -1 : clusters.ofUnit[data.units[row]]);
/** @param {number} row */
export const numberOf = (row) => (data.numbers?.[row] ?? row) + data.firstNumber;
/** @param {number} row */
export const nameOf = (row) => data.names?.at(row) || `row ${numberOf(row)}`;
/** @param {number} row */
export const textOf = (row) => data.texts?.values.at(row) ?? "";

/** Whether the names are titles, and not paths, codes or numbers. */
export const namesAreTitles = (() => {
  const some = data.names?.blocks[0].split("\0", 50) ?? [];
  const titles = some.filter((name) =>
    /\S \S|[^\x20-\u2e7f]/.test(name) && !/^line \d|\//.test(name)
  );
  return 2 * titles.length > some.length;
})();

/**
 * What stands beside a dot: a document's first line, unless it has a title.
 * @param {number} row
 */
export function titleOf(row) {
  const hasText = data.texts && !data.texts.areTerms && !namesAreTitles;
  const firstLine = hasText ? textOf(row).trimStart().split("\n", 1)[0] : "";
  return shortened(firstLine || nameOf(row), 48);
}

/**
 * @param {import("./content.js").NumberColumn} column
 * @param {number} value
 */
export function briefly(column, value) {
  if (column.kind === "number" || Number.isNaN(value)) return rounded(value);
  return new Date(value).toISOString().replace(/(T00:00:00)?(\.000)?Z$/, "");
}

/**
 * A cell with all of its digits.
 * @param {import("./content.js").Column} column
 * @param {number} row
 */
export function cellOf(column, row) {
  if (column.kind === "text") return column.texts.at(row);
  if (column.kind === "category") return column.levels[column.codes[row]] ?? "";
  const value = column.values[row];
  if (column.kind === "date" || Number.isNaN(value)) return briefly(column, value);
  const isShort = Number.isInteger(value) || +value.toPrecision(10) === value;
  if (isShort || !(column.values instanceof Float32Array)) return String(value);
  // The fewest digits that give the same float32.
  const candidates = [6, 7, 8, 9].map((digits) => +value.toPrecision(digits));
  return String(candidates.find((short) => Math.fround(short) === value));
}

/** @type {import("./content.js").NumberColumn} */
export const oddnessColumn = {
  name: "Outlier score",
  kind: "number",
  values: data.oddness,
  weight: 0,
};

/**
 * The rows that pass a test, in their order.
 * @param {(row: number) => unknown} passes
 */
export function rowsWhere(passes) {
  const found = new Int32Array(nHeld);
  let count = 0;
  for (let row = 0; row < nHeld; row++) if (passes(row)) found[count++] = row;
  return found.slice(0, count);
}

/**
 * At most `most` evenly spread items.
 * @param {Int32Array} rows
 * @param {number} most
 */
export function spread(rows, most) {
  if (rows.length <= most) return rows;
  return Int32Array.from({ length: most }, (_, at) => rows[Math.floor((at * rows.length) / most)]);
}

export const allRows = rowsWhere(() => true);
