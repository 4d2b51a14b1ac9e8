// The kept predictions of one day, by camera and class. Each can be confirmed or corrected where it stands.

import { call } from "./api.js";
import { cameraTabs, sourceOf } from "./cameras.js";
import { Change } from "./changes.js";
import { askForClass, button, fill, h, heading, name, percent } from "./dom.js";
import { showLarge } from "./grid.js";
import { sampleImage } from "./images.js";

const PAGE = 60;

export function history({ status, argument: firstSource }) {
  const day = h("input", { type: "date", value: localDay(new Date()), "aria-label": "Day", onchange: () => load() });
  const [source, label] = ["Camera", "Class"].map((what) => h("select", { "aria-label": what, onchange: () => load() }));
  const [grid, foot] = [h(".moments"), h(".row.centre")];
  let classes = Object.keys(status.classes);
  let asked, opening;

  async function load(cursor) {
    const [since, until] = ["00:00:00", "23:59:59.999"].map((time) => (day.value ? new Date(`${day.value}T${time}`).toISOString() : null));
    const query = (asked = { since, until, source: source.value || null, label: label.value || null, limit: PAGE, cursor });
    const { predictions, next } = await call("GET", "predictions", { query });
    if (query !== asked) return;
    if (!cursor) fill(grid);
    grid.append(...predictions.map((kept) => moment(kept, () => classes, () => load())));
    fill(foot, next ? button("", "Show more", () => load(next)) : !grid.children.length && h("p.hint", "No answer was kept that matches."));
  }

  function step(days) {
    const date = day.value ? new Date(`${day.value}T12:00`) : new Date();
    date.setDate(date.getDate() + days);
    day.value = localDay(date);
    return load();
  }

  async function open() {
    const { cameras } = await call("GET", "cameras");
    const sources = cameras.flatMap((camera) => [camera.name, ...camera.regions.map((region) => sourceOf(camera, region))]);
    offer(source, "All cameras", new Set([...sources, firstSource].filter(Boolean)), firstSource);
    await load();
  }

  function update(now) {
    const isNews = !label.options.length || JSON.stringify(classes) !== JSON.stringify(Object.keys(now.classes));
    classes = Object.keys(now.classes);
    if (isNews) offer(label, "All answers", new Set([...classes, label.value].filter(Boolean)), label.value);
    return (opening ??= open().catch((error) => {
      opening = null;
      throw error;
    }));
  }

  const filters = h(".row.filters", button("", "‹", () => step(-1), { "aria-label": "Day before" }), day, button("", "›", () => step(1), { "aria-label": "Day after" }), source, label);
  return { view: [heading("History", "What the model answered. A correction teaches it.", cameraTabs("history")), filters, grid, foot], update };
}

function offer(select, all, values, chosen) {
  fill(select, h("option", { value: "" }, all), [...values].map((value) => h("option", { value, selected: value === chosen }, value)));
}

const localDay = (date) => new Date(date - 60000 * date.getTimezoneOffset()).toISOString().slice(0, 10);

function moment(kept, classes, reload) {
  const tools = h(".row");
  const answer = kept.verdict ?? (kept.unknown ? "unknown" : kept.label);

  async function give(label) {
    const change = new Change();
    if (!label) return showTools();
    if (!(await change.label([kept.id], label, { was: kept.given_label })).length) return reload();
    kept.given_label = label;
    showTools();
    change.offerUndo(["Labelled as ", name(label)], reload);
  }

  function showTools() {
    const known = [...new Set([...classes(), kept.given_label].filter(Boolean))];
    const onchange = async ({ target: { selectedIndex } }) => give(known[selectedIndex - 1] ?? (await askForClass("Label this frame", "Name a class, old or new.", "Label")));
    const options = [h("option", { disabled: true, selected: !kept.given_label }, "Label…"), known.map((each) => h("option", { selected: each === kept.given_label }, each)), h("option", "Other…")];
    const mayConfirm = !kept.given_label && !kept.unknown && !kept.verdict;
    fill(tools, h("select", { "aria-label": "Label", onchange }, options), mayConfirm && button("", "✓", () => give(kept.label), { "aria-label": "Right", title: "The answer is right" }));
    card.classList.toggle("corrected", Boolean(kept.given_label) && kept.given_label !== kept.label);
  }

  const card = h("article.moment",
    kept.stored ? button(".tile", sampleImage(kept.id), () => showLarge(kept.id), { "aria-label": "Large view" }) : h("p.sample.hint", "The image is no longer stored"),
    h(".spread", h("strong", name(answer)), answer === kept.label && h("span.quiet", percent(kept.confidence))),
    h("p.quiet", new Date(kept.time).toLocaleTimeString(), kept.source && [", ", name(kept.source)]),
    kept.stored && tools);
  showTools();
  return card;
}
