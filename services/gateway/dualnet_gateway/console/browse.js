// One class's samples, or the unlabelled ones, with the ways to fix them.

import { call, deleteSample, sampleImage, segment, setLabel } from "./api.js";
import { askForClass, button, classLink, count, dateAndTime, dialog, fill, h, heading, name, toast } from "./dom.js";

const PAGE = 60;

export function browse({ argument: label }) {
  const path = label && `classes/${segment(label)}`;
  const [grid, size, tools, foot] = [h(".samples"), h("span"), h(".toolbar.row"), h(".row.centre")];
  const chosen = new Map();
  let total = 0;

  async function load(cursor) {
    const query = { limit: PAGE, ...(label ? { label } : { unlabeled: true }), ...(cursor && { cursor }) };
    const page = await call("GET", "samples", { query });
    total = page.total;
    grid.append(...page.samples.map(tile));
    fill(foot, page.next && button("", "Show more", () => load(page.next)));
    drawTools();
  }

  function tile({ id, name: fileName, metadata, labeled_at }) {
    function onclick() {
      if (!chosen.delete(id)) chosen.set(id, element);
      element.ariaPressed = chosen.has(id);
      drawTools();
    }
    const image = sampleImage(id, "", fileName);
    if (labeled_at) image.title += `, labelled ${dateAndTime(labeled_at)}`;
    for (const [key, value] of Object.entries(metadata)) image.title += `\n${key}: ${value}`;
    const caption = fileName && h("span.file", fileName.split("/").at(-1));
    const element = h("button.tile", { onclick, "aria-label": fileName ?? id, "aria-pressed": "false" }, image, caption);
    return element;
  }

  function drawTools() {
    size.textContent = `${count(total, "photo")}. ${total ? "Select some to label or delete them." : ""}`;
    fill(tools, chosen.size > 0 && [
      h("strong", `${chosen.size} selected`),
      button(".primary", label ? "Move to…" : "Label as…", move),
      label && button("", "Remove label", () => applyToChosen((id) => setLabel(id, null), "Removed the label of")),
      button(".danger", "Delete", remove),
    ]);
  }

  async function applyToChosen(change, done) {
    const photos = chosen.size;
    try {
      for (const [id, element] of chosen) {
        await change(id);
        element.remove();
        chosen.delete(id);
        total -= 1;
      }
    } finally {
      drawTools();
    }
    toast(`${done} ${count(photos, "photo")}`);
    if (label && !total) location.hash = "teach";
  }

  async function move() {
    const target = await askForClass(`Label ${count(chosen.size, "photo")}`, "Name a class, old or new.", "Label");
    if (target && target !== label) await applyToChosen((id) => setLabel(id, target), "Labelled");
  }

  async function remove() {
    const advice = h("p.quiet", "Predictions stop using them at once. What training has learned from them stays until a reset.");
    const agreed = await dialog(`Delete ${count(chosen.size, "photo")}?`, advice, { confirm: "Delete", danger: true });
    if (agreed) await applyToChosen(deleteSample, "Deleted");
  }

  async function rename() {
    const target = await askForClass(["Rename ", name(label)], "The name of another class merges the two.", "Rename", label);
    if (!target || target === label) return;
    if (Object.hasOwn((await call("GET", "classes")).classes, target)) {
      const advice = h("p.quiet", "They cannot be told apart afterwards.");
      if (!(await dialog(["Merge ", name(label), " into ", name(target), "?"], advice, { confirm: "Merge" }))) return;
    }
    await call("PATCH", path, { json: { name: target } });
    location.hash = classLink(target);
  }

  async function removeClass() {
    const keep = h("input", { type: "checkbox" });
    const choice = h("label.check", keep, `Keep its ${count(total, "photo")}, unlabelled`);
    if (!(await dialog(["Delete ", name(label), "?"], choice, { confirm: "Delete", danger: true }))) return;
    await call("DELETE", path, { query: { keep_images: keep.checked } });
    location.hash = "teach";
  }

  load();
  const actions = label ? [button("", "Rename or merge", rename), button(".danger", "Delete class", removeClass)] : [];
  const back = h("a.back", { href: "#teach" }, "All classes");
  return { view: [back, heading(label ? name(label) : "Unlabelled", size, actions), grid, foot, tools] };
}
