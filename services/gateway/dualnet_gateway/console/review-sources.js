// Where each of Review's tabs gets its photos, and what it asks about them. queue.js describes a source.

import { call } from "./api.js";
import { scoreText, verdictChip } from "./defects.js";
import { sampleImage } from "./images.js";
import { labelName, labelOf } from "./labels.js";
import { link } from "./parts.js";
import { goodClasses, isTagging, state } from "./state.js";
import { count } from "./words.js";

const BATCH = 12;
const PAGE = 48;
const MOST_GROUPS = 50;
const MOST_SUSPECTS = 300;

const noPhotos = () => ({ title: "No photo is waiting", text: [link("#teach", "Add unlabelled ones"), " to label them here."] });
const unlabelledLeft = () => `${count(state.status.stream.unlabeled, "photo")} left`;
const photosLeft = (left) => (left === null ? "" : `${count(left, "photo")} left`);
const list = (path, limit) => call("GET", path, { query: { limit: Math.min(limit, 1000) } });
const whatIs = (one, tags) => (isTagging() ? tags : one);

/** A lot whose photos are answered together. */
const together = (ids, asking) => ({ ids, items: (taken) => [{ ids: taken, label: null, ...asking }] });

/** A lot whose photos are answered one at a time. `ask` gives a sample's question. */
function apart(samples, ask) {
  const found = new Map(samples.map((sample) => [sample.id, sample]));
  const item = (sample) => ({ ids: [sample.id], label: labelOf(sample), file: sample.name, image: sampleImage(sample.id, "The photo to label").load(), ...ask(sample) });
  return { ids: [...found.keys()], items: (ids) => ids.map((id) => item(found.get(id))) };
}

export const groups = {
  size: PAGE,
  empty: noPhotos,
  remaining: unlabelledLeft,
  /** They are grouped afresh for each page, as other people label too. Few photos make fewer groups. */
  async find() {
    const all = await list("groups", MOST_GROUPS);
    const enough = Math.floor(1.6 * Math.sqrt(all.groups.reduce((sum, { size }) => sum + size, 0)));
    const found = enough > 0 && enough < MOST_GROUPS ? await list("groups", enough) : all;
    const asking = { question: whatIs("What are these?", "Which tags do all these have?"), note: "They look alike. Untick the strays." };
    return { lots: found.groups.map(({ ids }) => together(ids, asking)), waiting: found.waiting };
  },
};

export const confident = {
  size: PAGE,
  declines: true,
  empty: () => ({ title: "It is not sure of any unlabelled photo", text: [link("#review/unlabelled", "Label some one by one"), "."] }),
  remaining: photosLeft,
  async find() {
    const found = await list("review/confident", MOST_GROUPS);
    const lots = found.groups.map((group) => together(group.ids, {
      question: ["Are these all ", labelName(labelOf(group)), "?"],
      note: "It is sure of them. Untick the wrong ones.",
      ...(isTagging() ? { choices: group.labels.map((label) => ({ label, startsTicked: true })) } : { offer: group.label }),
    }));
    return { lots, waiting: found.waiting, left: found.groups.reduce((sum, { size }) => sum + size, 0) };
  },
};

/** Some of these are defective, so none starts ticked. */
export const notPassed = {
  size: PAGE,
  empty: () => ({ title: "No stored part is waiting", text: "Parts that did not pass come here, if they were predicted with store=true or by a camera." }),
  remaining: photosLeft,
  async find() {
    const { samples, waiting } = await list("review", 1000);
    const ids = samples.filter(({ prediction }) => ["review", "fail"].includes(prediction.defect?.verdict)).map(({ id }) => id);
    const asking = { question: "Which of these are good?", note: "They did not pass. Tick the good ones.", offer: goodClasses()[0], unticked: ids };
    return { lots: [together(ids, asking)], waiting, left: ids.length };
  },
};

export const unlabelled = {
  size: BATCH,
  empty: noPhotos,
  remaining: unlabelledLeft,
  async find(unavailable) {
    const { samples, waiting } = await list("review", 2 * BATCH + unavailable);
    return { lots: [apart(samples, ({ prediction }) => suggest(prediction))], waiting };
  },
};

function suggest({ top, tags, unknown, defect }) {
  if (defect) return { question: "Is this part good?", note: [verdictChip(defect.verdict), " ", scoreText(defect.score)], hasHeat: true };
  if (tags) {
    const choices = top.map((each) => ({ ...each, startsTicked: tags.some(({ label }) => label === each.label) }));
    return { question: "Which tags apply?", note: "Its own guesses are ticked.", choices };
  }
  return { question: "What is this?", note: unknown ? "It resembles no class. Is it a new one?" : "Its label would teach the model most.", choices: top };
}

export const suspects = {
  size: BATCH,
  hasLabels: true,
  empty: () => ({ title: "No label looks wrong" }),
  remaining: photosLeft,
  async find() {
    const samples = (await list("review/suspects", MOST_SUSPECTS)).samples.filter(({ suspicion }) => suspicion > 0);
    return { lots: [apart(samples, doubt)], waiting: 0, left: samples.length };
  },
};

function doubt({ label, labels, suggested, suggested_labels: others }) {
  const question = ["Labelled ", labelName(labels ?? label), ", but it looks like ", labelName(others ?? suggested), "."];
  if (!labels) return { question, choices: [{ label, remark: "keep" }, { label: suggested, remark: "change" }], hasHeat: true };
  const remark = (tag) => (!labels.includes(tag) ? "missing?" : !others.includes(tag) && "wrong?");
  return { question, choices: [...new Set([...labels, ...others])].map((tag) => ({ label: tag, startsTicked: labels.includes(tag), remark: remark(tag) })) };
}

/** A person who sees the model's answer tends to agree with it, so an audit shows none. */
export const audit = {
  size: BATCH,
  empty: noPhotos,
  remaining: (left) => (left === null ? "" : left ? `${count(left, "more check")} needed` : "No check is due"),
  async find(unavailable) {
    const { samples, due } = await list("review/audit", BATCH + unavailable);
    const asking = { question: whatIs("What is this?", "Which tags apply?"), note: "Drawn at random to measure the model, whose answer is hidden.", isBlind: true };
    return { lots: [apart(samples, () => asking)], waiting: 0, left: due };
  },
};
