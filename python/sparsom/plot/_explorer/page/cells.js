// Paints the units' cells, and the borders of the regions.
import { cssOf } from "./colors.js";
import { data } from "./content.js";
import { look } from "./layers.js";
import { grid, nUnits, ROW_HEIGHT, unitAt, unitX, unitY } from "./rows.js";
import { onChange } from "./state.js";

/** More cells than this are too small to have a shape, and are painted as one image. */
const MOST_POLYGONS = 3000;
const cellImage = new OffscreenCanvas(2 * grid.cols + 1, grid.rows);

onChange(["layer", "filters"], () => {
  // A cell is two pixels wide, so that the odd rows of a hex grid can shift by one.
  const image = new ImageData(cellImage.width, cellImage.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let unit = 0; unit < nUnits; unit++) {
    const at = Math.floor(unit / grid.cols) * image.width + 2 * unitX(unit);
    pixels[at] = pixels[at + 1] = look.ofUnits[unit];
  }
  cellImage.getContext("2d")?.putImageData(image, 0, 0);
});

/**
 * The units in view, or null if there are more than `most`.
 * @param {import("./camera.js").Camera} view
 * @param {number} most
 */
export function unitsInView({ width, height, scale, left, top }, most) {
  const [firstCol, firstRow] = [-left / scale - 1, -top / scale / ROW_HEIGHT - 1]
    .map((line) => Math.max(Math.floor(line), 0));
  const endCol = Math.min(Math.ceil((width - left) / scale + 1), grid.cols);
  const endRow = Math.min(Math.ceil((height - top) / scale / ROW_HEIGHT + 1), grid.rows);
  if ((endCol - firstCol) * (endRow - firstRow) > most) return null;
  const units = [];
  for (let row = firstRow; row < endRow; row++) {
    for (let col = firstCol; col < endCol; col++) units.push(row * grid.cols + col);
  }
  return units;
}

/**
 * @param {CanvasPath} path
 * @param {number} unit
 */
export function traceCell(path, unit) {
  const [x, y] = [unitX(unit), unitY(unit)];
  grid.corners.forEach((
    [dx, dy],
    at,
  ) => (at ? path.lineTo(x + dx, y + dy) : path.moveTo(x + dx, y + dy)));
  path.closePath();
}

/**
 * The pen draws in the map's own coordinates.
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 */
export function paintCells(pen, view) {
  const units = unitsInView(view, MOST_POLYGONS);
  if (!units) {
    pen.imageSmoothingEnabled = view.scale < 3;
    pen.drawImage(cellImage, -0.5, -ROW_HEIGHT / 2, grid.cols + 0.5, grid.rows * ROW_HEIGHT);
    return;
  }
  // The cells of one colour are one shape, which has no seams.
  for (const [color, alike] of Map.groupBy(units, (unit) => look.ofUnits[unit])) {
    pen.beginPath();
    alike.forEach((unit) => traceCell(pen, unit));
    pen.fillStyle = cssOf(color);
    pen.fill();
  }
}

/** @type {Float32Array[]} For each level, the two ends of each side between its regions. */
const bordersOfLevels = [];

/** @param {number} level */
function bordersOf(level) {
  const [{ ofUnit }, { corners }] = [data.levels[level], grid];
  const ends = [];
  for (const [at, [x, y]] of corners.entries()) {
    const [u, v] = corners[(at + 1) % corners.length];
    if (y + v < -0.01 || (Math.abs(y + v) < 0.01 && x + u < 0)) continue; // the neighbour has it
    for (let unit = 0; unit < nUnits; unit++) {
      const [left, top] = [unitX(unit), unitY(unit)];
      const other = unitAt(left + x + u, top + y + v);
      if (other >= 0 && ofUnit[other] !== ofUnit[unit]) {
        ends.push(left + x, top + y, left + u, top + v);
      }
    }
  }
  return Float32Array.from(ends);
}

/** Does the slow part of the first zoom ahead of time. */
export const prepareBorders = () =>
  data.levels.forEach((_, at) => (bordersOfLevels[at] ??= bordersOf(at)));

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 */
export function paintBorders(pen, { level, scale, left, top, width, height }) {
  if (scale < 5) return; // the colours alone are clearer there
  pen.strokeStyle = "#fff";
  pen.lineCap = "square";
  for (const at of new Set([level, 0])) {
    const ends = (bordersOfLevels[at] ??= bordersOf(at));
    pen.beginPath();
    for (let end = 0; end < ends.length; end += 4) {
      const [u, v] = [left + scale * ends[end], top + scale * ends[end + 1]];
      if (u < -scale || u > width + scale || v < -scale || v > height + scale) continue;
      pen.moveTo(ends[end], ends[end + 1]);
      pen.lineTo(ends[end + 2], ends[end + 3]);
    }
    pen.lineWidth = Math.min(at ? 1.2 : 3, scale / 8) / scale;
    pen.stroke();
  }
}
