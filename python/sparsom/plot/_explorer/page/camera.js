// Which part of the map is in view, and how large.
import { data } from "./content.js";
import { byId, clamp } from "./dom.js";
import { grid, nHeld, nUnits, ROW_HEIGHT } from "./rows.js";
import { state, update } from "./state.js";

export const canvas = /** @type {HTMLCanvasElement} */ (byId("map"));

const shift = grid.isHex && grid.rows > 1 ? 0.5 : 0;
const [mapWidth, mapHeight] = [grid.cols + shift, (grid.rows - 1) * ROW_HEIGHT + 1.15];
const [middleX, middleY] = [(grid.cols - 1 + shift) / 2, ((grid.rows - 1) * ROW_HEIGHT) / 2];
/** Far enough to tell the dots of the fullest unit apart. */
const MOST_ZOOM = Math.max(4 * Math.sqrt(nUnits), Math.sqrt(nHeld), 8);
/** The buttons take this many pixels at the bottom. */
const TOOLS_HEIGHT = 36;
/** The regions of a level get their names once they are about this many pixels wide. */
const NAMED_WIDTH = 150;

/** A point of the map is at `left + scale * x`, `top + scale * y` on the canvas. */
export function camera() {
  const { clientWidth: width, clientHeight: height } = canvas;
  const fitting = 0.97 * Math.min(width / mapWidth, Math.max(height - TOOLS_HEIGHT, 1) / mapHeight);
  const scale = fitting * state.view.zoom;
  const left = width / 2 - scale * (middleX + state.view.x);
  const top = (height - TOOLS_HEIGHT) / 2 - scale * (middleY + state.view.y);
  const hasRoom = (/** @type {import("./content.js").Level} */ { names }) =>
    state.view.zoom > 1.2 && scale * Math.sqrt(nUnits / names.length) >= NAMED_WIDTH;
  return {
    width,
    height,
    scale,
    left,
    top,
    level: Math.max(data.levels.findLastIndex(hasRoom), 0),
  };
}

/** @typedef {ReturnType<typeof camera>} Camera */

/**
 * Moves the map by some pixels, and zooms around a point of the canvas.
 * @param {{ dx?: number, dy?: number, factor?: number, at?: number[] }} move
 */
export function moveCamera({ dx = 0, dy = 0, factor = 1, at }) {
  const { width, height, scale } = camera();
  const zoom = clamp(state.view.zoom * factor, 0.7, MOST_ZOOM);
  const [x, y] = at ? [at[0] - width / 2, at[1] - (height - TOOLS_HEIGHT) / 2] : [0, 0];
  const kept = 1 - state.view.zoom / zoom;
  const view = {
    x: clamp(state.view.x + (x * kept - dx) / scale, -mapWidth / 2, mapWidth / 2),
    y: clamp(state.view.y + (y * kept - dy) / scale, -mapHeight / 2, mapHeight / 2),
    zoom,
  };
  update({ view });
}

/**
 * Brings a point of the map to the middle, if it is out of sight.
 * @param {number} x
 * @param {number} y
 */
export function reveal(x, y) {
  const { width, height, scale, left, top } = camera();
  const [u, v] = [left + scale * x, top + scale * y];
  if (u < 0 || u > width || v < 0 || v > height) {
    moveCamera({ dx: width / 2 - u, dy: height / 2 - v });
  }
}
