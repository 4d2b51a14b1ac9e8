// A line chart, an interval and a confusion matrix.

import { h } from "./dom.js";
import { classLink, name, scroller } from "./parts.js";
import { brief, moment, percent } from "./words.js";

const MOST_CLASSES = 30;

/** `points` are {time, value}, evenly spaced. The scale runs from 0 to `top`, or to a round number. */
export function lineChart(title, points, { format = brief, top } = {}) {
  points = points.filter(({ value }) => value != null);
  if (points.length < 2) return h(".chart.hint", "Too little to draw yet");
  const values = points.map(({ value }) => value);
  const [low, high] = [-roundUp(-Math.min(0, ...values)), top ?? (roundUp(Math.max(0, ...values)) || 1)];
  const x = (at) => (100 * at) / (points.length - 1);
  const y = (value) => (100 * (high - value)) / (high - low);
  const line = `M${values.map((value, at) => `${x(at)} ${y(value)}`).join("L")}`;
  const plot = h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
    [0, 50, 100].map((level) => h("line", { x1: 0, x2: 100, y1: level, y2: level })),
    h("path.area", { d: `${line}V100H0Z` }),
    h("path.curve", { d: line }));
  const reading = h("span.reading");
  plot.addEventListener("pointermove", ({ offsetX }) => {
    const point = points[Math.round((offsetX / plot.clientWidth) * (points.length - 1))];
    if (point) reading.textContent = `${format(point.value)} at ${moment(point.time)}`;
  });
  plot.addEventListener("pointerleave", () => reading.replaceChildren());
  return h(".chart",
    h(".levels", [high, (high + low) / 2, low].map((level) => h("span", format(level)))),
    plot,
    h(".times", h("span", moment(points[0].time)), reading, h("span", moment(points.at(-1).time))));
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return value && unit * [1, 2, 3, 4, 6, 8, 10].find((steps) => steps * unit >= value);
}

/** An estimate on a scale from 0 to 100%, with the span that it likely lies in. */
export const interval = ({ accuracy, low, high }) =>
  h(".interval", { "--at": accuracy, "--low": low, "--high": high, "aria-hidden": "true" }, h(".track", h("i"), h("b")), h(".spread", ["0%", "50%", "100%"].map((text) => h("span", text))));

/** With many classes, it shows those with the most mistakes. A last column completes the rows. */
export function confusionMatrix(confusion) {
  // Maps, as a label may be "constructor".
  const rows = new Map(Object.entries(confusion).map(([label, row]) => [label, new Map(Object.entries(row))]));
  const size = (label) => [...rows.get(label).values()].reduce((sum, each) => sum + each);
  const mistakes = (label) => size(label) - (rows.get(label).get(label) ?? 0);
  const labels = [...rows.keys()].sort((a, b) => mistakes(b) - mistakes(a)).slice(0, MOST_CLASSES).sort();
  const rest = [...new Set(labels.flatMap((label) => [...rows.get(label).keys()]))].filter((each) => !labels.includes(each));
  const columns = [...labels.map((label) => [label]), ...(rest.length ? [rest] : [])];
  function cell(label, column) {
    const predicted = column.filter((each) => column.length === 1 || rows.get(label).has(each));
    const times = predicted.reduce((sum, each) => sum + (rows.get(label).get(each) ?? 0), 0);
    const title = `${percent(times / size(label))} of ${label} taken for ${predicted.join(", ") || "the others"}`;
    return h(column[0] === label ? "td.hit" : "td.miss", { "--share": times / size(label), title }, times > 0 && String(times));
  }
  return [
    scroller("", "Confusion matrix", h("table.matrix", { "--classes": columns.length },
      h("tr", h("td"), labels.map((label) => h("th", { scope: "col" }, h("span", { title: label }, name(label)))),
        rest.length > 0 && h("th", { scope: "col" }, h("span.quiet", { title: rest.join(", ") }, "All others"))),
      labels.map((label) =>
        h("tr", h("th", { scope: "row" }, h("a", { href: classLink(label), title: label }, name(label))), columns.map((each) => cell(label, each)))))),
    rows.size > labels.length && h("p.quiet", `The ${labels.length} classes with the most mistakes, of ${rows.size}.`),
  ];
}
