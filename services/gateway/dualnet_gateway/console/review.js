// The ways to label, as tabs of one page: the photos on one side, and the answer on the other.

import { answerPanel } from "./answers.js";
import { button, fill, h, live } from "./dom.js";
import { empty } from "./parts.js";
import { Queue, work } from "./queue.js";
import { byGroup, byPhoto } from "./review-desks.js";
import * as sources from "./review-sources.js";
import { isInspecting, state } from "./state.js";
import { count } from "./words.js";

const FEWEST_TO_GROUP = 6;
// The queues last as long as the page, so a change of tab loses nothing.
const TABS = new Map([
  ["groups", "Groups", byGroup, sources.groups],
  ["unlabelled", "One by one", byPhoto, sources.unlabelled],
  // The whole image, which Confident goes by, tells little of defects.
  ["confident", "Confident", byGroup, sources.confident, () => !isInspecting()],
  ["not-passed", "Not passed", byGroup, sources.notPassed, isInspecting],
  ["suspects", "Maybe wrong", byPhoto, sources.suspects],
  ["audit", "Audit", byPhoto, sources.audit],
].map(([tab, title, makeDesk, source, applies = () => true]) => [tab, { title, makeDesk, source, applies, queue: new Queue(source, `#review/${tab}`) }]));
let lastTab;

export function review({ argument, refresh, signal }) {
  const tabs = new Map([...TABS].filter(([, { applies }]) => applies()));
  const isNew = !state.classes.size && state.status.stream.unlabeled >= FEWEST_TO_GROUP;
  const current = (lastTab = [argument, lastTab].find((tab) => tabs.has(tab)) ?? (isNew ? "groups" : "unlabelled"));
  const { makeDesk, source, queue } = tabs.get(current);
  const desk = makeDesk(queue, draw);
  const answers = answerPanel(queue, { ...desk, signal });
  const [left, tally] = [h("section.panel.subject", { "aria-label": "Photos to label" }), live("p.progress", (parts) => parts.map((text) => h("span", text)))];
  /** The item whose photos are on screen. No other can be answered. */
  let shown, notice;

  function draw() {
    if (signal.aborted) return;
    const [item] = queue.items;
    if (item && !desk.view.isConnected) fill(left, desk.view);
    if (!item && (desk.view.isConnected || notice?.title !== queue.notice.title)) showNotice();
    const now = item && desk.draw(item) ? item : null;
    if (now !== shown) answers.ask((shown = now) && { ...now, note: now.wasSkipped ? "You skipped this before." : now.note });
    answers.draw();
    const waiting = queue.waiting > 0 && `Still looking at ${count(queue.waiting, "photo")}`;
    tally.show([waiting, work.done > 0 && `${count(work.done, "photo")} done`, source.remaining(queue.left)].filter(Boolean));
  }

  function showNotice() {
    notice = queue.notice;
    const view = empty("review", notice.title, ...[notice.text ?? []].flat());
    if (notice.isPaused) view.append(button(".primary", "Go on", () => queue.resume()));
    fill(left, view);
  }

  queue.open({ draw, refresh, signal });
  const links = [...tabs].map(([tab, { title }]) => h("a", { href: `#review/${tab}`, "aria-current": tab === current && "page" }, title));
  return {
    view: h(".whole.review", h(".top", h("h1", "Review"), h(".tabs", links), tally), h(makeDesk === byGroup ? ".desk.many" : ".desk", left, answers.view)),
    async update() {
      draw();
      await queue.update();
    },
  };
}
