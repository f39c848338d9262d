// The rows that are most like one row.
import { data } from "./content.js";
import { usualShare } from "./contrast.js";
import { nHeld, textOf, xs, ys } from "./rows.js";
import { termsOf } from "./words.js";

const SIMILAR_ROWS = 8;
/** Texts are compared only with this many of the rows that are nearest on the map. */
const CANDIDATES = 300;

/**
 * The places of the smallest values, smallest first.
 * @param {ArrayLike<number>} values
 * @param {number} count
 */
function smallest(values, count) {
  /** @type {number[]} */
  let best = [];
  let limit = Infinity;
  const trim = () => best.sort((a, b) => values[a] - values[b] || a - b).slice(0, count);
  for (let at = 0; at < values.length; at++) {
    if (values[at] < limit && best.push(at) > 4 * count) {
      best = trim();
      limit = values[best[count - 1]];
    }
  }
  return trim();
}

/**
 * Squared distances over the features, as the map weighs them. A gap counts as an average.
 * @param {number} row
 */
function byColumns(row) {
  const [sums, gaps] = [new Float64Array(nHeld), new Uint16Array(nHeld)];
  let known = 0;
  for (const column of data.columns.filter(({ weight }) => weight)) {
    const factor = column.weight ** 2;
    if (column.kind === "category" && column.codes[row] >= 0) {
      const { codes } = column;
      for (let at = 0; at < nHeld; at++) if (codes[at] !== codes[row]) sums[at] += 2 * factor;
    } else if (column.kind === "number" && !Number.isNaN(column.values[row])) {
      const { values } = column;
      for (let at = 0; at < nHeld; at++) {
        if (Number.isNaN(values[at])) gaps[at]++;
        else sums[at] += factor * (values[at] - values[row]) ** 2;
      }
      known++;
    }
  }
  return known ? sums.map((sum, at) => (sum * known) / (known - gaps[at])) : sums;
}

/**
 * Minus the cosine with a row's terms, of which the rare ones count most.
 * @param {number} row
 */
function byTerms(row) {
  const own = termsOf(textOf(row));
  return (/** @type {number} */ other) => {
    let [shared, norm] = [0, 1e-9];
    for (const term of termsOf(textOf(other))) {
      const weight = Math.log(usualShare(term)) ** 2;
      norm += weight;
      if (own.has(term)) shared += weight;
    }
    return -shared / Math.sqrt(norm);
  };
}

/** @param {number} row */
export function similarRows(row) {
  const hasFeatures = data.columns.some(({ weight }) => weight);
  const distances = hasFeatures
    ? byColumns(row)
    : xs.map((x, at) => (x - xs[row]) ** 2 + (ys[at] - ys[row]) ** 2);
  distances[row] = NaN;
  if (hasFeatures || !data.texts) return smallest(distances, SIMILAR_ROWS);
  const near = smallest(distances, CANDIDATES);
  return smallest(near.map(byTerms(row)), SIMILAR_ROWS).map((at) => near[at]);
}
