// One class's samples, the unlabelled ones, or those like one photo, with the ways to fix them.

import { call, nullOn, segment } from "./api.js";
import { Change } from "./changes.js";
import { dialog } from "./dialogs.js";
import { button, fill, h, isDialogOpen } from "./dom.js";
import { photoGrid } from "./grid.js";
import { icon } from "./icons.js";
import { askForClass, askForTags, isSameLabel, labelOf, labelText } from "./labels.js";
import { fail, tell } from "./messages.js";
import { save } from "./outbox.js";
import { check, checkbox, classLink, heading, name, scroller } from "./parts.js";
import { addPhotos, photoButtons } from "./photos.js";
import { classWord, isTagging } from "./state.js";
import { count } from "./words.js";

const PAGE = 60;
const MOST_AT_ONCE = 1000;
const HOW = "Select some to label or delete them. Shift-click selects a range.";

const classPath = (label) => `classes/${segment(label)}`;
const findClass = (label) => call("GET", classPath(label)).catch(nullOn(404));
const withLabel = (photo) => labelText(labelOf(photo));

export function browse({ argument, refresh, signal }) {
  const label = argument || null;
  const [size, more] = [h("span"), button("", "Show more", showMore, { hidden: true })];
  const { grid, view } = fixable(async () => {
    if (!(await load()) && label && !signal.aborted) location.replace("#teach");
  }, label && isTagging() ? withLabel : undefined);
  let wanted = PAGE;
  let shown;

  const list = async (limit, cursor) =>
    (await call("GET", "samples", { query: { limit, cursor, ...(label ? { label } : { unlabeled: true }) } }).catch(nullOn(404))) ?? { samples: [], total: 0 };
  const signature = ({ total, samples }) => `${total} ${samples[0]?.id}`;
  const showSize = ({ total }) => fill(size, `${count(total, "photo")}. `, total > 0 && h("span.how", HOW));

  /** Resolves to the number of photos. */
  async function load() {
    const samples = [];
    let page;
    do {
      page = await list(Math.min(wanted - samples.length, MOST_AT_ONCE), page?.next);
      samples.push(...page.samples);
    } while (page.next && samples.length < wanted);
    shown = signature({ ...page, samples });
    showSize(page);
    grid.show(samples);
    more.hidden = !page.next;
    return page.total;
  }

  function showMore() {
    wanted += PAGE;
    return load();
  }

  async function update() {
    const now = label && (await findClass(label));
    if (signal.aborted) return;
    if (now && now.name !== label) return location.replace(classLink(now.name));
    const newest = await list(1);
    // New photos wait while the person is choosing among the old ones.
    if (signature(newest) !== shown && !grid.chosen().length && !isDialogOpen()) await load();
    if (label && !now) fill(size, `There is no such ${classWord()}.`);
    else showSize(newest);
  }

  const add = (adding) => adding.finally(refresh);
  const actions = label && [button("", "Rename or merge", () => rename(label)), button(".danger", `Delete ${classWord()}`, () => removeClass(label))];
  const back = h("a.back", { href: "#teach" }, icon("before"), isTagging() ? "All tags" : "All classes");
  return {
    title: label ?? "Unlabelled",
    view: view([back, heading(label ? name(label) : "Unlabelled", size, photoButtons(() => label, add), actions, grid.allOrNone)], h(".row.centre", more)),
    update,
    drop: (files) => add(addPhotos(files, label)),
  };
}

export function similar({ argument: id = "" }) {
  const [lead, path] = [h("span", "Looking through the photos…"), `samples/${segment(id)}`];
  const only = checkbox(false, { onchange: load });
  const { grid, view } = fixable(load, withLabel);
  let isWhole = false;

  async function load() {
    const query = { limit: PAGE - 1, unlabeled: only.checked };
    const chosen = JSON.stringify(grid.chosen());
    const found = await Promise.all([call("GET", path), call("GET", `${path}/similar`, { query })]).catch(nullOn(404));
    if (chosen !== JSON.stringify(grid.chosen())) return;
    const [first, { samples, waiting }] = found ?? [null, { samples: [] }];
    isWhole = !waiting;
    lead.textContent = !found ? "That photo is no longer stored." : waiting ? `Still looking at ${count(waiting, "photo")}.` : HOW;
    grid.show(found ? [first, ...samples] : []);
  }

  return {
    title: "More like this",
    view: view(heading("More like this", lead, check(only, "Only unlabelled"), grid.allOrNone)),
    update: () => isWhole || grid.chosen().length || isDialogOpen() || load(),
  };
}

/** A grid with a toolbar for the chosen photos. `reload` is called after each change to them. */
function fixable(reload, caption) {
  const tools = h(".toolbar.row", { hidden: true });
  const grid = photoGrid(() => {
    const chosen = grid.chosen();
    tools.hidden = !chosen.length;
    selected.textContent = `${chosen.length} selected`;
    unlabel.hidden = !chosen.some((photo) => labelOf(photo));
    mover.textContent = isTagging() ? "Tags…" : unlabel.hidden ? "Label as…" : "Move to…";
  }, { caption });

  /** `labelFor` gives the new label for an old one. */
  async function relabel(photos, labelFor, done) {
    const [change, ids] = [new Change(), []];
    for (const some of Map.groupBy(photos, (photo) => JSON.stringify(labelOf(photo))).values()) {
      const was = labelOf(some[0]);
      if (!isSameLabel(was, labelFor(was))) ids.push(...(await change.label(some.map(({ id }) => id), labelFor(was), { was })));
    }
    if (ids.length) change.offerUndo(`${done} ${count(ids.length, "photo")}`, () => grid.isConnected && reload());
    await reload();
  }

  async function move() {
    const photos = grid.chosen();
    if (isTagging()) {
      const apply = await askForTags(`Tags of ${count(photos.length, "photo")}`, photos.map((photo) => photo.labels ?? []));
      return apply && relabel(photos, (was) => apply(was ?? []), "Tagged");
    }
    const label = await askForClass(`Label ${count(photos.length, "photo")}`, "Label");
    if (label) await relabel(photos, () => label, "Labelled");
  }

  async function remove() {
    const photos = grid.chosen();
    const advice = h("p.quiet", "This cannot be undone. Predictions stop using them at once. What training has learned from them stays until a reset.");
    if (!(await dialog(`Delete ${count(photos.length, "photo")}?`, advice, { confirm: "Delete", danger: true }))) return;
    const seen = ({ label, labels }) => (labels ? { if_labels: JSON.stringify(labels) } : { if_label: label ?? "" });
    const erase = (photo) => save(() => call("DELETE", `samples/${segment(photo.id)}`, { query: seen(photo), seconds: 10 }));
    const kept = (await Promise.allSettled(photos.map(erase))).filter(({ reason }) => reason && reason.status !== 404);
    tell(`Deleted ${count(photos.length - kept.length, "photo")}`);
    if (kept.length) fail(`Kept ${count(kept.length, "photo")}. ${kept[0].reason.message}`);
    await reload();
  }

  const [selected, mover] = [h("strong"), button(".primary", "", move)];
  const unlabel = button("", "Remove label", () => relabel(grid.chosen(), () => null, "Removed the label of"));
  fill(tools, selected, mover, unlabel, button(".danger", "Delete", remove));
  return { grid, view: (top, foot) => h(".whole.browse", scroller(".stack", "Photos", top, grid, foot), tools) };
}

async function rename(label) {
  const target = await askForClass(["Rename ", name(label)], "Rename", { advice: `The name of another ${classWord()} merges the two.`, value: label });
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
  const photos = isTagging() ? "photos that have no other tag" : count((await call("GET", classPath(label))).size, "photo");
  const keep = checkbox(false);
  const body = [h("p", `This deletes its ${photos} too, unless you keep them. It cannot be undone.`), check(keep, `Keep its ${photos}, unlabelled`)];
  if (!(await dialog(["Delete ", name(label), "?"], body, { confirm: "Delete", danger: true }))) return;
  await call("DELETE", classPath(label), { query: { keep_images: keep.checked } });
  location.replace("#teach");
}
