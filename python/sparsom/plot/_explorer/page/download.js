// Rows as a CSV file, in which text stays text.
import { data } from "./content.js";
import { element } from "./dom.js";
import { cellOf, clusterOf, clusters, numberOf, oddnessColumn, textOf, xs, ys } from "./rows.js";

// Also after a semicolon or a tab, where a spreadsheet in another locale starts a new cell.
const FORMULA = /(^|[;\t\r\n])(?=[\s"]*[=+\-@])(?![-+]\d+\.?\d*$)/g;

/** @param {string} text */
function textCell(text) {
  const guarded = text.replace(FORMULA, "$1'");
  return /[",\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

/** @returns {[string, (row: number) => string][]} */
function csvColumns() {
  const coordinate = (/** @type {number} */ value) => (Number.isNaN(value) ? "" : value.toFixed(3));
  /** @type {[string, (row: number) => string][]} */
  const columns = [
    ["row", (row) => textCell(data.names?.at(row) ?? String(numberOf(row)))],
    ["cluster", (row) => (clusterOf(row) < 0 ? "" : String(clusterOf(row)))],
    ["cluster_name", (row) => textCell(clusters.names[clusterOf(row)] ?? "")],
    ["x", (row) => coordinate(xs[row])],
    ["y", (row) => coordinate(ys[row])],
    ["outlier_score", (row) => cellOf(oddnessColumn, row)],
  ];
  const add = (/** @type {string} */ name, /** @type {(row: number) => string} */ cell) => {
    const isTaken = columns.some(([other]) => other === name);
    columns.push([isTaken ? `${name} (2)` : name, cell]);
  };
  for (const column of data.columns) {
    const spell = column.kind === "number" ? String : textCell;
    add(column.name, (row) => spell(cellOf(column, row)));
  }
  if (data.texts) add(data.texts.areTerms ? "terms" : "text", (row) => textCell(textOf(row)));
  return columns;
}

/** @param {Int32Array} rows */
export function download(rows) {
  const columns = csvColumns();
  const lines = [columns.map(([name]) => textCell(name)).join(",") + "\n"];
  for (const row of rows) lines.push(columns.map(([, cell]) => cell(row)).join(",") + "\n");
  const link = element("a", "");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv;charset=utf-8" }));
  link.download = "selection.csv";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
