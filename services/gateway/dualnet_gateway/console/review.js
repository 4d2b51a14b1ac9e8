// Labels the review queue, or checks the suspects, from the keyboard.

import { call, sampleImage, setLabel } from "./api.js";
import { showHeat } from "./defects.js";
import { bar, button, classInput, count, fill, h, heading, name, percent } from "./dom.js";

const BATCH = 12;
const RETRY_MS = 2000;

// Each gives items of {id, file, label, note, choices}.
const QUEUES = {
  async unlabelled(limit) {
    const { samples } = await call("GET", "review", { query: { limit } });
    return samples.map(({ id, name: file, prediction: { top, unknown } }) => ({
      id,
      file,
      label: null,
      note: unknown ? "This resembles no class. Is it a new one?" : "What is this?",
      choices: top,
    }));
  },
  async suspects(limit) {
    const { samples } = await call("GET", "review/suspects", { query: { limit } });
    return samples.filter(({ suspicion }) => suspicion > 0).map(({ id, name: file, label, suggested }) => ({
      id,
      file,
      label,
      note: ["Labelled ", name(label), ", but it looks like ", name(suggested), "."],
      choices: [{ label, remark: "keep" }, { label: suggested, remark: "change" }],
    }));
  },
};
const EMPTY = {
  unlabelled: ["No photo is waiting. ", h("a", { href: "#teach" }, "Add unlabelled ones"), ", and it picks those that teach it most."],
  suspects: "No label looks wrong.",
};

export function review({ status, argument, signal }) {
  const kind = argument === "suspects" ? "suspects" : "unlabelled";
  const [desk, next, tally] = [h("", h("section.panel", h(".hint", "Looking through the photos…"))), h(".upcoming"), h("span.quiet")];
  const [passed, done] = [new Set(), []];
  let items = [];
  let saving = Promise.resolve();
  let input;

  async function load() {
    await saving;
    try {
      const found = await QUEUES[kind](Math.min(BATCH + passed.size, 1000));
      const waiting = new Set(items.map(({ id }) => id));
      items.push(...found.filter(({ id }) => !passed.has(id) && !waiting.has(id)).slice(0, BATCH));
      draw();
    } catch (error) {
      fill(desk, h("section.panel", h(".hint", error.message)));
    }
    if (!items.length && !signal.aborted) setTimeout(() => items.length || signal.aborted || load(), RETRY_MS);
  }

  /** Keys never wait for the network. Writes keep their order, and a failed one returns its item. */
  function save(item, label) {
    saving = saving.then(() => setLabel(item.id, label)).catch((error) => {
      if (done.includes(item)) items.unshift(...done.splice(done.indexOf(item), 1));
      draw();
      Promise.reject(error);
    });
  }

  function settle(label) {
    const item = items.shift();
    if (label) {
      done.push(item);
      save(item, label);
    } else {
      passed.add(item.id);
    }
    if (items.length) return draw();
    fill(desk, h("section.panel", h(".hint", "Choosing the next ones…")));
    drawTally();
    load();
  }

  function undo() {
    if (!done.length) return;
    const item = done.pop();
    items = [item, ...items.filter(({ id }) => id !== item.id)];
    save(item, item.label);
    draw();
  }

  function drawTally() {
    fill(tally, done.length > 0 && `${count(done.length, "photo")} done`);
    fill(next, items.slice(1).map(({ id }) => sampleImage(id)));
  }

  function draw() {
    drawTally();
    const undoer = button(".plain", [key("U"), "Undo"], undo, { disabled: !done.length });
    if (!items.length) return fill(desk, h("section.panel", h(".hint", h("p", EMPTY[kind]), done.length > 0 && undoer)));
    const [{ id, file, note, choices }] = items;
    input = classInput({ placeholder: "Another class", "aria-label": "Another class", enterkeyhint: "done" });
    function onsubmit(event) {
      event.preventDefault();
      if (input.value.trim()) settle(input.value.trim());
    }
    const stage = h(".stage", { "data-id": id }, sampleImage(id, "The photo to label", file));
    if (status.inspection) call("GET", "predict", { query: { id, heatmap: true } }).then(({ defect }) => showHeat(stage, defect));
    fill(desk, h(".halves",
      h("section.panel", stage, file && h("p.file", file)),
      h("section.panel",
        h("h2", note),
        h(".choices", choices.map(({ label, probability, remark }, at) =>
          h("button.choice", { onclick: () => settle(label) },
            key(String(at + 1)), name(label), remark ? h("span") : bar(probability), h("span.figure", remark ?? percent(probability))))),
        h("form.other", { onsubmit }, key("/"), input, h("button", "Label")),
        h(".row", button(".plain", [key("S"), "Skip"], () => settle(null)), undoer, tally),
      )));
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || document.querySelector("dialog")) return;
    if (event.target === input) return event.key === "Escape" && input.blur();
    const choice = items[0]?.choices[event.key - 1];
    const actions = { u: undo, ...(items.length && { s: () => settle(null), "/": () => input.focus() }) };
    const action = choice ? () => settle(choice.label) : actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }, { signal });

  load();
  const tab = (which, text) => h("a", { href: `#review/${which}`, "aria-current": which === kind && "page" }, text);
  const lead = kind === "suspects" ? "The labels that all the others contradict most." : "The photos whose labels would teach it most.";
  return { view: [heading("Review", lead, h(".tabs", tab("unlabelled", "Unlabelled"), tab("suspects", "Maybe mislabelled"))), desk, next] };
}

const key = (text) => h("kbd", { "aria-hidden": "true" }, text);
