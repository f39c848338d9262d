// What counts as a word, and as the same word.

const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{Script=${script}}`).join("") + "\\u30fc";
const LETTER = "\\p{L}\\p{N}\\p{M}";
/** A character of a word, in a script that has spaces. */
const SPACED = `(?![${UNSPACED}])[${LETTER}]`;
const PIECES = new RegExp(`[${UNSPACED}]+|(?:${SPACED})+`, "gu");
const IS_UNSPACED = new RegExp(`^[${UNSPACED}]`, "u");
const STARTS_IN_WORD = new RegExp(`^${SPACED}`, "u");
const ENDS_IN_WORD = new RegExp(`${SPACED}$`, "u");
/** Accents, and the vowel points of Hebrew and Arabic. Other marks are parts of their letters. */
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad]/g;
/** @type {Record<string, string>} */
const PLAIN = { ß: "ss", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", æ: "ae", œ: "oe" };

/**
 * Without case and accents.
 * @param {string} text
 */
export function folded(text) {
  return text.replace(
    /[\u0080-\uffff]+/g,
    (run) =>
      run.normalize("NFKD").toLowerCase().replace(ACCENTS, "").normalize("NFC")
        .replace(/[ßøłđıςæœ]/g, (letter) => PLAIN[letter]),
  ).toLowerCase();
}

/**
 * Words, and whole runs of a script without spaces.
 * @param {string} text
 */
export const piecesOf = (text) => text.match(PIECES) ?? [];

/**
 * The distinct words of a text's start, with pairs of characters where a script has no spaces.
 * @param {string} text
 */
export function termsOf(text) {
  /** @type {Set<string>} */
  const terms = new Set();
  for (const piece of piecesOf(text.slice(0, 2500).toLowerCase())) {
    if (IS_UNSPACED.test(piece)) {
      for (let at = 0; at + 1 < piece.length; at++) terms.add(piece.slice(at, at + 2));
    } else if (piece.length > 1 && !/^\d+$/.test(piece)) {
      terms.add(piece);
    }
  }
  return terms;
}

/**
 * Finds pieces that follow each other, with anything but letters between them.
 * @param {string[]} pieces
 */
export function phrasePattern(pieces) {
  const gap = (/** @type {string} */ before, /** @type {string} */ after) =>
    `[^${LETTER}\\0]${IS_UNSPACED.test(before) || IS_UNSPACED.test(after) ? "*" : "+"}`;
  const parts = pieces.map((piece, at) => (at ? gap(pieces[at - 1], piece) : "") + piece);
  return new RegExp(parts.join(""), "gu");
}

/**
 * Whether a place in a text is inside a word.
 * @param {string} text
 * @param {number} at
 */
export function isInsideWord(text, at) {
  const [before, after] = [text.charCodeAt(at - 1), text.charCodeAt(at)];
  if (!(before > 47 && after > 47)) return false;
  if (before > 96 && before < 123 && after > 96 && after < 123) return true;
  return ENDS_IN_WORD.test(text.slice(Math.max(at - 2, 0), at)) &&
    STARTS_IN_WORD.test(text.slice(at, at + 2));
}
