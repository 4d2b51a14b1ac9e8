// The two ways to show what is to be labelled: a page of photos, or one at a time.
// A desk has a `view`, and `draw(item)`, which returns whether the item is on screen. `verb` and `store` are for answers.js.

import { button, fill, h } from "./dom.js";
import { photoGrid } from "./grid.js";
import { icon } from "./icons.js";
import { isLoaded } from "./images.js";
import { empty, link, scroller, similarLink } from "./parts.js";
import { inspectAgain, sampleStage } from "./stage.js";
import { isInspecting, isTagging } from "./state.js";
import { showLarge } from "./viewer.js";
import { count } from "./words.js";

const [GAP, LEAST_SIDE, MOST_SIDE] = [8, 76, 260];
const idsOf = (photos) => photos.map(({ id }) => id);

export function byGroup(queue, redraw) {
  const [area, foot] = [scroller("", "Photos"), h(".spread")];
  const ticks = h("span.quiet");
  let shown, grid;

  /** Only photos that have been on screen are answered. The others come again. */
  const seen = (photos) => idsOf(photos.filter(grid.wasSeen));

  function show(item) {
    const mine = photoGrid(() => mine === grid && changed(item), { eager: true });
    const unticked = item.unticked ?? [];
    [shown, grid] = [item, mine];
    fill(area, grid).scrollTo(0, 0);
    fill(foot, ticks, grid.allOrNone);
    grid.show(item.ids.map((id) => ({ id })), ({ id }) => !unticked.includes(id));
    fit();
  }

  /** The item keeps the unticks, for when it comes back. */
  function changed(item) {
    const chosen = grid.chosen();
    const unseen = chosen.length - seen(chosen).length;
    item.unticked = idsOf(grid.unchosen());
    ticks.textContent = `${chosen.length} ticked${unseen && unseen < chosen.length ? `. Scroll to see ${unseen} more.` : ""}`;
    redraw();
  }

  /** The photos are as large as they can be while they all fit. */
  function fit() {
    if (!grid || !area.clientWidth) return;
    const [width, height, photos] = [area.clientWidth, area.clientHeight, grid.children.length];
    const pitch = (columns) => width / columns;
    let columns = Math.ceil(width / MOST_SIDE);
    while (Math.ceil(photos / columns) * pitch(columns) > height && pitch(columns + 1) - GAP >= LEAST_SIDE) columns += 1;
    grid.style.setProperty("--columns", columns);
  }
  new ResizeObserver(fit).observe(area);

  const isDeclining = () => queue.declines && seen(grid.unchosen()).length > 0;
  return {
    view: h(".photos", { ongone: ({ target }) => queue.lose([target.dataset.id], "Those photos have been deleted") }, area, foot),
    draw(item) {
      if (item !== shown) show(item);
      grid.withdraw(idsOf([...grid.chosen(), ...grid.unchosen()]).filter((id) => !item.ids.includes(id)));
      return true;
    },
    verb() {
      const photos = seen(grid.chosen()).length;
      if (photos) return `${isTagging() ? "Tag" : "Label"} ${count(photos, "photo")}`;
      return !grid.chosen().length && isDeclining() ? "None of these" : null;
    },
    store: (label, isOffered) => queue.label(label, { ids: seen(grid.chosen()), strays: seen(grid.unchosen()), isOffered }),
  };
}

export function byPhoto(queue, redraw) {
  const [photo, upcoming] = [h(".single"), h(".upcoming")];
  let shown;

  function show({ ids: [id], image, file, hasHeat, isBlind }) {
    const findDefect = (each) => hasHeat && isInspecting() && inspectAgain(each);
    const enlarge = () => void showLarge(queue.items.flatMap(({ ids }) => ids), id, { findDefect });
    const zoom = button(".zoom", icon("enlarge"), enlarge, { "aria-label": "Large view", title: "Large view" });
    fill(photo, sampleStage(id, image, () => findDefect(id)), zoom, h(".spread", h("p.file", file), !isBlind && link(similarLink(id), "More like this")));
  }

  const view = h(".photos", { ongone: ({ target }) => queue.lose([target.dataset.id], "That photo has been deleted") }, photo, upcoming);
  view.addEventListener("load", redraw, { capture: true });
  return {
    view,
    hasDigits: true,
    draw(item) {
      fill(upcoming, queue.items.slice(1).map(({ image }) => image));
      if (item === shown && photo.contains(item.image)) return true;
      shown = isLoaded(item.image) ? item : null;
      if (shown) show(item);
      else fill(photo, empty("photo", "Loading the photo…"), h("", { hidden: true }, item.image));
      return Boolean(shown);
    },
    verb: () => (isTagging() ? "Save" : "Label"),
    store: (label, isOffered) => queue.label(label, { isOffered }),
  };
}
