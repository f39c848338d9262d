// A list of rows under their names. It grows as it is read.
import { reveal } from "./camera.js";
import { data } from "./content.js";
import { button, counted, element, shortened } from "./dom.js";
import { briefly, cellOf, nameOf, textOf, xs, ys } from "./rows.js";
import { partsOf } from "./search.js";
import { state, update } from "./state.js";
import { folded, isInsideWord, phrasePattern } from "./words.js";

const [ROWS_AT_ONCE, PREVIEW_LENGTH, PREVIEW_COLUMNS] = [100, 130, 4];

/**
 * Where the query's words are in a text.
 * @param {string} text
 */
function matchesIn(text) {
  if (!state.query) return [];
  // Each character must keep its place, so one that folds to several is passed over.
  const inPlace = (/** @type {string} */ one) => (folded(one).length === 1 ? folded(one) : " ");
  const plain = text.replace(/[\u0080-\uffff]/g, inPlace).toLowerCase();
  return partsOf(state.query)
    .flatMap((pieces) => [...plain.matchAll(phrasePattern(pieces))])
    .filter(({ index }) => !isInsideWord(plain, index))
    .map((match) => [match.index, match.index + match[0].length])
    .sort(([a], [b]) => a - b);
}

/** @param {string} text */
export function withMarks(text) {
  const marked = element("span", "");
  let done = 0;
  for (const [start, end] of matchesIn(text)) {
    if (start < done) continue;
    marked.append(text.slice(done, start), element("mark", "", text.slice(start, end)));
    done = end;
  }
  marked.append(text.slice(done));
  return marked;
}

/** @param {number} row */
function preview(row) {
  if (!data.texts) {
    const first = data.columns.filter((column) => cellOf(column, row)).slice(0, PREVIEW_COLUMNS);
    return first.map((column) => {
      const isNumber = column.kind === "number";
      const cell = isNumber ? briefly(column, column.values[row]) : cellOf(column, row);
      return `${column.name} ${shortened(cell, 12)}`;
    }).join(" · ");
  }
  const text = textOf(row);
  const [found = 0] = matchesIn(text.slice(0, 20_000))[0] ?? [];
  const isLate = found > PREVIEW_LENGTH - 30;
  return withMarks(
    (isLate ? "…" : "") + shortened(text.slice(isLate ? found - 40 : 0), PREVIEW_LENGTH),
  );
}

/** @param {number} row */
function openRow(row) {
  update({ row });
  reveal(xs[row], ys[row]);
}

/** @param {Int32Array | number[]} rows */
export function rowList(rows) {
  const [list, more] = [element("ol", ""), button("", () => extend())];
  function extend() {
    for (const row of rows.slice(list.children.length, list.children.length + ROWS_AT_ONCE)) {
      const name = button("link", () => openRow(row), nameOf(row));
      list.append(element("li", "", name, element("div", "", preview(row))));
    }
    more.hidden = list.children.length === rows.length;
    more.textContent = `Show more (${counted(rows.length - list.children.length, "row")} left)`;
  }
  extend();
  return element("div", "", list, more);
}
