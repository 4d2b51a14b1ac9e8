// The scores of the good and the defective photos, with the threshold as a handle to drag.

import { button, fill, h, live } from "./dom.js";
import { chip } from "./parts.js";
import { goodClasses, state } from "./state.js";
import { showLarge } from "./viewer.js";
import { brief, count } from "./words.js";

const BINS = 32;
/** Higher scores share the last bar. */
const HIGHEST = 3;
const rate = (share) => `${brief(100 * share)}%`;
const AIMS = {
  false_alarm_rate: (aim) => `It aims for ${rate(aim)} false alarms.`,
  target_recall: (aim) => `It aims to catch ${rate(aim)} of the defects.`,
  cost_ratio: (aim) => `It weighs a missed defect as ${brief(aim)} false alarms.`,
};

/** `save(rate)` makes a false-alarm rate the aim. `show` takes the reply of GET /inspection, or null to hide the panel. */
export function thresholdPanel(save) {
  const slider = h("input", { type: "range", min: 0, step: "any", "aria-label": "Threshold", oninput: ondrag, onkeydown });
  const bars = live(".histograms", ({ photos, top, good }) => {
    const isGood = ({ label }) => good.includes(label);
    return [histogram("good", photos.filter(isGood), top), histogram("defective", photos.filter((each) => !isGood(each)), top)];
  });
  const ticks = live(".ticks", (top) => {
    const step = top > 2 ? 0.5 : 0.25;
    return Array.from({ length: Math.floor(top / step) + 1 }, (_, at) => h("span", { "--at": (at * step) / top }, String(at * step)));
  });
  const [lead, legend] = [h("p.quiet"), live(".legend", (rows) => rows.map(explain))];
  const chart = h(".spectrum", h(".zones"), bars, slider, ticks);
  const saver = button(".primary", "", async () => {
    await save(dragged);
    drag(null);
  });
  const actions = h(".row", saver, button(".plain", "Put it back", () => drag(null)));
  const view = h("section.panel", { hidden: true }, h("h2", "The threshold"), lead, chart, legend, actions);
  /** `dragged` is the false-alarm rate that is not saved yet. New scores move the line, and keep the rate. */
  let found, dragged;

  function drag(chosen) {
    dragged = chosen;
    draw();
  }

  const nearest = (level) => found.choices.reduce((best, each) => (Math.abs(each.threshold - level) < Math.abs(best.threshold - level) ? each : best));

  function ondrag() {
    drag(nearest(slider.valueAsNumber).false_alarm_rate);
  }

  /** The handle rests only on the choices, so an arrow goes to the next one that differs. */
  function onkeydown(event) {
    const way = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (!way) return;
    event.preventDefault();
    const beyond = found.choices.filter(({ threshold }) => way * (threshold - slider.valueAsNumber) > 1e-6);
    if (beyond.length) drag(beyond.at(way > 0 ? -1 : 0).false_alarm_rate);
  }

  function draw() {
    const { good, defective, photos, choices, set_by, review_band, pinned } = found;
    const top = 1.1 * Math.min(HIGHEST, Math.max(1, good.at(-1), defective.at(-1) ?? 0, choices[0].threshold));
    const level = choices.find((each) => each.false_alarm_rate === dragged)?.threshold ?? 1;
    // A band that is set follows the threshold. Otherwise it begins where the good photos put it.
    const [low, high] = state.settings.review_band == null ? [Math.min(level, 1 - review_band), level] : [level * (1 - review_band), level * found.fail_above];
    for (const [part, score] of Object.entries({ low, high, level })) chart.style.setProperty(`--${part}`, Math.min(1, score / top));
    Object.assign(slider, { max: top, value: level, disabled: pinned, ariaValueText: `A score of ${level.toFixed(2)}` });
    fill(lead, "Each photo is scored as if it were new. ", pinned ? "The threshold is pinned, and stays where it is." : [AIMS[set_by](state.settings[set_by]), " Drag the handle to move it."], " A bar opens its photos.");
    bars.show({ photos, top, good: goodClasses() });
    ticks.show(top);
    const tally = (from, to) => [good, defective].map((scores) => [scores.filter((score) => score > from && score <= to).length, scores.length]);
    legend.show([
      ["good", "Pass", `Up to ${low.toFixed(2)}: it looks like the good parts.`, tally(-1, low)],
      ["warn", "Review", high > low ? `From ${low.toFixed(2)} to ${high.toFixed(2)}: doubtful, so a person looks.` : "No score is doubtful at this threshold.", tally(low, high)],
      ["bad", "Fail", `Above ${high.toFixed(2)}: unlike the good parts.`, tally(high, Infinity)],
    ]);
    actions.hidden = !dragged || pinned;
    saver.textContent = `Aim for ${rate(dragged ?? 0)} false alarms`;
  }

  return {
    view,
    show(now) {
      view.hidden = !(found = now);
      if (found) draw();
    },
  };
}

function explain([tone, word, meaning, [[good, allGood], [defective, allDefective]]]) {
  return h("", chip(tone, word), h("p", h("strong", `${good} of ${allGood} good`), allDefective > 0 && `, ${defective} of ${allDefective} defective`), h("p.quiet", meaning));
}

function histogram(kind, photos, top) {
  const bins = Map.groupBy(photos, ({ score }) => Math.min(BINS - 1, Math.floor((BINS * score) / top)));
  const most = Math.max(3, ...[...bins.values()].map((some) => some.length));
  const column = ([at, some]) => {
    const title = `${count(some.length, `${kind} photo`)} scoring about ${some[0].score.toFixed(2)}`;
    const ids = some.map(({ id }) => id);
    return button("", h("i"), () => void showLarge(ids, ids[0]), { "--column": at + 1, "--share": some.length / most, title, "aria-label": title });
  };
  return h(`.histogram.${kind}`, { "--bins": BINS }, h("span.quiet", `${photos.length} ${kind}`), [...bins].reverse().map(column));
}
