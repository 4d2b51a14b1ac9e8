// A card for each class, to drop photos on.

import { call } from "./api.js";
import { button, classInput, classLink, count, h, heading, live, name } from "./dom.js";
import { askForClasses, byFolder } from "./folders.js";
import { sampleImage } from "./images.js";
import { acceptDrops, chooser, shootInto } from "./photos.js";
import { receipts, upload } from "./upload.js";

const MOST_CARDS = 48;
const PREVIEWS = 4;
const STEPS = [
  ["Name a class, and add photos of it", "Five to ten are enough to start with."],
  ["Add a second class", "A class exists as soon as a photo has its name."],
  ["Try a new photo", "Predictions follow your labels at once, and improve while it runs."],
];

export function teach({ refresh }) {
  const input = classInput({ placeholder: "Name of a new class", "aria-label": "Name of a new class" });
  const adder = card(".new", input, h(".hint", "Drop photos here, or a folder of class folders"), () => input.value.trim() || undefined);
  input.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && adder.querySelector(".primary").click());
  const unlabelled = classCard(null);
  const filter = h("input", { type: "search", placeholder: "Find a class", "aria-label": "Find a class", oninput: draw });
  const grid = h(".cards", adder, unlabelled);
  const more = h("p.quiet");
  const cards = new Map();
  let sizes = new Map();

  const welcome = live("", (done) => done != null && h("section.panel.welcome",
    h("h2", "Teach it your first two classes"),
    h("ol", STEPS.map(([step, why], at) =>
      h(at < done ? "li.done" : at === done ? "li.next" : "li",
        at === 2 && done === 2 ? h("a", { href: "#predict" }, step) : h("strong", step), h("span.quiet", why)))),
    h("p.quiet", "For a whole data set, run ", h("code", "dualnet send photos/"), " on a folder of class folders."),
  ));
  let isNewcomer = false;

  /** `label` gives the class, null for none, or undefined if the user has yet to name it. */
  function card(spec, title, body, label) {
    function isNamed() {
      if (label() !== undefined) return true;
      input.value = "";
      return input.reportValidity();
    }
    async function add(adding) {
      if (title === input) input.value = "";
      await adding.finally(refresh);
    }
    async function take(files) {
      const folders = byFolder(files);
      const parts = folders.size > 1 ? await askForClasses(folders, label()) : isNamed() ? [{ files, label: label() }] : [];
      if (parts.length) await add(upload(parts));
    }
    const choose = chooser("Add photos", take, { ready: isNamed, spec: title === input ? ".primary" : "" });
    const actions = h(".row", choose, button("", "Camera", () => isNamed() && add(shootInto(label()))));
    return acceptDrops(h(`section.panel.card${spec}`, title, body, actions), take);
  }

  function classCard(label) {
    const href = label === null ? "#unlabelled" : classLink(label);
    const size = h("span.quiet");
    const previews = live("a.previews", (ids) =>
      ids.length ? ids.map((id) => sampleImage(id)) : h(".hint", "It learns from these too, and picks some for you to label"));
    Object.assign(previews, { href, tabIndex: -1 });
    const title = h("h2.spread", h("a", { href }, label === null ? "Unlabelled" : name(label)), size);
    const element = card(label === null ? ".loose" : "", title, previews, () => label);
    const toReview = h("a", { href: "#review", hidden: true }, "Label them");
    if (label === null) element.querySelector(".row").append(toReview);
    let previewed;
    element.resize = async (photos) => {
      size.textContent = count(photos, "photo");
      toReview.hidden = !photos;
      if (previewed === photos) return;
      const query = { limit: PREVIEWS, ...(label === null ? { unlabeled: true } : { label }) };
      const page = await call("GET", "samples", { query }).catch(() => null);
      if (!page) return;
      previewed = photos;
      previews.show(page.samples.map(({ id }) => id));
    };
    return element;
  }

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const matches = [...sizes.keys()].filter((label) => label.toLowerCase().includes(wanted));
    const shown = matches.slice(0, MOST_CARDS);
    for (const label of cards.keys()) {
      if (shown.includes(label)) continue;
      cards.get(label).remove();
      cards.delete(label);
    }
    shown.reduce((before, label) => {
      if (!cards.has(label)) before.after(cards.set(label, classCard(label)).get(label));
      cards.get(label).resize(sizes.get(label));
      return cards.get(label);
    }, adder);
    filter.hidden = sizes.size < 12;
    more.textContent = matches.length > shown.length ? `Search to find the other ${matches.length - shown.length}.` : "";
  }

  return {
    view: [heading("Teach", "Drop photos on a class. Open one to browse and fix it.", filter), welcome, receipts, grid, more],
    async update(status) {
      sizes = new Map(Object.entries((await call("GET", "classes")).classes));
      isNewcomer ||= sizes.size < 2;
      welcome.show(isNewcomer ? Math.min(sizes.size, 2) : null);
      unlabelled.resize(status.stream.unlabeled);
      draw();
    },
  };
}
