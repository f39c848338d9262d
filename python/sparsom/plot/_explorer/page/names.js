// Writes the names of the regions in view, and from close by the titles of the rows.
import { data } from "./content.js";
import { button, byId, clamp, shortened } from "./dom.js";
import { inView } from "./dots.js";
import { allRows, spread, titleOf, unitX, unitY, xs, ys } from "./rows.js";
import { chosen } from "./selection.js";
import { select, state } from "./state.js";

const [MOST_TITLED, FONT] = [350, "system-ui, sans-serif"];
const TITLE_FONT = `11.5px ${FONT}`;
const hasTitles = data.names || (data.texts && !data.texts.areTerms);

/** Loads the fonts of all scripts ahead of time. The first use of one takes several frames. */
export function prepareFonts() {
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(1, 1).getContext("2d")
  );
  const titles = hasTitles ? Array.from(spread(allRows, 2000), titleOf) : [];
  const names = data.levels.flatMap((level) => level.names);
  const measure = (/** @type {string} */ font, /** @type {string[]} */ texts) =>
    Object.assign(pen, { font }).measureText([...new Set(texts.join(""))].join(" "));
  measure(TITLE_FONT, titles);
  for (const weight of [500, 700]) measure(`${weight} 13px ${FONT}`, names);
}

/** @typedef {{ x: number, y: number, width: number, height: number }} Box */

/**
 * Takes the box if it is still free.
 * @param {Box[]} taken
 * @param {Box} box
 */
function claim(taken, box) {
  const isFree = taken.every((other) =>
    box.x > other.x + other.width || other.x > box.x + box.width ||
    box.y > other.y + other.height || other.y > box.y + box.height
  );
  return isFree && taken.push(box) > 0;
}

/** @type {Map<string, HTMLButtonElement>} A tag is kept, so that it keeps the keyboard's focus. */
const tags = new Map();

/**
 * @param {CanvasRenderingContext2D} pen Only to measure with.
 * @param {import("./camera.js").Camera} view
 * @param {Box[]} taken
 */
function placeRegionNames(pen, { width, height, scale, left, top, level }, taken) {
  const wanted = new Set();
  // The names of the level before stay, until their middles leave the view.
  for (const at of state.names ? new Set([Math.max(level - 1, 0), level]) : []) {
    const { names, sizes, anchors, ofUnit } = data.levels[at];
    const isFine = at > 0 && at === level;
    const largest = Math.max(...sizes);
    for (const anchor of anchors) {
      const [region, u, v] = [
        ofUnit[anchor],
        left + scale * unitX(anchor),
        top + scale * unitY(anchor),
      ];
      if (!names[region] || u < 0 || u > width || v < 0 || v > height) continue;
      const share = Math.sqrt(sizes[region] / largest);
      const size = Math.round((isFine ? 13 : 13 + 6 * share) * clamp(width / 800, 0.72, 1));
      const lines = names[region].split(", ").slice(0, 4).map((word) => shortened(word, 26));
      pen.font = `${isFine ? 500 : 700} ${size}px ${FONT}`;
      const [w, h] = [
        Math.max(...lines.map((line) => pen.measureText(line).width)),
        1.15 * size * lines.length,
      ];
      const box = [0, -0.6, 0.6, -1.1, 1.1]
        .map((dy) => ({
          x: clamp(u - w / 2, 2, width - w - 2),
          y: clamp(v + (dy - 0.5) * h, 0, height - h),
          width: w,
          height: h,
        }))
        .find((box) => claim(taken, box));
      if (!box) continue;
      const key = `${at} ${anchor}`;
      const tag = tags.get(key) ?? byId("names").appendChild(
        button("", () => select({ kind: "region", level: at, region }), lines.join("\n")),
      );
      tags.set(key, tag);
      wanted.add(key);
      tag.className = isFine ? "fine" : "";
      tag.style.fontSize = `${size}px`;
      tag.style.transform = `translate(${Math.round(box.x)}px, ${Math.round(box.y)}px)`;
    }
  }
  for (const [key, tag] of tags) if (!wanted.has(key) && tags.delete(key)) tag.remove();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 */
export function paintNames(pen, view) {
  /** @type {Box[]} */
  const taken = [];
  placeRegionNames(pen, view, taken);
  const isClose = state.view.zoom > 1.2 || inView.rows.length <= 60;
  if (!state.names || !hasTitles || !isClose || inView.rows.length > MOST_TITLED) return;
  Object.assign(pen, {
    font: TITLE_FONT,
    textBaseline: "middle",
    lineWidth: 3,
    lineJoin: "round",
  });
  Object.assign(pen, { strokeStyle: "#fffc", fillStyle: "#30383f" });
  for (const row of [...inView.rows].sort((a, b) => chosen.isLit[b] - chosen.isLit[a])) {
    const [title, x, y] = [
      titleOf(row),
      view.left + view.scale * xs[row] + 7,
      view.top + view.scale * ys[row],
    ];
    if (!claim(taken, { x, y: y - 7, width: pen.measureText(title).width, height: 14 })) continue;
    pen.strokeText(title, x, y);
    pen.fillText(title, x, y);
  }
}
