// Colours as the four bytes of a pixel, with red in the lowest.

export const VIRIDIS = [
  "#440154",
  "#472d7b",
  "#3b528b",
  "#2c728e",
  "#21918c",
  "#28ae80",
  "#5ec962",
  "#addc30",
  "#fde725",
];
export const DIVERGING = ["#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b"];
export const BLUES = ["#f7fafc", "#9ecae1", "#4292c6", "#08519c"];

/** @param {string} hex */
export function pixelOf(hex) {
  const byte = (/** @type {number} */ at) => parseInt(hex.slice(at, at + 2), 16);
  return (0xff000000 | byte(5) << 16 | byte(3) << 8 | byte(1)) >>> 0;
}

/** @param {number} pixel */
export const cssOf = (pixel) => `rgb(${pixel & 255},${pixel >> 8 & 255},${pixel >> 16 & 255})`;

export const WHITE = pixelOf("#ffffff");
export const GREY = pixelOf("#b9bfc5");

/**
 * @param {number} from
 * @param {number} to
 * @param {number} share Of the way.
 */
export function mixed(from, to, share) {
  const channel = (/** @type {number} */ shift) =>
    Math.round((from >> shift & 255) * (1 - share) + (to >> shift & 255) * share) << shift;
  return (0xff000000 | channel(16) | channel(8) | channel(0)) >>> 0;
}

/**
 * The colour for a share from 0 to 1, or grey for NaN.
 * @param {string[]} ramp
 */
export function shading(ramp) {
  const shades = Uint32Array.from({ length: 256 }, (_, step) => {
    const at = (step / 255) * (ramp.length - 1);
    const before = Math.min(Math.floor(at), ramp.length - 2);
    return mixed(pixelOf(ramp[before]), pixelOf(ramp[before + 1]), at - before);
  });
  return (/** @type {number} */ share) =>
    Number.isNaN(share) ? GREY : shades[Math.round(255 * Math.max(0, Math.min(1, share)))];
}
