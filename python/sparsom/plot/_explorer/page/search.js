// Finds rows by words, phrases and names, with a plain scan of the folded texts.
import { data, Strings } from "./content.js";
import { namesAreTitles, nHeld, rowsWhere } from "./rows.js";
import { folded, isInsideWord, phrasePattern, piecesOf } from "./words.js";

/** @type {Map<Strings, Strings>} */
const foldedCopies = new Map();

/** @param {Strings} strings */
function foldedCopy(strings) {
  const copy = foldedCopies.get(strings) ?? new Strings(strings.blocks.map(folded));
  foldedCopies.set(strings, copy);
  return copy;
}

/** A title is read with its text. A path would match every file of a folder, so it comes second. */
const mainFields = [data.texts?.values, namesAreTitles || !data.texts ? data.names : null]
  .filter((field) => field instanceof Strings);
const allFields = [data.texts?.values, data.names]
  .concat(data.columns.map((column) => (column.kind === "text" ? column.texts : null)))
  .filter((field) => field instanceof Strings);

/** Does the slow part of the first search ahead of time. */
export const prepareSearch = () => allFields.forEach(foldedCopy);

/**
 * Each word of a query, or each quoted phrase, as its pieces.
 * @param {string} query
 */
export function partsOf(query) {
  const parts = folded(query).replace(/[“”„«»]/g, '"').match(/"[^"]*"?|[^\s"]+/g) ?? [];
  return parts.map(piecesOf).filter((pieces) => pieces.length);
}

/**
 * Marks the texts in which `pattern` matches from the start of a word.
 * @param {Strings} strings
 * @param {RegExp} pattern
 * @param {boolean} isWhole Whether it must end with a word too.
 * @param {Uint8Array} marks
 */
function scan(strings, pattern, isWhole, marks) {
  let first = 0;
  strings.blocks.forEach((block, index) => {
    const starts = strings.starts[index];
    let text = 0;
    pattern.lastIndex = 0;
    for (let match; (match = pattern.exec(block));) {
      if (isInsideWord(block, match.index) || (isWhole && isInsideWord(block, pattern.lastIndex))) {
        pattern.lastIndex = match.index + ((block.codePointAt(match.index) ?? 0) > 0xffff ? 2 : 1);
        continue;
      }
      while (starts[text + 1] <= match.index) text++;
      marks[first + text] = 1;
      pattern.lastIndex = starts[text + 1];
    }
    first += starts.length - 1;
  });
}

/**
 * @param {string[]} pieces
 * @param {{ isWhole: boolean, everywhere: boolean }} how
 */
function rowsWith(pieces, { isWhole, everywhere }) {
  const [marks, pattern] = [new Uint8Array(nHeld), phrasePattern(pieces)];
  for (const field of everywhere ? allFields : mainFields) {
    scan(foldedCopy(field), pattern, isWhole, marks);
  }
  for (const column of everywhere ? data.columns : []) {
    if (column.kind !== "category") continue;
    const levels = new Uint8Array(column.levels.length);
    scan(new Strings([folded(column.levels.join("\0"))]), pattern, isWhole, levels);
    if (levels.includes(1)) column.codes.forEach((code, row) => (marks[row] |= levels[code]));
  }
  return marks;
}

/**
 * The rows whose whole name is the query.
 * @param {string} query
 */
function rowsNamed(query) {
  const marks = new Uint8Array(nHeld);
  const literal = folded(query.trim()).replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = new RegExp(`(?<![^\\0])${literal}(?![^\\0])`, "g");
  if (data.names) scan(foldedCopy(data.names), pattern, true, marks);
  return marks;
}

const ATTEMPTS = [
  { isWhole: true, everywhere: false },
  { isWhole: true, everywhere: true },
  { isWhole: false, everywhere: false },
  { isWhole: false, everywhere: true },
];

/**
 * The rows that have every part: first those of that name, then those with it as a phrase.
 * @param {string} query
 */
export function search(query) {
  const [parts, named] = [partsOf(query), rowsNamed(query)];
  for (const how of parts.length ? ATTEMPTS : []) {
    const found = parts.map((pieces) => rowsWith(pieces, how));
    const hasAll = found.reduce((all, one) => all.map((mark, row) => mark & one[row]));
    if (!hasAll.includes(1) && !named.includes(1)) continue;
    const inOrder = parts.length > 1 ? rowsWith(parts.flat(), how) : hasAll;
    const ranks = [
      rowsWhere((row) => named[row]),
      rowsWhere((row) => inOrder[row] && !named[row]),
      rowsWhere((row) => hasAll[row] && !inOrder[row] && !named[row]),
    ];
    const rows = new Int32Array(ranks[0].length + ranks[1].length + ranks[2].length);
    ranks.reduce((at, some) => (rows.set(some, at), at + some.length), 0);
    return { rows, byPrefix: !how.isWhole };
  }
  return { rows: rowsWhere((row) => named[row]), byPrefix: false };
}
