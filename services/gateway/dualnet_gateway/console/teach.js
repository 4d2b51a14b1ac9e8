// A card for each class, to drop photos on.

import { call, sampleImage } from "./api.js";
import { bar, button, classInput, classLink, count, fill, h, heading, live, name } from "./dom.js";
import { acceptDrops, chooser, shootInto, upload } from "./photos.js";

const MOST_CARDS = 48;
const PREVIEWS = 4;
const STEPS = [
  ["Name a class, and add photos of it", "Five to ten are enough to start with."],
  ["Add a second class", "A class exists as soon as a photo has its name."],
  ["Try a new photo", "Predictions follow your labels at once, and improve while it runs."],
];

export function teach({ refresh }) {
  const input = classInput({ placeholder: "Name of a new class", "aria-label": "Name of a new class" });
  const named = () => (input.value = input.value.trim()) || (input.reportValidity(), undefined);
  const adder = card(".new", input, h(".hint", "Drop photos or a folder here"), named, () => (input.value = ""));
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
  function card(spec, title, body, label, added = () => {}) {
    const progress = h(".progress");
    async function add(how) {
      const wanted = label();
      if (wanted === undefined) return;
      try {
        await how(wanted);
        added();
      } finally {
        fill(progress);
        refresh();
      }
    }
    const take = (files) => add((wanted) => upload(files, wanted, { progress: (share) => fill(progress, bar(share)) }));
    const choose = chooser("Add photos", take, { ready: () => label() !== undefined, spec: spec === ".new" ? ".primary" : "" });
    const actions = h(".row", choose, button("", "Camera", () => add(shootInto)));
    return acceptDrops(h(`section.panel.card${spec}`, title, body, actions, progress), take);
  }

  function classCard(label) {
    const href = label === null ? "#unlabelled" : classLink(label);
    const size = h("span.quiet");
    const previews = live("a.previews", (ids) =>
      ids.length ? ids.map((id) => sampleImage(id)) : h(".hint", "It learns from these too, and picks some for you to label"));
    Object.assign(previews, { href, tabIndex: -1 });
    const title = h("h2.spread", h("a", { href }, label === null ? "Unlabelled" : name(label)), size);
    const element = card(label === null ? ".loose" : "", title, previews, () => label);
    element.resize = async (photos) => {
      if (size.textContent === count(photos, "photo")) return;
      size.textContent = count(photos, "photo");
      const query = { limit: PREVIEWS, ...(label === null ? { unlabeled: true } : { label }) };
      const { samples } = await call("GET", "samples", { query }).catch(() => ({ samples: [] }));
      previews.show(samples.map(({ id }) => id));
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
    view: [heading("Teach", "Drop photos on a class. Open one to browse and fix it.", filter), welcome, grid, more],
    async update(status) {
      sizes = new Map(Object.entries((await call("GET", "classes")).classes));
      isNewcomer ||= sizes.size < 2;
      welcome.show(isNewcomer ? Math.min(sizes.size, 2) : null);
      unlabelled.resize(status.stream.unlabeled);
      draw();
    },
  };
}
