// A grid of photos to choose from, one at a time or by range, each with a large view.

import { button, fill, h, SETTLING_SECONDS, sleep } from "./dom.js";
import { icon } from "./icons.js";
import { isLoaded, sampleImage } from "./images.js";
import { name } from "./parts.js";
import { showLarge } from "./viewer.js";
import { dateAndTime } from "./words.js";

const fileName = (photo) => photo.name?.split("/").at(-1);
const isChosen = ({ tile }) => tile.ariaPressed === "true";
const isOpen = ({ tile }) => !tile.disabled;

/** `onchange` hears of each choice, and of each photo that has been seen or is gone. `eager` loads them all at once. */
export function photoGrid(onchange, { caption = fileName, eager = false } = {}) {
  let cells = [];
  let anchor;
  const seen = new WeakSet();
  // The observer knows what each scrolling area cuts off, and no bar lies over one.
  const watcher = new IntersectionObserver(async (entries) => {
    await sleep(SETTLING_SECONDS);
    for (const { target, intersectionRatio } of entries) if (intersectionRatio >= 0.6) seen.add(target);
    onchange();
  }, { threshold: 0.6 });
  const find = (id) => cells.find(({ photo }) => photo.id === id);

  function choose(some, chosen) {
    for (const { tile } of some.filter(isOpen)) tile.ariaPressed = chosen;
    onchange();
  }

  function enlarge(id) {
    const choice = { has: (each) => isChosen(find(each)), set: (each, chosen) => choose([find(each)], chosen) };
    return showLarge(cells.filter(isOpen).map(({ photo }) => photo.id), id, { choice });
  }

  function cell(photo, chosen) {
    function onclick({ shiftKey }) {
      const [from, to] = [cells.indexOf(shiftKey && cells.includes(anchor) ? anchor : self), cells.indexOf(self)].sort((a, b) => a - b);
      choose(cells.slice(from, to + 1), shiftKey && from < to ? isChosen(anchor) : !isChosen(self));
      anchor = self;
    }
    const image = sampleImage(photo.id, "", photo.name);
    if (photo.labeled_at) image.title += `\nLabelled ${dateAndTime(photo.labeled_at)}`;
    for (const [key, value] of Object.entries(photo.metadata ?? {})) image.title += `\n${key}: ${value}`;
    const text = caption(photo);
    const attributes = { onclick, "data-id": photo.id, "aria-label": text ?? "Photo", "aria-pressed": String(chosen), tabindex: -1 };
    const tile = h("button.tile", attributes, eager ? image.load() : image, h("span.tick", icon("tick")), text && h("span.file", name(text)));
    const zoom = button(".zoom", icon("enlarge"), () => void enlarge(photo.id), { "aria-label": "Large view", title: "Large view", tabindex: -1 });
    const self = { photo, image, tile, zoom, element: h(".cell", { ongone: () => grid.withdraw([photo.id]) }, tile, zoom) };
    return self;
  }

  /** Tab stops at one photo, and the arrows lead to the others. */
  function stopAt(one) {
    for (const each of cells) each.tile.tabIndex = each.zoom.tabIndex = each === one ? 0 : -1;
  }

  function onkeydown(event) {
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step) return;
    event.preventDefault();
    let at = cells.findIndex(({ element }) => element.contains(event.target)) + step;
    while (cells[at] && !isOpen(cells[at])) at += step;
    if (!cells[at]) return;
    stopAt(cells[at]);
    cells[at].tile.focus();
  }

  // They are watched all at once, or an early Enter would label only the first few.
  function watch() {
    const open = cells.filter(isOpen);
    if (eager && open.every(({ image }) => isLoaded(image))) for (const { image } of open) watcher.observe(image);
  }

  const photosOf = (some) => some.map(({ photo }) => photo);
  // A click leaves the focus where it is, so that Enter still labels.
  const grid = Object.assign(h(".samples", { onkeydown, onmousedown: (event) => event.preventDefault() }), {
    allOrNone: h(".row", button(".plain", "All", () => choose(cells, true)), button(".plain", "None", () => choose(cells, false))),
    chosen: () => photosOf(cells.filter(isChosen)),
    unchosen: () => photosOf(cells.filter((each) => isOpen(each) && !isChosen(each))),
    /** Whether the photo has been on screen. */
    wasSeen: ({ id }) => seen.has(find(id).image),
    /** A photo that is shown already, and has not changed, keeps its tile and its tick. */
    show(photos, chosen = () => false) {
      const old = new Map(cells.map((each) => [JSON.stringify(each.photo), each]));
      cells = photos.map((photo) => old.get(JSON.stringify(photo)) ?? cell(photo, chosen(photo)));
      if (cells.length !== grid.children.length || cells.some(({ element }, at) => grid.children[at] !== element)) {
        fill(grid, cells.map(({ element }) => element));
        stopAt(cells[0]);
      }
      onchange();
    },
    /** They can no longer be chosen, and keep their place so that no other moves. */
    withdraw(ids) {
      const going = cells.filter((each) => isOpen(each) && ids.includes(each.photo.id));
      if (!going.length) return;
      for (const { tile } of going) Object.assign(tile, { ariaPressed: false, disabled: true });
      stopAt(cells.find(isOpen));
      watch();
      onchange();
    },
  });
  grid.addEventListener("load", watch, { capture: true });
  return grid;
}
