// Unpacks what `content.py` put into the page.

/** @typedef {Float32Array | Float64Array} Numbers */
/** @typedef {{ name: string, weight: number }} Named `weight` is its part in a distance. */
/** @typedef {Named & { kind: "number" | "date", values: Numbers }} NumberColumn */
/** @typedef {Named & { kind: "category", levels: string[], codes: Int16Array }} CategoryColumn */
/** @typedef {Named & { kind: "text", texts: Strings }} TextColumn */
/** @typedef {NumberColumn | CategoryColumn | TextColumn} Column */
/**
 * @typedef {object} Level The regions of one zoom.
 * @property {string[]} names
 * @property {number[]} sizes
 * @property {string[][]} traits
 * @property {number[]} anchors The units that bear their regions' names, the largest first.
 * @property {Uint32Array} ofUnit
 */
/**
 * @typedef {object} Content
 * @property {{ rows: number, cols: number, isHex: boolean, corners: number[][],
 *   hits: Uint32Array, uMatrix: Float32Array }} grid
 * @property {Level[]} levels
 * @property {string[]} colors Of the clusters.
 * @property {string[]} palette
 * @property {(number | null)[][]} medians By cluster, for each of the first columns.
 * @property {number} nRows In the data, of which the page may hold a sample.
 * @property {Uint32Array | null} numbers Of the sampled rows.
 * @property {number} firstNumber
 * @property {Int32Array} units -1 for a blank row.
 * @property {Int8Array} offsets
 * @property {number} steps
 * @property {Float32Array} oddness
 * @property {Strings | null} names
 * @property {{ values: Strings, cutAt: number | null, areTerms: boolean } | null} texts
 * @property {Column[]} columns
 * @property {string} contents
 */

/** Many texts in a few long strings, which are quick to load and to scan. */
export class Strings {
  /** @param {string[]} blocks In each, a zero character stands between the texts. */
  constructor(blocks) {
    this.blocks = blocks;
    /** Where each text of each block starts, and where one more would. */
    this.starts = blocks.map((block) => {
      const starts = [0];
      for (let at = block.indexOf("\0"); at >= 0; at = block.indexOf("\0", at + 1)) {
        starts.push(at + 1);
      }
      starts.push(block.length + 1);
      return starts;
    });
  }

  /** @param {number} row */
  at(row) {
    for (const [block, starts] of this.starts.entries()) {
      if (row < starts.length - 1) {
        return this.blocks[block].slice(starts[row], starts[row + 1] - 1);
      }
      row -= starts.length - 1;
    }
    return "";
  }
}

const ARRAY_TYPES = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/**
 * The built-in decoder is three times as fast, but older browsers lack it.
 * @param {string} base64
 */
function decoded(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** @param {Element} holder */
async function unpacked(holder) {
  const packed = new Response(decoded(holder.textContent ?? ""));
  holder.remove();
  const stream = packed.body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {Uint8Array} planes The first bytes of all values, then the second ones, and so on.
 * @param {keyof ARRAY_TYPES} name
 */
function typedArray(planes, name) {
  const size = ARRAY_TYPES[name].BYTES_PER_ELEMENT;
  const [bytes, count] = [new Uint8Array(planes.length), planes.length / size];
  for (let plane = 0; plane < size; plane++) {
    for (let at = 0; at < count; at++) bytes[at * size + plane] = planes[plane * count + at];
  }
  return new ARRAY_TYPES[name](bytes.buffer);
}

/** @returns {Promise<Content>} */
async function loadContent() {
  const holders = document.querySelectorAll('script[type="application/octet-stream"]');
  const blocks = await Promise.all([...holders].map(unpacked));
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const textOf = (/** @type {number} */ block) => decoder.decode(blocks[block]);
  return JSON.parse(textOf(blocks.length - 1), (_, value) => {
    if (value?.$array) return typedArray(blocks[value.block], value.$array);
    return value?.$strings ? new Strings(value.$strings.map(textOf)) : value;
  });
}

export const data = await loadContent();
