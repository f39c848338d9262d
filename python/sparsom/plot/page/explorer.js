// Users' text reaches the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const packed = Uint8Array.from(atob(byId("data").textContent), (c) => c.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
const data = await new Response(unpacked).json();

const VIRIDIS = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"];
const BLUES = ["#f0f3f6", "#9ecae1", "#4292c6", "#08519c", "#08306b"];
const MOST_MATCHES = 12;
const map = byId("map");
const layers = [...data.layers, ...data.columns];
const view = { zoom: 1, x: 0, y: 0 };
let layer = layers[0];
let named = layers[0]; // The regions whose names stay on the map over other layers.
let selected = null;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const button = (onclick, ...children) => Object.assign(element("button", "", ...children), { onclick });
const pair = (left, right) => element("div", "pair", element("span", "", left), element("span", "quiet", right));
const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: Math.abs(value) < 1e3 ? 4 : 7 });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((a, b) => a + b, 0);

// Cells and layers

function outline(unit) {
  if (unit === null) return "";
  const [x, y] = data.centers[unit];
  return data.corners.map(([dx, dy]) => `${x + dx},${y + dy}`).join(" ");
}

const cells = data.centers.map((_, unit) => {
  const cell = document.createElementNS(map.namespaceURI, "polygon");
  cell.setAttribute("points", outline(unit));
  cell.dataset.unit = unit;
  return byId("cells").appendChild(cell);
});

function paint(colorOf) {
  cells.forEach((cell, unit) => {
    const color = colorOf(unit);
    cell.setAttribute("fill", color ?? "#fff");
    cell.setAttribute("stroke", color ?? "#ddd");
  });
}

function shade(ramp, share) {
  const at = share * (ramp.length - 1);
  const step = Math.min(Math.floor(at), ramp.length - 2);
  const channel = (color, i) => parseInt(color.slice(i, i + 2), 16);
  const mix = (i) => channel(ramp[step], i) * (step + 1 - at) + channel(ramp[step + 1], i) * (at - step);
  return `rgb(${[1, 3, 5].map((i) => Math.round(mix(i)))})`;
}

function showNumbers({ values, caption, ramp = VIRIDIS }) {
  const known = values.filter((value) => value !== null).sort((a, b) => a - b);
  const [low, high] = [known[0] ?? 0, known.at(-1) ?? 0];
  paint((unit) => (values[unit] === null ? null : shade(ramp, (values[unit] - low) / (high - low || 1))));
  const bar = element("div", "bar");
  bar.style.background = `linear-gradient(to right, ${ramp})`;
  byId("legend").replaceChildren(element("h2", "", caption), bar, pair(number(low), number(high)));
}

function showRegions({ codes, fills, regions }) {
  let alone = null;
  const sorted = [...regions].sort((a, b) => a.code - b.code);
  const keys = sorted.map(({ code, name, color }) => {
    const swatch = element("span", "swatch");
    swatch.style.background = color;
    return button(() => single(alone === code ? null : code), swatch, name);
  });
  function single(code) {
    alone = code;
    keys.forEach((key, at) => key.setAttribute("aria-pressed", sorted[at].code === code));
    paint((unit) => (codes[unit] < 0 ? null : code === null || codes[unit] === code ? fills[unit] : "#eee"));
  }
  single(null);
  byId("legend").replaceChildren(...keys);
}

function show(next) {
  layer = next;
  if (layer.regions) named = layer;
  (layer.regions ? showRegions : showNumbers)(layer);
  byId("borders").setAttribute("d", (layer.sides ?? []).map(([a, b]) => `M${a}L${b}`).join(""));
  byId("borders").setAttribute("stroke", layer.border ?? "none");
  byId("names").replaceChildren(...named.regions.map(({ name }) => element("span", "", name)));
  select(selected);
  hover(null);
  place();
}

const showChosen = () => show(layers[byId("layer").selectedIndex]);

// Zoom and pan

function place() {
  const { width, height } = map.getBoundingClientRect();
  if (!width || !height) return;
  const [[left, top], [right, bottom]] = data.bounds;
  const scale = 0.96 * view.zoom * Math.min(width / (right - left), height / (bottom - top));
  const x = width / 2 + view.x - (scale * (left + right)) / 2;
  const y = height / 2 + view.y - (scale * (top + bottom)) / 2;
  byId("world").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);

  // Each name takes the best spot in its region that is in view and still free.
  const tags = [...byId("names").children];
  const sizes = tags.map((tag) => [tag.offsetWidth, tag.offsetHeight]);
  const taken = [];
  named.regions.forEach(({ spots }, at) => {
    const [w, h] = sizes[at];
    const box = spots
      .map((unit) => [x + scale * data.centers[unit][0], y + scale * data.centers[unit][1]])
      .filter(([u, v]) => u > 0 && u < width && v > 0 && v < height)
      .map(([u, v]) => ({ x: clamp(u - w / 2, 0, width - w), y: clamp(v - h / 2, 0, height - h), w, h }))
      .find((a) => taken.every((b) => a.x > b.x + b.w || b.x > a.x + w || a.y > b.y + b.h || b.y > a.y + h));
    tags[at].style.visibility = box ? "visible" : "hidden";
    if (!box) return;
    taken.push(box);
    tags[at].style.transform = `translate(${Math.round(box.x)}px, ${Math.round(box.y)}px)`;
  });
}

// (x, y), measured from the middle of the view, stays where it is.
function zoom(factor, x = 0, y = 0) {
  const step = clamp(view.zoom * factor, 0.5, 60) / view.zoom;
  Object.assign(view, { zoom: view.zoom * step, x: x + (view.x - x) * step, y: y + (view.y - y) * step });
  place();
}

// Units

function describe(unit) {
  const where = `Row ${Math.floor(unit / data.cols)}, column ${unit % data.cols}`;
  const parts = [element("h2", "", pair(where, data.hits[unit] ? counted(data.hits[unit], "row") : "empty"))];
  if (layer.values && layer.values[unit] !== null) parts.push(pair(layer.caption, number(layer.values[unit])));
  for (const [name, count] of data.labels?.[unit] ?? []) parts.push(pair(name, number(count)));
  parts.push(element("p", "traits", data.traits[unit].join(", ")));
  return parts;
}

function select(unit) {
  selected = unit;
  byId("selected").setAttribute("points", outline(unit));
  if (unit === null) {
    const size = `${counted(sum(data.hits), "row")} on ${counted(cells.length, "unit")}.`;
    const help = "Click a unit for its nearest rows. Scroll to zoom and drag to pan. Where a layer counts rows, empty units are white.";
    byId("details").replaceChildren(element("p", "", size), element("p", "quiet", help));
    return;
  }
  const rows = data.rows[unit].map(([name, label, snippet]) =>
    element("li", "", element("b", "", name), " ", element("span", "quiet", label), element("div", "", snippet)));
  byId("details").replaceChildren(...describe(unit), element("ol", "", ...rows));
}

function hover(unit, event) {
  const tip = byId("tip");
  byId("hovered").setAttribute("points", outline(unit));
  tip.hidden = unit === null;
  if (unit === null) return;
  tip.replaceChildren(...describe(unit));
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size > room ? at - 16 - size : at + 16)}px`;
  tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
  tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
}

// Search: among the terms of sparse data, or the columns of a table

const words = data.index?.terms ?? data.columns.map(({ name }) => name);
const lowered = words.map((word) => word.toLowerCase());

function wordLayer(at) {
  if (!data.index) return data.columns[at];
  const { starts, units, counts } = data.index;
  const values = data.hits.map((hits) => (hits ? 0 : null));
  for (let i = starts[at]; i < starts[at + 1]; i++) values[units[i]] = counts[i];
  return { values, caption: `rows with ${words[at]}`, ramp: BLUES };
}

function search() {
  const typed = byId("search").value.trim();
  const query = typed.toLowerCase();
  const rank = (at) => (words[at] === typed ? 0 : lowered[at] === query ? 1 : lowered[at].startsWith(query) ? 2 : 3);
  const found = query ? [...words.keys()].filter((at) => lowered[at].includes(query)) : [];
  const best = found.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_MATCHES);
  byId("matches").replaceChildren(...best.map((at) => button(() => show(wordLayer(at)), words[at])));
  if (best.length) return show(wordLayer(best[0]));
  const omitted = data.index?.omitted ? ` The page leaves out the ${counted(data.index.omitted, "rarest term")}.` : "";
  if (query) byId("matches").append(`Nothing matches.${omitted}`);
  showChosen();
}

// Controls

const unitAt = ({ target }) => (target.dataset.unit === undefined ? null : Number(target.dataset.unit));
let press = null;

map.onpointerdown = (event) => {
  if (event.button) return;
  press = { x: event.clientX, y: event.clientY, from: { ...view }, unit: unitAt(event), moved: false };
  map.setPointerCapture(event.pointerId);
};
map.onpointermove = (event) => {
  if (!press) return hover(unitAt(event), event);
  const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
  press.moved ||= Math.hypot(dx, dy) > 4;
  if (!press.moved) return;
  Object.assign(view, { x: press.from.x + dx, y: press.from.y + dy });
  hover(null);
  place();
};
map.onpointerup = () => {
  if (press && !press.moved) select(press.unit);
  press = null;
};
map.onpointercancel = () => (press = null);
map.onpointerleave = () => hover(null);
map.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -data.cols, ArrowDown: data.cols }[event.key];
  if (!step) return;
  event.preventDefault();
  const next = selected === null ? 0 : selected + step;
  if (cells[next]) select(next);
};
map.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top, width, height } = map.getBoundingClientRect();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  zoom(Math.exp(-pixels / 500), event.clientX - left - width / 2, event.clientY - top - height / 2);
}, { passive: false });
byId("zoom-in").onclick = () => zoom(1.5);
byId("zoom-out").onclick = () => zoom(1 / 1.5);
byId("fit").onclick = () => {
  Object.assign(view, { zoom: 1, x: 0, y: 0 });
  place();
};
byId("show-names").onchange = ({ target }) => {
  byId("names").hidden = !target.checked;
  place();
};
byId("layer").append(...layers.map(({ name }) => new Option(name)));
byId("layer").onchange = () => {
  byId("search").value = "";
  search();
};
Object.assign(byId("search"), {
  oninput: search,
  hidden: !words.length,
  placeholder: data.index ? "Search for a term" : "Search for a column",
});
new ResizeObserver(place).observe(map);
showChosen();
