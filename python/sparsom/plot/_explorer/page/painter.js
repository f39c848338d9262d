// Paints the map, at most once a frame.
import { camera, canvas } from "./camera.js";
import { paintBorders, paintCells, traceCell } from "./cells.js";
import { paintDots } from "./dots.js";
import { paintGlyphs } from "./glyphs.js";
import { layers } from "./layers.js";
import { paintNames } from "./names.js";
import { xs, ys } from "./rows.js";
import { chosen } from "./selection.js";
import { onChange, state } from "./state.js";

/** The outline of a lasso that is still being drawn. */
export const drawing = { points: /** @type {number[]} */ ([]) };
const mapPen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
let isRequested = false;

/** @param {number} scale */
function paintMarks(scale) {
  const { selection, row } = state;
  const drawn = selection?.kind === "lasso" ? selection.points : [];
  const points = drawing.points.length ? drawing.points : drawn;
  mapPen.beginPath();
  for (let at = 0; at < points.length; at += 2) mapPen.lineTo(points[at], points[at + 1]);
  mapPen.closePath();
  if (selection?.kind === "unit") traceCell(mapPen, selection.unit);
  if (row !== null) {
    mapPen.moveTo(xs[row] + 9 / scale, ys[row]);
    mapPen.arc(xs[row], ys[row], 9 / scale, 0, 2 * Math.PI);
  }
  for (const [strokeStyle, pixels] of Object.entries({ "#fff": 4.5, "#111": 2 })) {
    Object.assign(mapPen, { strokeStyle, lineWidth: pixels / scale, lineJoin: "round" }).stroke();
  }
}

function paint() {
  isRequested = false;
  const [view, ratio, layer] = [camera(), devicePixelRatio, layers[state.layer]];
  if (!view.width || !view.height) return;
  const [width, height] = [Math.round(view.width * ratio), Math.round(view.height * ratio)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const onCanvas = () => mapPen.setTransform(ratio, 0, 0, ratio, 0, 0);
  const onMap = () => {
    mapPen.setTransform(
      ratio * view.scale,
      0,
      0,
      ratio * view.scale,
      ratio * view.left,
      ratio * view.top,
    );
  };
  onCanvas();
  mapPen.clearRect(0, 0, view.width, view.height);
  onMap();
  mapPen.globalAlpha = layer.hasGlyphs || (chosen.rows && !layer.ofUnits) ? 0.4 : 1;
  paintCells(mapPen, view);
  mapPen.globalAlpha = 1;
  paintBorders(mapPen, view);
  if (layer.hasGlyphs) paintGlyphs(mapPen, view);
  onCanvas();
  paintDots(mapPen, view, !layer.hasGlyphs && !layer.ofUnits);
  paintNames(mapPen, view);
  onMap();
  paintMarks(view.scale);
}

export function repaint() {
  if (!isRequested) requestAnimationFrame(paint);
  isRequested = true;
}

onChange(["view", "layer", "query", "selection", "row", "filters", "names"], repaint);
new ResizeObserver(repaint).observe(canvas);
