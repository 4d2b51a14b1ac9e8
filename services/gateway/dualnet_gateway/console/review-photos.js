// Labels the review queue, or checks the suspects, one photo at a time and from the keyboard.

import { call } from "./api.js";
import { showHeat } from "./defects.js";
import { bar, button, classInput, fill, h, key, name, percent, similarLink, steady, toast } from "./dom.js";
import { isLoaded, sampleImage } from "./images.js";
import { noPhotos, Queue } from "./queue.js";

const BATCH = 12;
const WORD_MS = 1000;

/** `describe` gives a sample's note and choices. */
function source(path, describe, empty, isWorthIt = () => true) {
  async function find(unavailable) {
    const { samples, waiting = 0 } = await call("GET", path, { query: { limit: Math.min(2 * BATCH + unavailable, 1000) } });
    const found = new Map(samples.filter(isWorthIt).map((sample) => [sample.id, sample]));
    return { lots: [{ ids: [...found.keys()], items: (ids) => ids.map((id) => item(found.get(id))) }], waiting };
  }
  function item(sample) {
    const { id, name: file, label = null } = sample;
    const { note, choices } = describe(sample);
    return { ids: [id], file, label, note, choices, offers: choices.map((each) => each.label), image: sampleImage(id, "The photo to label", file).load() };
  }
  return { size: BATCH, find, empty };
}

export const unlabelled = source("review", ({ prediction: { top, unknown } }) => ({
  note: unknown ? "This resembles no class. Is it a new one?" : "What is this?",
  choices: top,
}), noPhotos);

export const suspects = source("review/suspects", ({ label, suggested }) => ({
  note: ["Labelled ", name(label), ", but it looks like ", name(suggested), "."],
  choices: [{ label, remark: "keep" }, { label: suggested, remark: "change" }],
}), () => "No label looks wrong.", ({ suspicion }) => suspicion > 0);

export function byPhoto(photos, { status, signal }) {
  const queue = new Queue(photos, draw, signal);
  const [photo, question, upcoming, tally] = [h("section.panel"), h(".stack"), h(".upcoming"), h("span.quiet")];
  // The field is never drawn again, so that nothing takes the focus from a person who is typing.
  const input = classInput({ placeholder: "Another class", "aria-label": "Another class", enterkeyhint: "done" });
  const skip = () => queue.items.length && queue.skip();
  const [skipper, undoer] = [button(".plain", [key("S"), "Skip"], skip), h("button.plain", { onclick: () => queue.undo() }, key("U"), "Undo")];
  /** The item whose photo is on screen. No other can be labelled. */
  let shown;
  let typedFor;
  let wordEnds = 0;
  input.addEventListener("beforeinput", () => input.value || (typedFor = shown));

  function onsubmit(event) {
    event.preventDefault();
    if (!shown || !input.value.trim()) return;
    if (typedFor !== shown) {
      typedFor = shown;
      return toast("The photo changed while you typed. Press Enter again to label this one.", "bad");
    }
    queue.label(input.value.trim(), { isOffered: false });
    input.value = "";
    input.blur();
  }

  const choose = ({ label }) => queue.label(label, { isOffered: true });

  function draw() {
    const [item, ...others] = queue.items;
    tally.textContent = queue.tally;
    skipper.disabled = !item;
    undoer.disabled = !queue.canUndo;
    fill(upcoming, others.map(({ image }) => image));
    if (item && item === shown) return;
    shown = item && isLoaded(item.image) ? item : null;
    if (shown) return show(shown);
    fill(photo, h(".blank.hint", h("p", item ? "Loading the photo…" : queue.notice), item && h("", { hidden: true }, item.image)));
    fill(question);
  }

  function show({ ids: [id], image, file, note, choices, wasSkipped }) {
    const stage = h(".stage", { "data-id": id }, image);
    if (status.inspection) call("GET", "predict", { query: { id, heatmap: true } }).then(({ defect }) => showHeat(stage, defect));
    fill(photo, stage, h(".spread", h("p.file", file), h("a.more", { href: similarLink(id) }, "More like this")));
    fill(question, h("h2", wasSkipped && "You skipped this before. ", note), steady(h(".choices", choices.map((choice, at) =>
      button(".choice", [
        key(String(at + 1)), name(choice.label), choice.remark ? h("span") : bar(choice.probability), h("span.figure", choice.remark ?? percent(choice.probability)),
      ], () => choose(choice))))));
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || document.querySelector("dialog")) return;
    if (event.target.matches("input, select")) return event.key === "Escape" && event.target.blur();
    const choice = shown?.choices[event.key - 1];
    const action = choice ? () => choose(choice) : new Map([["u", () => queue.undo()], ["s", skip], ["/", () => input.focus()]]).get(event.key.toLowerCase());
    // Any other letter is part of a word, whose further letters must not act.
    const isInWord = event.timeStamp < wordEnds && event.key !== "/";
    if (isInWord || (!action && /^\p{L}$/u.test(event.key))) {
      if (!isInWord) toast("Press / to type a class.");
      wordEnds = event.timeStamp + WORD_MS;
      return;
    }
    if (!action) return;
    event.preventDefault();
    action();
  }, { signal });

  const controls = [h("form.other", { onsubmit }, key("/"), input, h("button", "Label")), h(".row", skipper, undoer, tally)];
  const view = h(".stack", { ongone: ({ target }) => queue.drop(({ image }) => image === target) }, h(".halves", photo, h("section.panel", question, controls)), upcoming);
  view.addEventListener("load", draw, { capture: true });
  return { view, update: (now) => queue.update(now) };
}
