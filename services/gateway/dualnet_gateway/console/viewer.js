// The large view, which steps through some photos and tells each one's history.

import { dialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { sampleImage } from "./images.js";
import { labelName, labelOf } from "./labels.js";
import { check, checkbox, iconButton, link, name, scroller, similarLink } from "./parts.js";
import { inspectAgain, sampleStage } from "./stage.js";
import { isInspecting } from "./state.js";
import { dateAndTime } from "./words.js";

const defectNow = (id) => isInspecting() && inspectAgain(id);

/** `choice` is {has(id), set(id, isChosen)}, for photos that can be ticked. `findDefect(id)` gives the map to show. */
export function showLarge(ids, first, { choice, findDefect = defectNow } = {}) {
  const [title, place, photo, facts] = [h("bdi"), h("span.figure"), h(".large"), scroller(".facts", "About the photo")];
  const tick = checkbox(false, { autofocus: true, onchange: () => choice.set(ids[at], tick.checked) });
  let at;

  async function show(index) {
    const id = ids[(at = (index + ids.length) % ids.length)];
    const stage = sampleStage(id, sampleImage(id, "The photo").load(), () => findDefect(id));
    fill(photo, stage);
    fill(title, "Photo");
    fill(place, `${at + 1} of ${ids.length}`);
    fill(facts);
    tick.checked = choice?.has(id);
    const sample = await stage.sample.catch((error) => ({ error }));
    if (ids[at] !== id) return;
    fill(title, sample.name ?? "Photo");
    fill(facts, sample.error ? h("p.bad", sample.error.message) : describe(sample));
  }

  const steps = ids.length > 1 && h(".row", iconButton("before", "Previous", () => void show(at - 1)), place, iconButton("after", "Next", () => void show(at + 1)));
  const closed = dialog(title, h(".viewer", photo, h(".stack.close", h(".row.apart", steps, choice && check(tick, "Ticked")), facts)), { cancel: "Close", spec: ".wide" });
  photo.closest("dialog").addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) show(at + step);
  });
  show(ids.indexOf(first));
  return closed;
}

function describe({ id, metadata, history, confirmed }) {
  const given = (entry) => h("li", h("strong", labelName(labelOf(entry))), h("span.quiet",
    entry.given_at ? `Restored ${dateAndTime(entry.time)}. First given ${dateAndTime(entry.given_at)}` : dateAndTime(entry.time),
    entry.by && [", by ", name(entry.by)]));
  return [
    history.length ? h("ol.given", history.toReversed().map(given)) : h("p.quiet", "It has no label yet."),
    confirmed && h("p.quiet", "A person has confirmed its label."),
    Object.entries(metadata).map(([key, value]) => h("p.quiet", name(key), ": ", name(String(value)))),
    link(similarLink(id), "More like this"),
  ];
}
