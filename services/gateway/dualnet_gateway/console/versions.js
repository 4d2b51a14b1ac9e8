// The promotions, and the ways back: pinning, rolling back, taking labels back, and a reset.

import { call, segment } from "./api.js";
import { Change } from "./changes.js";
import { button, count, dateAndTime, dialog, h, heading, live, name, toast } from "./dom.js";

export function versions({ refresh }) {
  async function act(method, path, done) {
    await call(method, path);
    toast(done);
    await refresh();
  }

  async function rollBack(name) {
    const advice = h("p.quiet", "Its weights come back with today's labels, and all training since is dropped. Take back bad labels first.");
    if (await dialog(`Roll back to ${name}?`, advice, { confirm: "Roll back" })) {
      await act("POST", `versions/${segment(name)}/rollback`, `Rolled back to ${name}`);
    }
  }

  async function reset() {
    const advice = h("p.quiet", "All versions and all training are lost. Predictions are weaker until the stored labels have been read again.");
    if (await dialog("Reset the model?", advice, { confirm: "Reset", danger: true })) await act("POST", "reset", "Learning afresh");
  }

  function row({ name, promoted_at, rolled_back_at, scores, test, current, pinned, kept }) {
    const isTried = !name.startsWith("step-"); // The latest weights have had no trial, and change their name.
    const pin = () => act("POST", `versions/${isTried ? segment(name) : "current"}/pin`, "Predictions are fixed");
    const exact = (share) => `${(100 * share).toFixed(1)}%`;
    return h("li",
      h("", h(".row", h("code", name), current && h("span.chip.good", "Current"), pinned && h("span.chip.warn", "Pinned")),
        h("p.quiet", promoted_at && dateAndTime(promoted_at), !current && rolled_back_at && `, rolled back ${dateAndTime(rolled_back_at)}`),
        test && h("p", h("strong", exact(test.accuracy)), ` on your ${count(test.samples, "test photo")}`)),
      scores
        ? h("", h("p", h("strong", exact(scores.accuracy)), ` from ${exact(scores.previous_accuracy)}`),
            h("p.quiet", `Loss ${scores.loss.toFixed(3)} from ${scores.previous_loss.toFixed(3)}, on ${count(scores.samples, "held-out label")}`))
        : h("p.quiet", name.startsWith("v1-") ? "The backbone as it came, before any training" : "No trial"),
      h(".row.end",
        pinned && button(".primary", "Release", () => act("DELETE", "versions/pin", "Predictions follow the labels again")),
        !pinned && kept && button("", "Pin", pin),
        isTried && (kept ? button("", "Roll back", () => rollBack(name)) : h("span.quiet", "No longer kept"))));
  }

  const list = live("ol.panel.versions", (all) => all.map(row));
  return {
    view: [
      heading("Versions", "Training makes candidates, and one is served only if it beats the last. A pin fixes predictions while learning goes on."),
      list,
      h(".halves", takeBack(refresh), h("section.panel",
        h("h2", "Reset"),
        h("p.quiet", "Deleting a photo does not remove what training has learned from it. A reset drops all trained weights, and learns again from the photos that remain."),
        h(".row", button(".danger", "Reset the model", reset)))),
    ],
    update: async () => list.show((await call("GET", "versions")).versions),
  };
}

function describeSpan(since, { until, by }) {
  const [first, last] = [since, until].map((time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long" }));
  const givers = Object.entries(by).slice(0, 10).map(([who, labels]) => h("li", `${count(labels, "label")} by `, who ? name(who) : "people who gave no name"));
  return [h("p", `From ${first} to ${last}:`), h("ul", givers), h("p.quiet", "The photos stay.")];
}

function takeBack(refresh) {
  const [since, until] = [true, false].map((required) => h("input", { type: "datetime-local", required }));
  const restore = h("input", { type: "checkbox", checked: true });
  async function onsubmit(event) {
    event.preventDefault();
    const span = { since: new Date(since.value).toISOString() };
    // The field names a whole minute.
    if (until.value) span.until = new Date(until.value).toISOString().replace(/\d\d\.\d+Z$/, "59.999999Z");
    const counted = await call("GET", "labels", { query: span });
    if (!counted.count) return toast("No label was given in that span.");
    if (!(await dialog(`Take back ${count(counted.count, "label")}?`, describeSpan(span.since, counted), { confirm: "Take back", danger: true }))) return;
    const change = new Change();
    const taken = await change.takeBack({ ...span, until: counted.until, restore: restore.checked });
    if (taken) change.offerUndo(`Took back ${count(taken, "label")}`, refresh);
    else toast("Those labels have changed meanwhile, so none was taken back.");
  }
  return h("form.panel", { onsubmit },
    h("h2", "Take back labels"),
    h(".halves.tight", h("label", "Given since", since), h("label", "Until, if not now", until)),
    h("label.check", restore, "Give corrected photos their earlier label"),
    h(".row", h("button", "Count them…")));
}
