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
const DIMMED = mixed(GREY, WHITE, 0.35);
const candidates = new Int32Array(nHeld);
const dotImage = new OffscreenCanvas(1, 1);
let dotPixels = new ImageData(1, 1);

/** Those of the last painting. */
export const inView = { rows: candidates.subarray(0, 0), radius: 1 };

/** @param {import("./camera.js").Camera} view */
function findRowsInView({ width, height, scale, left, top }) {
  const [x0, x1, y0, y1] = [-left, width - left, -top, height - top].map((edge) => edge / scale);
  const { isShown } = look;
  let count = 0;
  for (let row = 0; row < nHeld; row++) {
    candidates[count] = row;
    count += +(xs[row] >= x0) & +(xs[row] < x1) & +(ys[row] >= y0) & +(ys[row] < y1) & isShown[row];
  }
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
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 */
function paintPixels(pen, { width, height, scale, left, top }) {
  // Twice the pixels, scaled down, give smooth dots. A margin keeps them from wrapping round.
  const [fine, margin] = [inView.rows.length < 60_000 ? 2 : 1, 6];
  const [pitch, lines] = [fine * (width + 2 * margin), fine * (height + 2 * margin)];
  if (dotPixels.width !== pitch || dotPixels.height !== lines) {
    dotPixels = new ImageData(pitch, lines);
    Object.assign(dotImage, { width: pitch, height: lines });
  }
  const pixels = new Uint32Array(dotPixels.data.buffer).fill(0);
  const [{ rows }, { ofRows }, lit] = [inView, look, chosen.isLit];
  const [step, x0, y0] = [fine * scale, fine * (left + margin), fine * (top + margin)];
  for (const { isLit, color, radius } of passes()) {
    const places = disc(fine * radius, pitch);
    for (let at = 0; at < rows.length; at++) {
      const row = rows[at];
      if (isLit !== null && lit[row] !== isLit) continue;
      const middle = ((y0 + step * ys[row]) | 0) * pitch + ((x0 + step * xs[row]) | 0);
      const pixel = color ?? ofRows[row];
      for (let place = 0; place < places.length; place++) pixels[middle + places[place]] = pixel;
    }
  }
  dotImage.getContext("2d")?.putImageData(dotPixels, 0, 0);
  pen.imageSmoothingEnabled = true;
  pen.globalAlpha = 0.8;
  pen.drawImage(dotImage, -margin, -margin, width + 2 * margin, height + 2 * margin);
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
