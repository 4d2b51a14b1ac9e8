// The ways to label, as tabs of one page.

import { nameField } from "./changes.js";
import { h, heading } from "./dom.js";
import { byGroup, confident, groups } from "./review-groups.js";
import { byPhoto, suspects, unlabelled } from "./review-photos.js";

const FEWEST_TO_GROUP = 6;
const TABS = new Map(Object.entries({
  groups: ["Groups", "Photos that look alike. Untick the strays, and name the rest.", byGroup, groups],
  unlabelled: ["One by one", "The photos whose labels would teach it most.", byPhoto, unlabelled],
  confident: ["Confident", "The photos that it is sure of. Untick the wrong ones, and accept the rest.", byGroup, confident],
  suspects: ["Maybe wrong", "The labels that all the others contradict most.", byPhoto, suspects],
}));

export function review(context) {
  const { classes, stream } = context.status;
  const isNew = !Object.keys(classes).length && stream.unlabeled >= FEWEST_TO_GROUP;
  const current = TABS.has(context.argument) ? context.argument : isNew ? "groups" : "unlabelled";
  const [, lead, desk, source] = TABS.get(current);
  const tabs = h(".tabs", [...TABS].map(([tab, [title]]) => h("a", { href: `#review/${tab}`, "aria-current": tab === current && "page" }, title)));
  const { view, update } = desk(source, context);
  return { view: [heading("Review", lead, nameField(), tabs), view], update };
}
