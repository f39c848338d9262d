// Shows the open row and the selection beside the map.
import { data } from "./content.js";
import { unusualColumns, unusualTerms } from "./contrast.js";
import { button, byId, counted, element, pair, rounded } from "./dom.js";
import { download } from "./download.js";
import { look } from "./layers.js";
import { rowList, withMarks } from "./row_list.js";
import { cellOf, clusterOf, clusters, grid, nameOf, nHeld, oddnessColumn, textOf } from "./rows.js";
import { chosen } from "./selection.js";
import { similarRows } from "./similar.js";
import { onChange, select, state, update } from "./state.js";

/**
 * @param {string} title
 * @param {() => void} close
 */
function heading(title, close) {
  const closer = Object.assign(button("", close, "×"), { ariaLabel: "Close" });
  return element("div", "pair", element("h2", "", title), closer);
}

/** @param {import("./contrast.js").Trait[]} traits */
const traitLines = (traits) => traits.map(({ name, detail }) => pair(name, detail));

/** @param {number} row */
function placeOf(row) {
  const [unit, region] = [data.units[row], clusterOf(row)];
  if (unit < 0) return [element("p", "quiet", "This row is blank, so it has no place on the map.")];
  const odder = data.oddness.reduce((count, other) => count + +(other > data.oddness[row]), 0);
  return [
    pair(
      "Region",
      button(
        "link",
        () => select({ kind: "region", level: 0, region }),
        `${region}: ${clusters.names[region]}`,
      ),
    ),
    pair(
      "Unit",
      button("link", () => select({ kind: "unit", unit }), counted(grid.hits[unit], "row")),
    ),
    pair(
      oddnessColumn.name,
      `${rounded(data.oddness[row])}, rank ${(odder + 1).toLocaleString("en")}`,
    ),
  ];
}

function showRow() {
  const { row } = state;
  if (row === null) return byId("row").replaceChildren();
  const [text, cutAt] = [textOf(row), data.texts?.cutAt ?? Infinity];
  const unusual = unusualColumns(Int32Array.of(row)).filter(({ name }) => /[↑↓]$/.test(name));
  byId("row").replaceChildren(
    heading(nameOf(row), () => update({ row: null })),
    ...(data.texts
      ? [Object.assign(element("div", "text", withMarks(text)), { tabIndex: 0 })]
      : []),
    text.length > cutAt
      ? element("p", "quiet", `The page holds only its first ${counted(cutAt, "character")}.`)
      : "",
    ...data.columns.map((column) => pair(column.name, cellOf(column, row))),
    ...placeOf(row),
    ...(unusual.length
      ? [element("h3", "", "Unusual in it"), ...traitLines(unusual.slice(0, 4))]
      : []),
    element("h3", "", "Most like it"),
    rowList(similarRows(row)),
  );
  byId("row").scrollIntoView({ block: "start" });
}

function selectionTitle() {
  const { selection, query } = state;
  if (query.trim()) return query;
  if (selection?.kind === "lasso") return "Lasso";
  if (selection?.kind === "unit") {
    return `Unit ${selection.unit}: row ${Math.floor(selection.unit / grid.cols)}, column ${
      selection.unit % grid.cols
    }`;
  }
  if (selection?.kind !== "region") return look.isShown.includes(0) ? "Filtered rows" : "All rows";
  const name = data.levels[selection.level].names[selection.region];
  return selection.level ? name || "Part of a region" : `Region ${selection.region}: ${name}`;
}

/** @param {Int32Array} rows */
function whatSetsApart(rows) {
  const { selection } = state;
  const isRegion = selection?.kind === "region" && !state.query && !look.isShown.includes(0);
  const words = isRegion && data.texts
    ? data.levels[selection.level].traits[selection.region]
    : unusualTerms(rows);
  const lines = [
    ...(words.length ? [element("p", "traits", words.join(", "))] : []),
    ...traitLines(unusualColumns(rows)),
  ];
  return lines.length ? [element("h3", "", "What sets them apart"), ...lines] : [];
}

/**
 * Under a layer of numbers the largest come first, so the oddest rows lead the outlier score's.
 * @param {Int32Array} rows
 */
function inListOrder(rows) {
  const { column } = look;
  if (column.kind !== "number" || state.query) return rows;
  const key = (
    /** @type {number} */ row,
  ) => (Number.isNaN(column.values[row]) ? -Infinity : column.values[row]);
  return rows.toSorted((a, b) => key(b) - key(a) || a - b);
}

function showSelection() {
  const { rows, byPrefix } = chosen;
  if (!rows) return byId("selection").replaceChildren();
  const notes = [
    byPrefix ? "No whole word matches, so these have words that start so." : "",
    nHeld < data.nRows
      ? `The page holds a sample of ${counted(nHeld, "row")} of ${data.nRows.toLocaleString("en")}.`
      : "",
    state.query && data.texts?.cutAt
      ? `Only the first ${counted(data.texts.cutAt, "character")} of each text are searched.`
      : "",
    state.query && !data.texts
      ? "The page has no texts, so only names and categories are searched."
      : "",
  ];
  const [apart, save] = [element("div", "apart"), button("", () => download(rows), "Download CSV")];
  const close = () => (state.selection || state.query ? select(null) : update({ filters: {} }));
  byId("selection").replaceChildren(
    heading(selectionTitle(), close),
    element(
      "p",
      "pair",
      element("b", "count", counted(rows.length, "row")),
      rows.length ? save : "",
    ),
    ...notes.filter(Boolean).map((note) => element("p", "quiet", note)),
    apart,
    rowList(inListOrder(rows)),
  );
  // The list need not wait for this.
  requestAnimationFrame(() =>
    setTimeout(() => apart.isConnected && rows.length && apart.append(...whatSetsApart(rows)))
  );
}

export function listenForPanel() {
  onChange(["row"], showRow);
  onChange(["query", "selection", "filters", "layer"], showSelection);
}
