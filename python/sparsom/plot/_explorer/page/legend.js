// The key to the colours, which is also where a column's filter is set.
import { cssOf, VIRIDIS } from "./colors.js";
import { data } from "./content.js";
import { button, byId, element, pair, swatch } from "./dom.js";
import { wedges } from "./glyphs.js";
import { clusterColumn, layers, look } from "./layers.js";
import { briefly, clusters } from "./rows.js";
import { onChange, select, state, update } from "./state.js";

/**
 * @param {number} layer
 * @param {import("./state.js").Filter | null} filter
 */
function setFilter(layer, filter) {
  const filters = { ...state.filters };
  if (filter) filters[layer] = filter;
  else delete filters[layer];
  update({ filters });
}

/** @param {import("./content.js").CategoryColumn} column */
function categoryKeys(column) {
  const isRegions = column === clusterColumn;
  const sizes = isRegions ? clusters.sizes : look.counts;
  const order = [...column.levels.keys()].sort((a, b) => (isRegions ? a - b : sizes[b] - sizes[a]));
  const keys = order.map((code) => {
    const toggle = () => {
      const before = state.filters[state.layer]?.codes ?? [];
      const codes = before.includes(code)
        ? before.filter((other) => other !== code)
        : [...before, code];
      setFilter(state.layer, codes.length ? { codes } : null);
    };
    const key = button(
      "key",
      isRegions ? () => select({ kind: "region", level: 0, region: code }) : toggle,
      swatch(cssOf(look.ofLevels[code])),
      element("span", "", column.levels[code]),
      element("span", "quiet", sizes[code].toLocaleString("en")),
    );
    if (!isRegions) key.dataset.code = String(code);
    return key;
  });
  const hint = isRegions ? "Click one to list its rows." : "Click values to keep only their rows.";
  return [element("p", "quiet", hint), element("div", "keys", ...keys)];
}

/** @param {import("./content.js").NumberColumn} column */
function numberKeys(column) {
  const [bar, isDate] = [element("div", "bar"), column.kind === "date"];
  bar.style.background = `linear-gradient(to right, ${VIRIDIS})`;
  const fields = /** @type {const} */ (["low", "high"]).map((end) => {
    const [field, name] = [element("input", ""), end === "low" ? "at least" : "at most"];
    Object.assign(field, {
      type: isDate ? "date" : "number",
      step: "any",
      placeholder: name,
      ariaLabel: name,
    });
    field.valueAsNumber = state.filters[state.layer]?.[end] ?? NaN;
    field.onchange = () => {
      const [low, high] = fields.map((
        { valueAsNumber: value },
      ) => (Number.isNaN(value) ? undefined : value));
      const wholeDay = isDate && high !== undefined ? high + 86_399_999 : high;
      setFilter(
        state.layer,
        low === undefined && high === undefined ? null : { low, high: wholeDay },
      );
    };
    return field;
  });
  const largest = button("link", () => select({ kind: "all" }), "List the rows, highest first");
  const [low, high] = look.range.map((value) => briefly(column, value));
  return [
    bar,
    pair(low, high),
    element("div", "range", ...fields),
    element("p", "", isDate ? "" : largest),
  ];
}

function textKeys() {
  const field = element("input", "");
  Object.assign(field, {
    placeholder: "contains",
    ariaLabel: "contains",
    value: state.filters[state.layer]?.has ?? "",
  });
  field.onchange = () => setFilter(state.layer, field.value ? { has: field.value } : null);
  return [element("p", "quiet", "It has too many values for colours, but it can filter."), field];
}

function glyphKeys() {
  const keys = wedges().map(({ column, low, high }, place) =>
    element(
      "div",
      "key",
      swatch(data.palette[place]),
      element("span", "", column.name),
      element("span", "quiet", `${briefly(column, low)} to ${briefly(column, high)}`),
    )
  );
  return [
    element(
      "p",
      "quiet",
      "A wedge grows with the mean of the unit's rows. On a large map, zoom in to see them.",
    ),
    ...keys,
  ];
}

function keysOfLayer() {
  const { column } = look;
  if (layers[state.layer].hasGlyphs) return glyphKeys();
  if (column.kind === "text") return textKeys();
  return column.kind === "category" ? categoryKeys(column) : numberKeys(column);
}

/**
 * @param {import("./content.js").Column} column
 * @param {import("./state.js").Filter} filter
 */
function inWords(column, { low, high, codes, has }) {
  if (column.kind === "category") {
    return (codes ?? []).map((code) => column.levels[code]).join(", ");
  }
  if (column.kind === "text") return `contains ${has}`;
  const end = (/** @type {string} */ sign, /** @type {number | undefined} */ value) =>
    value === undefined ? "" : `${sign} ${briefly(column, value)}`;
  return `${end("≥", low)} ${end("≤", high)}`.trim();
}

function showFilters() {
  const chips = Object.entries(state.filters).map(([layer, filter]) => {
    const remove = () => {
      setFilter(+layer, null);
      showLegend();
    };
    return button(
      "",
      remove,
      `${layers[+layer].name}: ${inWords(layers[+layer].column(), filter)} ×`,
    );
  });
  byId("filters").replaceChildren(...chips);
  for (const key of byId("legend").querySelectorAll("button")) {
    const { code } = key.dataset;
    if (code) key.ariaPressed = String(state.filters[state.layer]?.codes?.includes(+code) ?? false);
  }
}

function showLegend() {
  byId("legend").replaceChildren(element("h2", "", layers[state.layer].name), ...keysOfLayer());
  showFilters();
}

export function listenForLegend() {
  onChange(["layer"], showLegend);
  onChange(["filters"], showFilters);
}
