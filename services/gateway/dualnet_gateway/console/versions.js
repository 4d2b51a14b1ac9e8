// The versions, and the ways back: pinning, rolling back, taking labels back, and a reset.

import { call, segment } from "./api.js";
import { dialog } from "./dialogs.js";
import { button, h, live } from "./dom.js";
import { tell } from "./messages.js";
import { chip, heading, panel } from "./parts.js";
import { takeBack } from "./take-back.js";
import { count, dateAndTime, percent, versionName } from "./words.js";

export function versions({ refresh }) {
  async function act(method, path, done) {
    await call(method, path);
    tell(done);
    await Promise.all([refresh(), update()]);
  }

  async function rollBack(name) {
    const title = versionName(name).toLowerCase();
    const advice = h("p.quiet", "What it had learned by training comes back, with today's labels. All training since is dropped. Take back bad labels first.");
    if (await dialog(`Roll back to ${title}?`, advice, { confirm: "Roll back" })) await act("POST", `versions/${segment(name)}/rollback`, `Rolled back to ${title}`);
  }

  async function reset() {
    const advice = h("p.quiet", "All versions and all training are lost. Predictions are weaker until the stored labels have been read again.");
    if (await dialog("Reset the model?", advice, { confirm: "Reset", danger: true })) await act("POST", "reset", "Learning afresh");
  }

  function row({ name, promoted_at, rolled_back_at, scores, test, current, pinned, kept }) {
    const isTried = !name.startsWith("step-"); // The latest weights have had no trial, and change their name.
    const pin = () => act("POST", `versions/${isTried ? segment(name) : "current"}/pin`, "Predictions are fixed");
    return h("li",
      h("", h(".row", h("h2", { title: name }, versionName(name)), current && chip("good", "Current"), pinned && chip("warn", "Pinned")),
        h("p.quiet", promoted_at && dateAndTime(promoted_at), !current && rolled_back_at && `, rolled back ${dateAndTime(rolled_back_at)}`)),
      h("",
        scores
          ? [h("p", h("strong", percent(scores.accuracy, 1)), ` right, where the one before had ${percent(scores.previous_accuracy, 1)}`),
              h("p.quiet", { title: `Loss ${scores.loss.toFixed(3)}, from ${scores.previous_loss.toFixed(3)}` }, `On ${count(scores.samples, "label")} that it was not trained on`)]
          : h("p.quiet", name.startsWith("v1-") ? "The model as it came, with your labels and no training" : "It was not compared with another"),
        test && h("p", h("strong", percent(test.accuracy, 1)), ` on your ${count(test.samples, "test photo")}`)),
      h(".row.end",
        pinned && button(".primary", "Release", () => act("DELETE", "versions/pin", "Predictions follow the labels again")),
        !pinned && kept && button("", "Pin", pin),
        isTried && (kept ? button("", "Roll back", () => rollBack(name)) : h("span.quiet", "No longer kept"))));
  }

  const list = live("ol.panel.versions", (all) => all.map(row));
  const update = async () => list.show((await call("GET", "versions")).versions);
  return {
    view: [
      heading("Versions", "Training makes a new version only when that beats the last one. A pin fixes the answers while learning goes on."),
      list,
      h(".halves", takeBack(refresh), panel("Reset", "",
        h("p.quiet", "Deleting a photo does not remove what training has learned from it. A reset drops all training, and learns again from the photos that remain."),
        h(".row", button(".danger", "Reset the model", reset)))),
    ],
    update,
  };
}
