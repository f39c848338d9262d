// Connects the controls, and shows the first view.
import { data } from "./content.js";
import { layers } from "./layers.js";
import { camera } from "./camera.js";
import { prepareBorders } from "./cells.js";
import { byId, element } from "./dom.js";
import { prepareDots } from "./dots.js";
import { listenToMap } from "./gestures.js";
import { listenForLegend } from "./legend.js";
import { prepareFonts } from "./names.js";
import { listenForPanel } from "./panel.js";
import { hasProfiles, showProfiles } from "./profiles.js";
import { prepareSearch } from "./search.js";
import { onChange, restoreFragment, select, state, update } from "./state.js";

const HELP =
  "Scroll or pinch to zoom, and drag to pan. Click a dot to read its row, or a name to " +
  "list a region. Drag with Shift for a lasso. Keys: / searches, Escape closes, and on the map " +
  "arrows move and + and − zoom.";
const searchField = /** @type {HTMLInputElement} */ (byId("search"));
const layerChoice = /** @type {HTMLSelectElement} */ (byId("layer"));

layerChoice.append(...layers.map(({ name }) => new Option(name)));
layerChoice.onchange = () => update({ layer: layerChoice.selectedIndex });
searchField.oninput = () => update({ query: searchField.value, selection: null, row: null });
Object.assign(byId("show-profiles"), { hidden: !hasProfiles, onclick: showProfiles });
byId("about").append(element("p", "", HELP), element("p", "", data.contents));
document.onkeydown = (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) {
    if (state.row === null) select(null);
    else update({ row: null });
    event.preventDefault();
  } else if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    searchField.focus();
    event.preventDefault();
  }
};
onChange(["layer", "query", "names"], () => {
  layerChoice.selectedIndex = state.layer;
  if (searchField.value !== state.query) searchField.value = state.query;
  byId("show-names").ariaPressed = String(state.names);
});
listenToMap();
listenForLegend();
listenForPanel();
addEventListener("hashchange", restoreFragment);
restoreFragment();
requestAnimationFrame(() =>
  setTimeout(() => {
    prepareSearch();
    prepareBorders();
    prepareDots(camera());
    prepareFonts();
    document.body.dataset.ready = "true";
  })
);
