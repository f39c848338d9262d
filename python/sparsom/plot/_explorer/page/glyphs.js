// Each unit's profile as a small fan, with a wedge for the mean of each column.
import { unitsInView } from "./cells.js";
import { data } from "./content.js";
import { nHeld, nUnits, unitX, unitY } from "./rows.js";

const [MOST_WEDGES, MOST_GLYPHS] = [12, 2500];

/** @param {import("./content.js").NumberColumn} column */
function wedgeOf(column) {
  const [sums, counts] = [new Float64Array(nUnits), new Uint32Array(nUnits)];
  for (let row = 0; row < nHeld; row++) {
    if (data.units[row] < 0 || Number.isNaN(column.values[row])) continue;
    sums[data.units[row]] += column.values[row];
    counts[data.units[row]]++;
  }
  const means = sums.map((sum, unit) => sum / counts[unit]);
  const low = means.reduce((least, mean) => (mean < least ? mean : least), Infinity);
  const high = means.reduce((most, mean) => (mean > most ? mean : most), -Infinity);
  return { column, means, low, high };
}

/** @type {ReturnType<typeof wedgeOf>[] | null} */
let knownWedges = null;

export function wedges() {
  const profiled = data.columns.slice(0, Math.min(data.medians.length, MOST_WEDGES));
  knownWedges ??= profiled.flatMap((column) => (column.kind === "number" ? [wedgeOf(column)] : []));
  return knownWedges;
}

/**
 * The pen draws in the map's own coordinates. From too far away, there are no glyphs.
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./camera.js").Camera} view
 */
export function paintGlyphs(pen, view) {
  const [units, all] = [unitsInView(view, MOST_GLYPHS) ?? [], wedges()];
  all.forEach(({ means, low, high }, place) => {
    const [start, end] = [place, place + 1].map((at) => 2 * Math.PI * (at / all.length - 0.25));
    pen.fillStyle = data.palette[place];
    for (const unit of units.filter((unit) => !Number.isNaN(means[unit]))) {
      pen.beginPath();
      pen.moveTo(unitX(unit), unitY(unit));
      pen.arc(
        unitX(unit),
        unitY(unit),
        0.08 + (0.39 * (means[unit] - low)) / (high - low || 1),
        start,
        end,
      );
      pen.fill();
    }
  });
}
