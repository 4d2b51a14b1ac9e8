// Labels a page of photos in one action: a group that looks alike, or confident predictions.

import { call } from "./api.js";
import { button, classInput, count, fill, h, live, name } from "./dom.js";
import { photoGrid } from "./grid.js";
import { noPhotos, Queue } from "./queue.js";

const PAGE = 48;
const MOST_GROUPS = 50;
const MOST_BUTTONS = 24;

function asLots({ groups: found, waiting }) {
  const lot = ({ ids, label }) => ({ ids, items: (taken) => [{ ids: taken, label: null, offers: label ? [label] : [] }] });
  return { lots: found.map(lot), waiting };
}

export const groups = {
  size: PAGE,
  empty: noPhotos,
  /** Grouped afresh for each page, as other people label too. Few photos make fewer groups. */
  async find() {
    const inGroups = (limit) => call("GET", "groups", { query: { limit } });
    const found = await inGroups(MOST_GROUPS);
    const enough = Math.floor(1.6 * Math.sqrt(found.groups.reduce((sum, { size }) => sum + size, 0)));
    return asLots(enough > 0 && enough < MOST_GROUPS ? await inGroups(enough) : found);
  },
};

export const confident = {
  size: PAGE,
  empty: () => ["It is not sure of any unlabelled photo. ", h("a", { href: "#review/unlabelled" }, "Label some one by one"), "."],
  /** A prediction that the person has turned down is not offered again. */
  async find(_, strays) {
    const found = await call("GET", "review/confident");
    for (const group of found.groups) group.ids = group.ids.filter((id) => !strays.has(id));
    return asLots(found);
  },
};

export function byGroup(source, { signal }) {
  const queue = new Queue(source, draw, signal);
  const [photos, tally, submit] = [h("section.panel", { onmouseup: focus }), h("span.quiet"), h("button.primary")];
  const input = classInput({ placeholder: "Their class", "aria-label": "Their class", enterkeyhint: "done" });
  const [skipper, undoer] = [button(".plain", "Skip", () => queue.items.length && queue.skip()), h("button.plain", { onclick: () => queue.undo() }, "Undo")];
  const classes = live(".row", (labels) => labels.map((label) => button("", name(label), () => apply(label, true))));
  const form = h("form.other", { onsubmit, onkeydown: (event) => event.repeat && event.key === "Enter" && event.preventDefault() }, input, submit);
  let shown, grid;

  function onsubmit(event) {
    event.preventDefault();
    const label = input.value.trim();
    if (label) apply(label, shown?.offers.includes(label));
  }

  function apply(label, isOffered) {
    if (submit.disabled) return;
    input.value = "";
    const ticked = grid.chosen().map(({ id }) => id);
    queue.label(label, { ids: grid.seen().map(({ id }) => id), strays: shown.ids.filter((id) => !ticked.includes(id)), isOffered });
  }

  function draw() {
    const [item] = queue.items;
    tally.textContent = [queue.tally, queue.waiting > 0 && `Still looking at ${count(queue.waiting, "photo")}`].filter(Boolean).join(". ");
    skipper.disabled = !item;
    undoer.disabled = !queue.canUndo;
    if (!item) fill(photos, h(".hint", h("p", queue.notice)));
    else if (item !== shown) show(item);
    shown = item;
    drawButtons();
  }

  function show({ ids, offers: [offer], strays = [], wasSkipped }) {
    grid = photoGrid(drawButtons);
    grid.add(ids.map((id) => ({ id })), { chosen: ({ id }) => !strays.includes(id), eager: true });
    const question = offer ? ["Are these all ", name(offer), "?"] : "What are these?";
    fill(photos, h(".spread", h("h2", wasSkipped && "You skipped these before. ", question), grid.allOrNone), grid);
    if (offer) input.value = offer;
    scrollTo(0, 0);
    if (!document.activeElement.matches("input")) focus();
  }

  /** On a phone, the keyboard would cover the photos. */
  function focus() {
    if (matchMedia("(hover: hover)").matches) input.focus({ preventScroll: true });
  }

  /** Only photos that have been on screen can be labelled. The others come again. */
  function drawButtons() {
    const chosen = shown ? grid.seen() : [];
    submit.textContent = chosen.length ? `Label ${count(chosen.length, "photo")}` : "Label";
    submit.disabled = !chosen.length;
  }

  return {
    view: [photos, h("section.panel.naming", form, h(".row", classes, skipper, undoer, tally))],
    update(status) {
      const labels = Object.keys(status.classes).sort();
      classes.show(labels.length <= MOST_BUTTONS ? labels : []);
      return queue.update(status);
    },
  };
}
