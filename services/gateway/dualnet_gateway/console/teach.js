// A card for each class, to drop photos on.

import { call } from "./api.js";
import { button, h, live } from "./dom.js";
import { icon } from "./icons.js";
import { sampleImage } from "./images.js";
import { classInput } from "./labels.js";
import { chip, classLink, commandLine, empty, heading, link, name } from "./parts.js";
import { acceptDrops, addPhotos, photoButtons } from "./photos.js";
import { classNames, classWord, goodClasses, isInspecting, isTagging, state } from "./state.js";
import { hasUploads, showUploads } from "./uploads.js";
import { count } from "./words.js";

const MOST_CARDS = 48;
const PREVIEWS = 6;
const FEWEST_GOOD = 6;

export function teach({ refresh }) {
  const prompt = isInspecting() ? "Name of a type of defect" : `Name of a new ${classWord()}`;
  const input = classInput({ placeholder: prompt, "aria-label": prompt, required: true, pattern: ".*\\S.*" });
  const typed = () => input.value.trim() || undefined;
  const add = (adding) => adding.finally(refresh);
  function addNew(adding) {
    input.value = "";
    return add(adding);
  }
  const dropOnNew = (files) => addNew(addPhotos(files, typed()));
  const invitation = empty("photo", "Drop photos here", "Or a folder that has a folder for each class.");
  const buttons = photoButtons(typed, addNew, { spec: ".primary", ready: () => input.reportValidity() });
  const adder = acceptDrops(h("section.panel.adder", input, h(".row", buttons), invitation), dropOnNew);
  input.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && adder.querySelector(".primary").click());

  const filter = h("input", { type: "search", placeholder: `Find a ${classWord()}`, "aria-label": `Find a ${classWord()}`, oninput: update });
  const uploads = h(".row", button("", "Uploads", showUploads));
  const [grid, more] = [h(".cards"), h("p.quiet")];
  const welcome = live("", (steps) => steps && firstSteps(steps));
  const cards = new Map();
  let isNewcomer = false;

  /** A class that is made meanwhile gets the last place, so that no card moves under a drop. */
  function update() {
    const wanted = filter.value.trim().toLowerCase();
    const matches = [...new Set([...goodClasses(), ...classNames()])].filter((label) => label.toLowerCase().includes(wanted));
    const shown = [...(wanted ? [] : [null]), ...matches.slice(0, MOST_CARDS)];
    for (const [label, card] of cards) {
      if (shown.includes(label)) continue;
      card.remove();
      cards.delete(label);
    }
    for (const label of shown) {
      if (!cards.has(label)) grid.append(cards.set(label, classCard(label, add)).get(label));
      cards.get(label).resize(label === null ? state.status.stream.unlabeled : state.classes.get(label) ?? 0);
    }
    invitation.hidden = state.classes.size > 0 || isInspecting() || state.status.stream.unlabeled > 0;
    filter.hidden = state.classes.size < 12;
    uploads.hidden = !hasUploads();
    more.textContent = matches.length > MOST_CARDS ? `Search to find the other ${matches.length - MOST_CARDS}.` : "";
    const steps = stepsSoFar();
    isNewcomer ||= steps.done < steps.all.length - 1;
    welcome.show(isNewcomer && steps);
  }

  const lead = isTagging() ? "Drop photos on each tag that they have. Open a tag to toggle its photos' tags." : "Drop photos on a class. Open one to browse and fix it.";
  return { view: [heading("Teach", lead, filter), adder, grid, more, uploads, welcome], update, drop: dropOnNew };
}

function classCard(label, add) {
  const [href, size] = [classLink(label), h("span.quiet")];
  const hint = label === null ? "Photos with no label teach it too. It picks some for you to label." : "Drop photos of good parts here.";
  const previews = live("a.previews", (ids) => (ids.length ? ids.map((id) => sampleImage(id)) : h(".hint", icon("photo"), hint)));
  Object.assign(previews, { href, tabIndex: -1, ariaHidden: true });
  const toReview = h("a", { href: "#review", hidden: true }, "Label them");
  const title = h("h2", link(href, label === null ? "Unlabelled" : name(label)));
  const card = h(`section.panel.card${label === null ? ".loose" : ""}`,
    previews,
    h(".about", title, h(".row", size, goodClasses().includes(label) && chip("good", "Good parts"), toReview)),
    h(".row", photoButtons(() => label, add)));
  let previewed;
  card.resize = async (photos) => {
    size.textContent = count(photos, "photo");
    toReview.hidden = label !== null || !photos;
    if (previewed === photos) return;
    const query = { limit: PREVIEWS, ...(label === null ? { unlabeled: true } : { label }) };
    const page = photos ? await call("GET", "samples", { query }).catch(() => null) : { samples: [] };
    if (!page) return;
    previewed = photos;
    previews.show(page.samples.map(({ id }) => id));
  };
  return acceptDrops(card, (files) => add(addPhotos(files, label)));
}

function stepsSoFar() {
  if (isInspecting()) {
    const good = goodClasses().reduce((sum, label) => sum + (state.classes.get(label) ?? 0), 0);
    const all = [["Add photos of good parts", "Six are the least, and forty are better. It needs no defects."], ["Try a new part", "It shows where the part looks wrong."]];
    return { all, done: Number(good >= FEWEST_GOOD) };
  }
  const all = [
    [`Name a ${classWord()}, and add photos of it`, "Five to ten are enough to start with."],
    [`Add a second ${classWord()}`, "Or drop a folder of class folders."],
    ["Try a new photo", "Predictions follow your labels at once."],
  ];
  return { all, done: Math.min(state.classes.size, 2) };
}

function firstSteps({ all, done }) {
  const step = ([title, why], at) => h(at < done ? "li.done" : at === done ? "li.next" : "li",
    at === done && at === all.length - 1 ? link("#predict", title) : h("strong", title), h("span.quiet", why));
  return h("section.panel.welcome", h("h2", "First steps"), h("ol", all.map(step)), h("p.quiet", "For a whole data set, use the command line:"), commandLine("send photos/"));
}
