// A grid of photos to choose from, one at a time or by range, each with a large view.

import { call, segment } from "./api.js";
import { button, dateAndTime, dialog, h, name, similarLink, sleep } from "./dom.js";
import { isLoaded, sampleImage } from "./images.js";

/** `onchange` hears of each choice, and of each photo that has been seen or is gone. */
export function photoGrid(onchange) {
  let cells = [];
  let anchor;
  const seen = new WeakSet();
  // A bar may cover the window's foot. In the first moment, a press was meant for what stood there before.
  const watcher = new IntersectionObserver(async (entries) => {
    await sleep(0.3);
    for (const { target, isIntersecting } of entries) if (isIntersecting) seen.add(target);
    onchange();
  }, { rootMargin: "0px 0px -110px", threshold: 0.5 });

  function choose(some, isChosen) {
    for (const { tile } of some) tile.ariaPressed = isChosen;
    onchange();
  }

  function cell(photo, { chosen = () => false, eager = false, caption = ({ name: file }) => file?.split("/").at(-1) }) {
    function onclick({ shiftKey }) {
      const [from, to] = [cells.indexOf(shiftKey && cells.includes(anchor) ? anchor : self), cells.indexOf(self)].sort((a, b) => a - b);
      choose(cells.slice(from, to + 1), shiftKey && from < to ? isChosen(anchor) : !isChosen(self));
      anchor = self;
    }
    const image = sampleImage(photo.id, "", photo.name);
    if (photo.labeled_at) image.title += `, labelled ${dateAndTime(photo.labeled_at)}`;
    for (const [key, value] of Object.entries(photo.metadata ?? {})) image.title += `\n${key}: ${value}`;
    // A click leaves the focus where it is, so that Enter still labels.
    const attributes = { onclick, onmousedown: (event) => event.preventDefault(), "aria-label": photo.name ?? photo.id, "aria-pressed": String(chosen(photo)) };
    const tile = h("button.tile", attributes, eager ? image.load() : image, caption(photo) && h("span.file", name(caption(photo))));
    const zoom = button(".zoom", "⤢", () => showLarge(photo.id), { "aria-label": "Large view", title: "Large view" });
    const self = { photo, image, tile, element: h(".cell", { ongone: () => grid.drop([photo.id]) }, tile, zoom) };
    return self;
  }

  const grid = Object.assign(h(".samples"), {
    allOrNone: h(".row.end", button(".plain", "All", () => choose(cells, true)), button(".plain", "None", () => choose(cells, false))),
    chosen: () => cells.filter(isChosen).map(({ photo }) => photo),
    /** The chosen photos that have been on screen. */
    seen: () => cells.filter((each) => isChosen(each) && seen.has(each.image)).map(({ photo }) => photo),
    add(photos, options = {}) {
      const added = photos.map((photo) => cell(photo, options));
      cells.push(...added);
      grid.append(...added.map(({ element }) => element));
    },
    /** By default, all of them. */
    drop(ids = cells.map(({ photo }) => photo.id)) {
      for (const { photo, element } of cells) if (ids.includes(photo.id)) element.remove();
      cells = cells.filter(({ photo }) => !ids.includes(photo.id));
      onchange();
    },
  });
  // All at once, or an early Enter would label only the first few.
  const watch = () => cells.every(({ image }) => isLoaded(image)) && cells.forEach(({ image }) => watcher.observe(image));
  grid.addEventListener("load", watch, { capture: true });
  grid.addEventListener("gone", watch);
  return grid;
}

const isChosen = ({ tile }) => tile.ariaPressed === "true";

export async function showLarge(id) {
  const { name: file, metadata, history } = await call("GET", `samples/${segment(id)}`);
  const given = ({ label, time, by }) => h("li", label ? name(label) : "No label", h("span.quiet", ` ${dateAndTime(time)}`, by && [", by ", name(by)]));
  await dialog(name(file ?? "Photo"), [
    h(".stage.large", sampleImage(id, "The photo", file).load()),
    Object.keys(metadata).length > 0 && h("p.quiet", Object.entries(metadata).map(([key, value]) => `${key}: ${value}`).join(", ")),
    history.length > 0 && h("ol.history", history.toReversed().map(given)),
    h("a", { href: similarLink(id) }, "More like this"),
  ], { cancel: "Close" });
}
