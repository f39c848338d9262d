// Paints a dot for each row in view, and finds the dot under a point.
import { cssOf, GREY, mixed, WHITE } from "./colors.js";
import { clamp } from "./dom.js";
import { look } from "./layers.js";
import { nHeld, xs, ys } from "./rows.js";
import { chosen } from "./selection.js";

/** More dots than this are set pixel by pixel, which is many times as fast as circles are. */
const MOST_CIRCLES = 2500;
/** Among more dots than this, a click cannot mean one of them. */
const MOST_CLICKABLE = 30_000;
/** Rows are visited in runs of this many. A browser compiles a short loop sooner than a long one. */
const DOT_RUN = 4096;
const DIMMED = mixed(GREY, WHITE, 0.35);
const candidates = new Int32Array(nHeld);
/** Fewer dots than this get twice the pixels, which are scaled down to make them smooth. */
const MOST_SMOOTH = 60_000;
/** These pixels around the view keep dots from wrapping round. */
const DOT_MARGIN = 6;
/** @type {{ image: ImageData, canvas: OffscreenCanvas }[]} By fineness. Making one is slow. */
const dotSheets = [];

/** Those of the last painting. */
export const inView = { rows: candidates.subarray(0, 0), radius: 1 };

/**
 * Adds those of a run of rows that are in view to the candidates, and returns their new count.
 * @param {number} first
 * @param {number} count
 * @param {Float64Array} edges
 */
function gatherRows(first, count, edges) {
  const { isShown } = look;
  const end = Math.min(first + DOT_RUN, nHeld);
  const x0 = edges[0], x1 = edges[1], y0 = edges[2], y1 = edges[3];
  for (let row = first; row < end; row++) {
    const x = xs[row], y = ys[row];
    candidates[count] = row;
    count += +(x >= x0) & +(x < x1) & +(y >= y0) & +(y < y1) & isShown[row];
  }
  return count;
}

/** @param {import("./camera.js").Camera} view */
function findRowsInView({ width, height, scale, left, top }) {
  const edges = Float64Array.of(-left, width - left, -top, height - top).map((at) => at / scale);
  let count = 0;
  for (let first = 0; first < nHeld; first += DOT_RUN) count = gatherRows(first, count, edges);
  inView.rows = candidates.subarray(0, count);
  inView.radius = clamp(0.19 * Math.sqrt((width * height) / (count + 1)), 0.4, 4.5);
}

/** @typedef {{ isLit: number | null, color: number | null, radius: number }} Pass */

/** Selected rows come last, and are larger if they are few. @returns {Pass[]} */
function passes() {
  const { radius } = inView;
  if (!chosen.rows || chosen.rows.length === nHeld) return [{ isLit: null, color: null, radius }];
  const larger = Math.max(radius, clamp(60 / Math.sqrt(chosen.rows.length), 0, 4));
  return [{ isLit: 0, color: DIMMED, radius }, { isLit: 1, color: null, radius: larger }];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 */
function paintCircles(pen, { scale, left, top }) {
  for (const { isLit, color, radius } of passes()) {
    for (const row of inView.rows) {
      if (isLit !== null && chosen.isLit[row] !== isLit) continue;
      pen.beginPath();
      pen.arc(left + scale * xs[row], top + scale * ys[row], radius, 0, 2 * Math.PI);
      pen.fillStyle = cssOf(color ?? look.ofRows[row]);
      pen.fill();
    }
  }
}

/**
 * The places of a disc's pixels, from that of its middle.
 * @param {number} radius
 * @param {number} pitch
 */
function disc(radius, pitch) {
  const places = [];
  for (let dy = -Math.floor(radius); dy <= radius; dy++) {
    for (let dx = -Math.floor(radius); dx <= radius; dx++) {
      if (Math.hypot(dx, dy) <= radius) places.push(dy * pitch + dx);
    }
  }
  return Int32Array.from(places);
}

/**
 * @param {import("./camera.js").Camera} view
 * @param {number} fine Its pixels for one of the view.
 */
function dotSheet({ width, height }, fine) {
  const [pitch, lines] = [fine * (width + 2 * DOT_MARGIN), fine * (height + 2 * DOT_MARGIN)];
  if (dotSheets[fine]?.image.width !== pitch || dotSheets[fine].image.height !== lines) {
    const [image, canvas] = [new ImageData(pitch, lines), new OffscreenCanvas(pitch, lines)];
    image.data.fill(0); // memory is handed out only when it is first written
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    dotSheets[fine] = { image, canvas };
  }
  return dotSheets[fine];
}

/**
 * Does the slow part of the first zoom to smooth dots ahead of time.
 * @param {import("./camera.js").Camera} view
 */
export function prepareDots(view) {
  if (nHeld > MOST_CIRCLES) dotSheet(view, 2);
}

/**
 * @param {Int32Array} rows
 * @param {Pass} pass
 * @param {Int32Array} places Those of a disc.
 * @param {{ pixels: Int32Array, colors: Int32Array, pitch: number }} sheet
 * @param {Float64Array} transform The pixels for a unit's width, and where the origin is.
 */
function stampDots(rows, { isLit, color }, places, { pixels, colors, pitch }, transform) {
  const lit = chosen.isLit, step = transform[0], x0 = transform[1], y0 = transform[2];
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    if (isLit !== null && lit[row] !== isLit) continue;
    const middle = ((y0 + step * ys[row]) | 0) * pitch + ((x0 + step * xs[row]) | 0);
    const pixel = color === null ? colors[row] : color | 0;
    for (let place = 0; place < places.length; place++) pixels[middle + places[place]] = pixel;
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 */
function paintPixels(pen, view) {
  const fine = inView.rows.length < MOST_SMOOTH ? 2 : 1;
  const { image, canvas } = dotSheet(view, fine);
  // As signed numbers, colours are small integers, which need no memory of their own.
  const pixels = new Int32Array(image.data.buffer).fill(0);
  const sheet = { pixels, colors: new Int32Array(look.ofRows.buffer), pitch: image.width };
  const transform = Float64Array.of(view.scale, view.left + DOT_MARGIN, view.top + DOT_MARGIN)
    .map((length) => fine * length);
  for (const pass of passes()) {
    const places = disc(fine * pass.radius, image.width);
    for (let first = 0; first < inView.rows.length; first += DOT_RUN) {
      stampDots(inView.rows.subarray(first, first + DOT_RUN), pass, places, sheet, transform);
    }
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = true;
  pen.globalAlpha = 0.8;
  pen.drawImage(canvas, -DOT_MARGIN, -DOT_MARGIN, image.width / fine, image.height / fine);
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 * @param {boolean} isWanted
 */
export function paintDots(pen, view, isWanted) {
  findRowsInView(view);
  if (!isWanted) inView.rows = inView.rows.filter((row) => chosen.isLit[row]);
  (inView.rows.length > MOST_CIRCLES ? paintPixels : paintCircles)(pen, view);
}

/**
 * The row whose dot is at a point of the canvas, or -1. A selected one is preferred.
 * @param {import("./camera.js").Camera} view
 * @param {number[]} point
 */
export function dotAt({ scale, left, top }, [u, v]) {
  let [best, least] = [-1, inView.radius + 3];
  const isCrowded = inView.rows.length > MOST_CLICKABLE;
  const few = chosen.rows && chosen.rows.length <= MOST_CLICKABLE ? chosen.rows : [];
  for (const row of isCrowded ? few : inView.rows) {
    const apart = Math.hypot(left + scale * xs[row] - u, top + scale * ys[row] - v) -
      2 * chosen.isLit[row];
    if (apart < least) [best, least] = [row, apart];
  }
  return best;
}
