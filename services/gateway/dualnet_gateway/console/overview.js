// How often is it right, where does it go wrong, and what are the learners doing?

import { call } from "./api.js";
import { confusionMatrix, interval, lineChart } from "./charts.js";
import { button, fill, h, live } from "./dom.js";
import { bar, classLink, heading, link, name, panel, scroller } from "./parts.js";
import { isTagging, state } from "./state.js";
import { brief, count, number, percent } from "./words.js";

export function overview({ refresh }) {
  const lead = live("section.panel.estimate", aboutEstimate);
  const tiles = live(".tiles", (figures) =>
    figures.map(([title, figure, remark, isBad]) => h(".panel", h("span.quiet", title), h(isBad ? "strong.bad" : "strong", figure), h("span.quiet", remark))));
  const accuracy = live("", (history) => lineChart("Accuracy over time", history.map(({ time, accuracy: value }) => ({ time, value })), { format: percent, top: 1 }));
  const scores = live("", (rows) => (!rows.length ? unscored() : scroller(".bars.long", "Scores", rows.map(({ label, share, size }) => [
    link(classLink(label), name(label)), bar(share), h("span.figure", percent(share), h("span.quiet", ` of ${size}`)),
  ]))));
  const matrix = live("", (confusion) => (Object.keys(confusion).length ? confusionMatrix(confusion) : unscored()));
  const pause = button("", "Pause", () => call("POST", state.status.slow.paused ? "slow/resume" : "slow/pause").then(refresh));
  const [slow, fast] = [learner("slow", "Slow learner", pause), learner("fast", "Fast learner")];

  fill(lead, h("p.hint", "Working out the scores…"));
  const { dashboard_url, inspection } = state.status;
  const ray = dashboard_url && h("a.button", { href: dashboard_url, target: "_blank", rel: "noreferrer" }, "Ray dashboard");
  const asTheyCame = h("p.quiet", "Each label against the answer just before it. This runs low when the hardest photos are labelled first.");
  return {
    view: [
      heading("Overview", "How often it is right, and where it goes wrong.", ray),
      h(".halves.summary", lead, tiles),
      h(".halves",
        h(".stack",
          isTagging() ? panel("Average precision by tag", "Worst first", scores) : panel("Recall by class", "Worst first", scores),
          !inspection && panel("Labels as they came", "", asTheyCame, accuracy)),
        isTagging()
          ? panel("Confusion", "", h("p.hint", "A confusion matrix has no meaning for tags, as a photo can have several."))
          : panel("Confusion", "Rows are labels, columns are answers", matrix)),
      h(".halves", slow.view, fast.view),
    ],
    async update() {
      const { status } = state;
      pause.textContent = status.slow.paused ? "Resume" : "Pause";
      const progress = await call("GET", "progress");
      const waits = status.fast.waits_for_turn && "waiting for this project's turn";
      slow.show(status.slow, progress.slow, status.slow.paused ? "paused" : waits || aboutTeacher(status.slow.teacher));
      fast.show(status.fast, progress.fast, `${count(status.fast.backlog, "label")} to train on`);
      // The first estimate has to look at some of the unlabelled photos.
      const quality = await call("GET", "quality", { seconds: 120 });
      lead.show({ estimate: quality.estimate, acceptance: status.acceptance, error: state.settings.target_error });
      tiles.show(figures(status, quality));
      accuracy.show(quality.history);
      scores.show(byClass(quality).sort((a, b) => a.share - b.share));
      matrix.show(quality.confusion);
    },
  };
}

function aboutEstimate({ estimate, acceptance, error }) {
  const title = h(".spread", h("h2", isTagging() ? "New photos with all tags right" : "Accuracy on new photos"), link("#review/audit", "Check random photos"));
  const accepting = error && acceptance && h("p.note", aboutAccepting(acceptance.limits.find(({ careful }) => !careful), error));
  if (!estimate) return [title, h("p.big.quiet", "Not known yet"), h("p.quiet", "It needs more labels, or some checks of random photos."), accepting];
  const { accuracy, low, high, basis } = estimate;
  return [
    title,
    h("p", h("strong.big", percent(accuracy)), ` likely between ${percent(low)} and ${percent(high)}`),
    interval(estimate),
    h("p.quiet", `It rests on ${basis}.`),
    accepting,
  ];
}

function aboutAccepting(limit, error) {
  const target = `${brief(100 * error)}% errors`;
  if (limit?.sureness != null) return `About ${percent(limit.share)} of the answers are accepted, with at most ${target}.`;
  return `No answer is accepted at ${target} yet.${limit ? ` That needs about ${count(limit.needed, "more check")}.` : ""}`;
}

function figures({ stream, drift, lighting, fast }, quality) {
  const { inspection, tags } = quality;
  const classes = isTagging() ? `with ${count(state.classes.size, "tag")}` : `in ${count(state.classes.size, "class", "classes")}`;
  const stored = [["Labelled", number(stream.labeled), classes], ["Unlabelled", number(stream.unlabeled), aboutGuesses(fast.guesses)]];
  if (inspection) {
    return [
      ["Defects that pass", percent(inspection.escapes), inspection.escapes == null ? "label some defects to find out" : "of the defective photos"],
      ["False alarms", percent(inspection.false_alarms), "of the good photos"],
      ...stored,
    ];
  }
  return [
    ...stored,
    tags ? ["Mean average precision", percent(tags.mean_average_precision), `and a macro F1 of ${percent(tags.macro_f1)}`]
      : ["Right before learning", percent(quality.accuracy), `on ${count(quality.count, "recent label")}`],
    [lighting ? `Unknown, and ${lighting}: drift` : drift ? "Unknown: drift" : "Unknown", percent(quality.unknown_share), `of the last ${count(quality.inputs, "image")}`, drift],
  ];
}

const byClass = ({ tags, per_class }) =>
  Object.entries(tags?.per_tag ?? per_class).map(([label, each]) => ({ label, share: each.average_precision ?? each.recall, size: each.count }));

function aboutGuesses({ count: guessed, followed, accuracy, accuracy_without }) {
  if (!guessed) return "to learn from and review";
  if (!followed) return "their guessed labels do not help";
  return accuracy == null ? `${number(guessed)} with guessed labels` : `about ${percent(accuracy)} right with them, ${percent(accuracy_without)} without`;
}

const aboutTeacher = ({ seen, waiting }) =>
  waiting ? `the teacher has seen ${number(seen)} of ${count(seen + waiting, "image")}` : "learns from all images";
const unscored = () => h(".hint", h("p", "Scores come with labels. ", link("#teach", "Teach it some"), "."));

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
