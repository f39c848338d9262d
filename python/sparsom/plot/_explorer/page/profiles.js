// Heat maps of the regions: their medians, and their rows by sample.
import { BLUES, cssOf, DIVERGING, shading } from "./colors.js";
import { data } from "./content.js";
import { momentsOf } from "./contrast.js";
import { button, byId, element, rounded, swatch } from "./dom.js";
import { allRows, clusterOf, clusters, nHeld, spread } from "./rows.js";
import { select } from "./state.js";

const MOST_SAMPLES = 60;
const dialog = /** @type {HTMLDialogElement} */ (byId("profiles"));
const countable = data.columns.filter((column) => column.kind === "category")
  .filter(({ levels }) => levels.length <= MOST_SAMPLES);

/**
 * @param {string[]} headings
 * @param {(region: number, at: number) => { text: string, color: number }} cellAt
 */
function heatMap(headings, cellAt) {
  const head = element(
    "tr",
    "",
    ...["Region", "Rows", ...headings].map((name) => element("th", "", name)),
  );
  const lines = clusters.names.map((name, region) => {
    const open = () => {
      dialog.close();
      select({ kind: "region", level: 0, region });
    };
    const cells = headings.map((_, at) => {
      const { text, color } = cellAt(region, at);
      const [cell, isDark] = [element("td", "", text), (color >> 8 & 255) < 130];
      Object.assign(cell.style, { background: cssOf(color), color: isDark ? "#fff" : "" });
      return cell;
    });
    const title = element(
      "th",
      "",
      swatch(data.colors[region]),
      " ",
      button("link", open, `${region}: ${name}`),
    );
    return element(
      "tr",
      "",
      title,
      element("td", "", clusters.sizes[region].toLocaleString("en")),
      ...cells,
    );
  });
  return element("table", "", element("thead", "", head), element("tbody", "", ...lines));
}

function medianTable() {
  const columns = data.columns.slice(0, data.medians.length).flatMap((
    column,
  ) => (column.kind === "number" ? [column] : []));
  const [shade, sample] = [shading(DIVERGING), spread(allRows, 50_000)];
  const usual = columns.map(({ values }) => momentsOf(values, sample));
  return heatMap(columns.map(({ name }) => name), (region, at) => {
    const median = data.medians[at][region] ?? NaN;
    return {
      text: rounded(median),
      color: shade(0.5 + (median - usual[at].mean) / (4 * usual[at].deviation || 1)),
    };
  });
}

/** @param {import("./content.js").CategoryColumn} column */
function countTable({ levels, codes }) {
  const [counts, totals] = [clusters.names.map(() => levels.map(() => 0)), levels.map(() => 0)];
  for (let row = 0; row < nHeld; row++) {
    if (codes[row] < 0 || clusterOf(row) < 0) continue;
    counts[clusterOf(row)][codes[row]]++;
    totals[codes[row]]++;
  }
  const shade = shading(BLUES);
  return heatMap(levels, (region, code) => ({
    text: counts[region][code].toLocaleString("en"),
    color: shade(counts[region][code] / totals[code]),
  }));
}

function countsByColumn() {
  const [choice, holder] = [element("select", ""), element("div", "counts")];
  choice.append(...countable.map(({ name }) => new Option(name)));
  choice.selectedIndex = Math.max(countable.findIndex(({ name }) => name === "sample"), 0);
  const showTable = () => holder.replaceChildren(countTable(countable[choice.selectedIndex]));
  choice.onchange = showTable;
  showTable();
  const sampled = nHeld < data.nRows ? " Only the page's sample of the rows is counted." : "";
  const note = element("p", "quiet", `The colour is the share of each column.${sampled}`);
  return [element("h2", "", element("label", "", "Rows by ", choice)), note, holder];
}

export const hasProfiles = data.medians.length > 0 || countable.length > 0;

export function showProfiles() {
  const note = element("p", "quiet", "Red is above the mean of all rows, and blue below it.");
  dialog.replaceChildren(
    element("div", "pair", element("span", ""), button("", () => dialog.close(), "Close")),
    ...(data.medians.length ? [element("h2", "", "Medians"), note, medianTable()] : []),
    ...(countable.length ? countsByColumn() : []),
  );
  dialog.showModal();
}
