// The rows that a search, a region, a unit or a lasso selects, among those that the filters leave.
import { data } from "./content.js";
import { look } from "./layers.js";
import { nHeld, rowsWhere, xs, ys } from "./rows.js";
import { search } from "./search.js";
import { onChange, state } from "./state.js";

export const chosen = {
  /** @type {Int32Array | null} Null if nothing is selected. */
  rows: null,
  isLit: new Uint8Array(nHeld),
  byPrefix: false,
};

/**
 * By counting how often a ray to the right crosses the outline.
 * @param {number[]} points The x and y of each corner in turn.
 */
function insideOf(points) {
  const along = (/** @type {number} */ axis) => points.filter((_, at) => at % 2 === axis);
  const [left, right] = [Math.min(...along(0)), Math.max(...along(0))];
  const [top, bottom] = [Math.min(...along(1)), Math.max(...along(1))];
  return (/** @type {number} */ row) => {
    const [x, y] = [xs[row], ys[row]];
    if (!(x >= left && x <= right && y >= top && y <= bottom)) return false;
    let isInside = false;
    for (let at = 0, last = points.length - 2; at < points.length; last = at, at += 2) {
      if (points[at + 1] > y === points[last + 1] > y) continue;
      const share = (y - points[at + 1]) / (points[last + 1] - points[at + 1]);
      if (x < points[at] + share * (points[last] - points[at])) isInside = !isInside;
    }
    return isInside;
  };
}

/** @param {import("./state.js").Selection} selection */
function rowsOf(selection) {
  if (selection.kind === "lasso") return rowsWhere(insideOf(selection.points));
  if (selection.kind === "unit") return rowsWhere((row) => data.units[row] === selection.unit);
  if (selection.kind === "all") return rowsWhere(() => true);
  const { ofUnit } = data.levels[selection.level];
  return rowsWhere((row) => ofUnit[data.units[row]] === selection.region);
}

onChange(["query", "selection", "filters"], () => {
  const found = state.query.trim() ? search(state.query) : null;
  const isFiltered = Object.keys(state.filters).length > 0;
  const selection = state.selection ?? (isFiltered ? { kind: "all" } : null);
  const rows = found?.rows ?? (selection && rowsOf(selection));
  chosen.rows = rows && isFiltered ? rows.filter((row) => look.isShown[row]) : rows;
  chosen.byPrefix = found?.byPrefix ?? false;
  chosen.isLit.fill(0);
  for (const row of chosen.rows ?? []) chosen.isLit[row] = 1;
});
