// Is it getting better, where does it go wrong, and what are the learners doing?

import { call } from "./api.js";
import { brief, confusionMatrix, lineChart } from "./charts.js";
import { bar, button, classLink, count, h, heading, live, name, number, percent } from "./dom.js";

export function overview({ status: { dashboard_url }, refresh }) {
  const tiles = live(".tiles", (figures) =>
    figures.map(([title, figure, remark, isBad]) =>
      h("section.panel", h("span.quiet", title), h(isBad ? "strong.bad" : "strong", figure), h("span.quiet", remark))));
  const accuracy = live("", (history) =>
    lineChart("Accuracy over time", history.map(({ time, accuracy: value }) => ({ time, value })), { format: percent, top: 1 }));
  const recalls = live("", (perClass) => {
    const worst = Object.entries(perClass).sort(([, a], [, b]) => a.recall - b.recall);
    return !worst.length ? unscored() : h(".bars.long", worst.map(([label, { recall, count: size }]) => [
      h("a", { href: classLink(label) }, name(label)), bar(recall), h("span.figure", percent(recall), h("span.quiet", ` of ${size}`)),
    ]));
  });
  const matrix = live("", (confusion) => (Object.keys(confusion).length ? confusionMatrix(confusion) : unscored()));
  const pause = live("", (paused) =>
    button("", paused ? "Resume" : "Pause", () => call("POST", paused ? "slow/resume" : "slow/pause").then(refresh)));
  const [slow, fast] = [learner("slow", "Slow learner", pause), learner("fast", "Fast learner")];

  const ray = dashboard_url && h("a.button", { href: dashboard_url, target: "_blank", rel: "noreferrer" }, "Ray dashboard");
  return {
    view: [
      heading("Overview", "Each label is scored against what the model said just before learning it.", ray),
      tiles,
      h(".halves",
        h(".stack", panel("Accuracy over time", "", accuracy), panel("Recall by class", "Worst first", recalls)),
        panel("Confusion", "Rows are labels, columns are predictions", matrix)),
      h(".halves", slow.view, fast.view),
    ],
    async update(status) {
      const { stream, drift, lighting } = status;
      pause.show(status.slow.paused);
      const [quality, progress] = await Promise.all([call("GET", "quality"), call("GET", "progress")]);
      tiles.show([
        ["Accuracy", percent(quality.accuracy), `on ${count(quality.count, "recent label")}`],
        ["Labelled", number(stream.labeled), `in ${count(Object.keys(status.classes).length, "class", "classes")}`],
        ["Unlabelled", number(stream.unlabeled), aboutGuesses(status.fast.guesses)],
        [lighting ? `Unknown, and ${lighting}: drift` : drift ? "Unknown: drift" : "Unknown", percent(quality.unknown_share), `of the last ${count(quality.inputs, "image")}`, drift],
      ]);
      accuracy.show(quality.history);
      recalls.show(quality.per_class);
      matrix.show(quality.confusion);
      const waits = status.fast.waits_for_turn && "waiting for this project's turn";
      slow.show(status.slow, progress.slow, status.slow.paused ? "paused" : waits || aboutTeacher(status.slow.teacher));
      fast.show(status.fast, progress.fast, `${count(status.fast.backlog, "label")} to train on`);
    },
  };
}

function aboutGuesses({ count: guessed, followed, accuracy, accuracy_without }) {
  if (!guessed) return "to learn from and review";
  if (!followed) return "their guessed labels do not help";
  return accuracy == null ? `${number(guessed)} with guessed labels` : `accuracy about ${percent(accuracy)} with them, ${percent(accuracy_without)} without`;
}

const aboutTeacher = ({ seen, waiting }) =>
  waiting ? `the teacher has seen ${number(seen)} of ${count(seen + waiting, "image")}` : "learns from all images";
const unscored = () => h(".hint", h("p", "Scores come with labels. ", h("a", { href: "#teach" }, "Teach it some"), "."));
const panel = (title, remark, body) => h("section.panel", h("h2.spread", title, h("span.quiet", remark)), body);

function learner(kind, title, action) {
  const summary = h("p.quiet");
  const charts = live(".halves.tight", (moments) =>
    [["loss", "Loss"], ["rate", "Steps a second"]].map(([field, caption]) => {
      const last = moments.at(-1)?.[field];
      const points = moments.map((moment) => ({ time: moment.time, value: moment[field] }));
      return h("", h("h3.spread", caption, last != null && h("span.figure", brief(last))), lineChart(`${title}: ${caption}`, points));
    }));
  return {
    view: h(`section.panel.learner.${kind}`, h(".spread", h("", h("h2", title), summary), action), charts),
    show({ steps, device }, moments, doing) {
      summary.textContent = `Step ${number(steps)} on ${device?.toUpperCase() ?? "no device"}, ${doing}`;
      charts.show(moments);
    },
  };
}
