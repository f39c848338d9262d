// What sets some rows apart from the others.
import { data } from "./content.js";
import { percent } from "./dom.js";
import { allRows, briefly, spread, textOf } from "./rows.js";
import { termsOf } from "./words.js";

const [SAMPLED_ROWS, SAMPLED_TEXTS, BACKGROUND_TEXTS] = [20_000, 200, 1000];
/** A mean is unusual from this many standard deviations on, and a share from this far off. */
const [UNUSUAL_MEAN, UNUSUAL_SHARE] = [0.25, 0.15];
const MOST_TRAITS = 8;

/** @typedef {{ name: string, detail: string, strength: number }} Trait */

/**
 * @param {import("./content.js").Numbers} values
 * @param {Int32Array} rows
 */
export function momentsOf(values, rows) {
  let [count, mean, scatter] = [0, 0, 0];
  for (const row of rows) {
    if (Number.isNaN(values[row])) continue;
    const gap = values[row] - mean;
    mean += gap / ++count;
    scatter += gap * (values[row] - mean);
  }
  return { mean: count ? mean : NaN, deviation: Math.sqrt(scatter / count) };
}

/**
 * @param {import("./content.js").CategoryColumn} column
 * @param {Int32Array} rows
 */
function sharesOf({ codes, levels }, rows) {
  const shares = new Float64Array(levels.length);
  for (const row of rows) if (codes[row] >= 0) shares[codes[row]] += 1 / rows.length;
  return shares;
}

/**
 * The columns in which these rows differ most from all rows.
 * @param {Int32Array} rows
 * @returns {Trait[]}
 */
export function unusualColumns(rows) {
  const [own, all] = [spread(rows, SAMPLED_ROWS), spread(allRows, SAMPLED_ROWS)];
  const traits = data.columns.flatMap((column) => {
    if (column.kind === "text") return [];
    if (column.kind === "category") {
      const [here, usual] = [sharesOf(column, own), sharesOf(column, all)];
      return column.levels.map((level, code) => ({
        name: `${column.name}: ${level}`,
        detail: `${percent(here[code])}, of all ${percent(usual[code])}`,
        strength: 2 * (here[code] - usual[code]),
      })).filter(({ strength }) => strength >= 2 * UNUSUAL_SHARE);
    }
    const [here, usual] = [momentsOf(column.values, own), momentsOf(column.values, all)];
    const gap = (here.mean - usual.mean) / usual.deviation;
    const detail = `${briefly(column, here.mean)}, of all ${briefly(column, usual.mean)}`;
    const name = `${column.name} ${gap > 0 ? "↑" : "↓"}`;
    return Math.abs(gap) >= UNUSUAL_MEAN ? [{ name, detail, strength: Math.abs(gap) }] : [];
  });
  return traits.sort((a, b) => b.strength - a.strength).slice(0, MOST_TRAITS);
}

/**
 * The share of these rows that has each term.
 * @param {Int32Array} rows
 */
function termShares(rows) {
  /** @type {Map<string, number>} */
  const shares = new Map();
  for (const row of rows) {
    for (const term of termsOf(textOf(row))) {
      shares.set(term, (shares.get(term) ?? 0) + 1 / rows.length);
    }
  }
  return shares;
}

/** @type {Map<string, number> | null} */
let background = null;

/**
 * A term that the sample lacks counts as if half a text had it.
 * @param {string} term
 */
export function usualShare(term) {
  background ??= termShares(spread(allRows, BACKGROUND_TEXTS));
  return background.get(term) ?? 0.5 / Math.min(BACKGROUND_TEXTS, allRows.length);
}

/**
 * The terms that are common in these rows and rare elsewhere.
 * @param {Int32Array} rows
 */
export function unusualTerms(rows) {
  if (!data.texts) return [];
  const sample = spread(rows, SAMPLED_TEXTS);
  return [...termShares(sample)]
    .filter(([term, share]) =>
      share > 1.5 * usualShare(term) && share * sample.length > Math.min(1.5, sample.length / 2)
    )
    .map(([term, share]) => ({
      term,
      strength: (share - usualShare(term)) * Math.log(share / usualShare(term)),
    }))
    .sort((a, b) => b.strength - a.strength).slice(0, MOST_TRAITS).map(({ term }) => term);
}
