// One class's samples, the unlabelled ones, or those like one photo, with the ways to fix them.

import { call, segment } from "./api.js";
import { Change } from "./changes.js";
import { askForClass, button, classLink, count, dialog, fill, h, heading, name, toast } from "./dom.js";
import { photoGrid } from "./grid.js";
import { save } from "./outbox.js";

const PAGE = 60;
const HOW = "Select some to label or delete them. Shift-click selects a range.";

export function browse({ argument: label, reopen, signal }) {
  const [size, foot] = [h("span"), h(".row.centre")];
  const { grid, view } = fixable(reopen, async (ids) => {
    grid.drop(ids);
    if (!(await load(null, 1)) && label && !signal.aborted) location.replace("#teach");
  });
  let loading;

  /** Resolves to the number of photos. With a limit of 1, it only counts them. */
  async function load(cursor, limit = PAGE) {
    const query = { limit, cursor, ...(label ? { label } : { unlabeled: true }) };
    const page = await call("GET", "samples", { query }).catch((error) => (error.status === 404 ? { samples: [], total: 0 } : Promise.reject(error)));
    size.textContent = `${count(page.total, "photo")}. ${page.total ? HOW : ""}`;
    if (limit === PAGE) {
      grid.add(page.samples);
      fill(foot, page.next && button("", "Show more", () => load(page.next)));
    }
    return page.total;
  }

  async function update() {
    const now = label && (await findClass(label));
    if (signal.aborted) return;
    if (now && now.name !== label) return location.replace(classLink(now.name));
    if (label && !now) return fill(size, "There is no such class.");
    await (loading ??= load().catch((error) => {
      loading = null;
      throw error;
    }));
  }

  const actions = label ? [button("", "Rename or merge", () => rename(label)), button(".danger", "Delete class", () => removeClass(label))] : [];
  const back = h("a.back", { href: "#teach" }, "All classes");
  return { view: [back, heading(label ? name(label) : "Unlabelled", size, actions, grid.allOrNone), view(foot)], update };
}

export function similar({ argument: id = "", reopen }) {
  const [lead, path] = [h("span", "Looking through the photos…"), `samples/${segment(id)}`];
  const only = h("input", { type: "checkbox", onchange: load });
  const { grid, view } = fixable(reopen, load);
  let isWhole = false;

  async function load() {
    const query = { limit: PAGE - 1, unlabeled: only.checked };
    const chosen = JSON.stringify(grid.chosen());
    const [first, { samples, waiting }] = await Promise.all([call("GET", path), call("GET", `${path}/similar`, { query })]);
    if (chosen !== JSON.stringify(grid.chosen())) return;
    isWhole = !waiting;
    lead.textContent = waiting ? `Still looking at ${count(waiting, "photo")}.` : HOW;
    grid.drop();
    grid.add([first, ...samples], { caption: ({ label }) => label ?? "No label" });
  }

  return {
    view: [heading("More like this", lead, h("label.check", only, "Only unlabelled"), grid.allOrNone), view()],
    update: () => isWhole || grid.chosen().length || load(),
  };
}

/** A grid with a toolbar for the chosen photos. `changed` gets the ids of those that are no longer as shown. */
function fixable(reopen, changed) {
  const tools = h(".toolbar.row");
  const grid = photoGrid(() => {
    const chosen = grid.chosen();
    tools.hidden = !chosen.length;
    selected.textContent = `${chosen.length} selected`;
    unlabel.hidden = !chosen.some(({ label }) => label);
    mover.textContent = unlabel.hidden ? "Label as…" : "Move to…";
  });

  async function relabel(label, done) {
    const [change, ids] = [new Change(), []];
    const photos = grid.chosen().filter((photo) => photo.label !== label);
    for (const [was, some] of Map.groupBy(photos, (photo) => photo.label)) {
      ids.push(...(await change.label(some.map(({ id }) => id), label, { was })));
    }
    if (ids.length) change.offerUndo(`${done} ${count(ids.length, "photo")}`, reopen);
    await (ids.length < photos.length ? reopen() : changed(ids));
  }

  async function move() {
    const label = await askForClass(`Label ${count(grid.chosen().length, "photo")}`, "Name a class, old or new.", "Label");
    if (label) await relabel(label, "Labelled");
  }

  async function remove() {
    const photos = grid.chosen();
    const advice = h("p.quiet", "This cannot be undone. Predictions stop using them at once. What training has learned from them stays until a reset.");
    if (!(await dialog(`Delete ${count(photos.length, "photo")}?`, advice, { confirm: "Delete", danger: true }))) return;
    const erase = ({ id, label }) => save(() => call("DELETE", `samples/${segment(id)}`, { query: { if_label: label ?? "" }, seconds: 10 }));
    const kept = (await Promise.allSettled(photos.map(erase))).filter(({ reason }) => reason && reason.status !== 404);
    toast(`Deleted ${count(photos.length - kept.length, "photo")}`);
    if (kept.length) toast([`Kept ${count(kept.length, "photo")}. `, kept[0].reason.message], "bad");
    await (kept.length ? reopen() : changed(photos.map(({ id }) => id)));
  }

  const [selected, mover] = [h("strong"), button(".primary", "", move)];
  const unlabel = button("", "Remove label", () => relabel(null, "Removed the label of"));
  fill(tools, selected, mover, unlabel, button(".danger", "Delete", remove)).hidden = true;
  return { grid, view: (foot) => [grid, foot, tools] };
}

const classPath = (label) => `classes/${segment(label)}`;
const findClass = (label) => call("GET", classPath(label)).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

async function rename(label) {
  const target = await askForClass(["Rename ", name(label)], "The name of another class merges the two.", "Rename", label);
  if (!target || target === label) return;
  if ((await findClass(target))?.name === target.normalize()) {
    const advice = h("p.quiet", "For a day, the merge can be undone.");
    if (!(await dialog(["Merge ", name(label), " into ", name(target), "?"], advice, { confirm: "Merge" }))) return;
  }
  const change = new Change();
  const isMerged = await change.rename(classPath(label), target);
  location.replace(classLink(target));
  if (isMerged) change.offerUndo(["Merged ", name(label), " into ", name(target)], () => location.replace(classLink(label)));
}

async function removeClass(label) {
  const photos = count((await call("GET", classPath(label))).size, "photo");
  const keep = h("input", { type: "checkbox" });
  const body = [h("p", `This deletes its ${photos} too, unless you keep them. It cannot be undone.`), h("label.check", keep, `Keep its ${photos}, unlabelled`)];
  if (!(await dialog(["Delete ", name(label), "?"], body, { confirm: "Delete", danger: true }))) return;
  await call("DELETE", classPath(label), { query: { keep_images: keep.checked } });
  location.replace("#teach");
}
