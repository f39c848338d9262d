// The mouse, fingers and keys on the map.
import { camera, canvas, moveCamera, reveal } from "./camera.js";
import { data } from "./content.js";
import { byId, clamp, counted, element, pair, shortened } from "./dom.js";
import { dotAt } from "./dots.js";
import { look } from "./layers.js";
import { drawing, repaint } from "./painter.js";
import { cellOf, grid, nameOf, textOf, unitAt, unitX, unitY } from "./rows.js";
import { select, state, update } from "./state.js";

const [CLICK_PIXELS, LASSO_PIXELS, KEY_PIXELS, ZOOM_STEP] = [5, 8, 80, 1.6];
/** @type {Map<number, number[]>} Where each pointer that is down was last. */
const pointers = new Map();
let [travelled, isLassoing] = [0, false];

/** @param {MouseEvent} event */
function pointOf({ clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

/** @param {number[]} point */
function toMap([u, v]) {
  const { left, top, scale } = camera();
  return [(u - left) / scale, (v - top) / scale];
}

/** @param {number[]} point */
function targetAt(point) {
  const [x, y] = toMap(point);
  return { row: dotAt(camera(), point), unit: unitAt(x, y) };
}

/** @param {PointerEvent} event */
function showTip(event) {
  const [{ row, unit }, tip] = [targetAt(pointOf(event)), byId("tip")];
  tip.hidden = unit < 0;
  if (row >= 0) {
    const value = pair(look.column.name, shortened(cellOf(look.column, row), 60));
    tip.replaceChildren(
      element("b", "", nameOf(row)),
      element("div", "", shortened(textOf(row), 140)),
      value,
    );
  } else if (unit >= 0) {
    const { names, ofUnit } = data.levels[camera().level];
    tip.replaceChildren(
      element("b", "", names[ofUnit[unit]]),
      element("div", "", `${counted(grid.hits[unit], "row")} in this unit`),
    );
  }
  const beside = (
    /** @type {number} */ at,
    /** @type {number} */ size,
    /** @type {number} */ room,
  ) => `${Math.max(0, at + 16 + size > room ? at - 16 - size : at + 16)}px`;
  tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
  tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
}

/** @param {number[]} point */
function extendLasso(point) {
  const [[x, y], [lastX, lastY]] = [toMap(point), drawing.points.slice(-2)];
  if (!(Math.hypot(x - lastX, y - lastY) * camera().scale < LASSO_PIXELS)) {
    drawing.points.push(x, y);
  }
  repaint();
}

/** @param {PointerEvent} event */
function drag(event) {
  const [now, before] = [pointOf(event), pointers.get(event.pointerId)];
  if (!before) return showTip(event);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  const [dx, dy] = [now[0] - before[0], now[1] - before[1]];
  travelled += Math.hypot(dx, dy);
  pointers.set(event.pointerId, now);
  if (other) {
    const apart = (/** @type {number[]} */ [u, v]) => Math.hypot(u - other[0], v - other[1]) || 1;
    moveCamera({ factor: apart(now) / apart(before), at: other });
  } else if (isLassoing) extendLasso(now);
  else moveCamera({ dx, dy });
}

/** @param {PointerEvent} event */
function release(event) {
  if (!pointers.delete(event.pointerId)) return;
  const points = drawing.points.splice(0);
  if (event.type === "pointercancel") return repaint();
  if (points.length >= 6) {
    byId("lasso").ariaPressed = "false";
    return select({ kind: "lasso", points: points.map((value) => +value.toFixed(3)) });
  }
  if (travelled > CLICK_PIXELS) return;
  const { row, unit } = targetAt(pointOf(event));
  if (row >= 0) update({ row });
  else select(unit < 0 ? null : { kind: "unit", unit });
}

/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {number[]} step */
function stepToUnit([dx, dy]) {
  const from = state.selection?.kind === "unit" ? state.selection.unit : null;
  const row = clamp(from === null ? 0 : Math.floor(from / grid.cols) + dy, 0, grid.rows - 1);
  const unit = row * grid.cols + clamp(from === null ? 0 : from % grid.cols + dx, 0, grid.cols - 1);
  select({ kind: "unit", unit });
  reveal(unitX(unit), unitY(unit));
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const step = ARROWS[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (step && event.shiftKey) moveCamera({ dx: -KEY_PIXELS * step[0], dy: -KEY_PIXELS * step[1] });
  else if (step) stepToUnit(step);
  else if (["+", "=", "-"].includes(event.key)) {
    moveCamera({ factor: ZOOM_STEP ** (event.key === "-" ? -1 : 1) });
  } else return;
  event.preventDefault();
}

export function listenToMap() {
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    pointers.set(event.pointerId, pointOf(event));
    travelled = pointers.size > 1 ? Infinity : 0;
    isLassoing = event.shiftKey || byId("lasso").ariaPressed === "true";
    if (isLassoing) extendLasso(pointOf(event));
    byId("tip").hidden = true;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = drag;
  canvas.onpointerup = canvas.onpointercancel = release;
  canvas.onpointerleave = () => (byId("tip").hidden = true);
  canvas.onkeydown = pressKey;
  canvas.parentElement?.addEventListener("wheel", (event) => {
    event.preventDefault();
    byId("tip").hidden = true;
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    moveCamera({ factor: Math.exp(-pixels / 400), at: pointOf(event) });
  }, { passive: false });
  byId("zoom-in").onclick = () => moveCamera({ factor: ZOOM_STEP });
  byId("zoom-out").onclick = () => moveCamera({ factor: 1 / ZOOM_STEP });
  byId("fit").onclick = () => update({ view: { x: 0, y: 0, zoom: 1 } });
  byId("lasso").onclick =
    () => (byId("lasso").ariaPressed = String(byId("lasso").ariaPressed !== "true"));
  byId("show-names").onclick = () => update({ names: !state.names });
}
