// Turns inspection on and off, and sets its threshold on a picture of the scores.

import { call } from "./api.js";
import { button, count, fill, h, heading, live, name, toast } from "./dom.js";

const BINS = 50;
const AIMS = { false_alarm_rate: "a false-alarm rate", target_recall: "a target recall", cost_ratio: "a cost ratio" };

export function inspect({ refresh }) {
  async function change(settings, done) {
    await call("PATCH", "settings", { json: settings });
    toast(done);
    await refresh();
  }

  const classes = live("section.panel", (shown) => goodClasses(shown, change));
  const progress = live("p.quiet", (it) =>
    it && `Examined ${count(it.good, "good photo")} and ${count(it.defective, "defective one")}.${it.waiting ? ` ${it.waiting} to go.` : ""}`);
  // New scores draw the chart again, which must not drop a drag that is not saved.
  const dragged = {};
  const scores = live("section.panel", (shown) => shown && threshold(shown, change, dragged));

  async function update(status) {
    const settings = await call("GET", "settings");
    const good = settings.good_classes;
    classes.show({ good, labels: [...new Set([...Object.keys(status.classes), ...good])].sort() });
    progress.show(status.inspection);
    // A version that was pinned before inspection was on has no scores.
    const found = good.length > 0 && (await call("GET", "inspection").catch((error) => error.status === 409 ? null : Promise.reject(error)));
    scores.show(found && { ...found, pinned: status.pinned, aim: settings[found.set_by] });
  }

  return { view: [heading("Inspect", "Find defects from photos of good parts alone, and choose how strict to be."), classes, progress, scores], update };
}

function goodClasses({ good, labels }, change) {
  const first = h("input", { value: "good", required: true, "aria-label": "The class of good parts" });
  const boxes = labels.map((label) => Object.assign(h("input", { type: "checkbox", checked: good.includes(label) }), { label }));
  function onsubmit(event) {
    event.preventDefault();
    const chosen = labels.length ? boxes.filter((box) => box.checked).map((box) => box.label) : [first.value];
    if (!chosen.length) return toast("Tick at least one class.", "bad");
    change({ good_classes: chosen }, "Inspection is on");
  }
  return h("form.stack", { onsubmit },
    h("h2", "Which classes are good parts?"),
    h("p.quiet", "Every other class counts as a type of defect. Turn inspection on before you add photos, so that they are stored in full detail."),
    labels.length ? h(".row", boxes.map((box) => h("label.check", box, name(box.label)))) : first,
    h(".row",
      h("button.primary", good.length ? "Save" : "Turn inspection on"),
      good.length > 0 && button("", "Turn off", () => change({ good_classes: [] }, "Inspection is off"))));
}

function threshold({ good, defective, choices, set_by, aim, review_band, pinned }, change, dragged) {
  if (!set_by) return h(".hint", h("p", "It needs at least six good photos that differ. ", h("a", { href: "#teach" }, "Add some"), "."));
  const top = 1.1 * Math.max(1, good.at(-1), Math.min(defective.at(-1) ?? 0, 3));
  const slider = h("input", { type: "range", min: 0, max: top, step: "any", value: 1, disabled: pinned, "aria-label": "Threshold" });
  const [line, expected] = [h(".cut"), h("p", { role: "status" })];

  function show(level) {
    line.style.setProperty("--at", level / top);
    line.style.setProperty("--band", (2 * review_band * level) / top);
    const tally = (found, all) => `${found.length} of ${all.length} (${Math.round((100 * found.length) / all.length)}%)`;
    fill(expected,
      h("strong", "False alarms: "), tally(good.filter((score) => score > level), good), ". ",
      h("strong", "Misses: "), defective.length ? `${tally(defective.filter((score) => score <= level), defective)}.` : "unknown, until you label some defects.");
  }

  const save = button(".primary", "Use this threshold", () =>
    change({ false_alarm_rate: dragged.rate, target_recall: null, cost_ratio: null }, "The threshold is set"), { hidden: true });
  slider.addEventListener("input", () => {
    const off = (each) => Math.abs(each.threshold - slider.value);
    choose(choices.reduce((best, each) => (off(each) < off(best) ? each : best)));
  });
  function choose(choice) {
    dragged.rate = choice.false_alarm_rate;
    show(choice.threshold);
    save.hidden = false;
    save.textContent = `Aim for ${(100 * choice.false_alarm_rate).toLocaleString("en")}% false alarms`;
  }
  if (dragged.rate && dragged.rate !== aim) choose(choices.find((each) => each.false_alarm_rate === dragged.rate));
  else show(1);
  return [
    h("h2", "The threshold"),
    h("p.quiet", `Each photo is scored as if it were new. The threshold is set by ${AIMS[set_by]} of ${aim}. `,
      pinned ? "It is pinned, and stays where it is." : "Drag the line to move it."),
    h(".spectrum", histogram("good", good, top), histogram("defective", defective, top), line, slider),
    h(".spread.quiet", h("span", "0"), h("span", "Score"), h("span", top.toFixed(1))),
    expected,
    h(".row", save),
  ];
}

function histogram(kind, scores, top) {
  const counts = Array(BINS).fill(0);
  for (const score of scores) counts[Math.min(BINS - 1, Math.floor((BINS * score) / top))] += 1;
  const most = Math.max(3, ...counts);
  return h(`.histogram.${kind}`, h("span.quiet", `${scores.length} ${kind}`), counts.map((size) => h("i", { "--share": size / most })));
}
