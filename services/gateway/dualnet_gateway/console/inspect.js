// Turns inspection on and off, asks about doubtful photos, and says what the photos can support.

import { call, nullOn, segment } from "./api.js";
import { Change } from "./changes.js";
import { button, form, h, live } from "./dom.js";
import { sampleImage } from "./images.js";
import { ANY_DEFECT, askForClass, classInput } from "./labels.js";
import { fail, tell } from "./messages.js";
import { check, checkbox, empty, heading, link, name, panel } from "./parts.js";
import { classNames, goodClasses, isInspecting, isTagging, state } from "./state.js";
import { thresholdPanel } from "./threshold.js";
import { showLarge } from "./viewer.js";
import { count } from "./words.js";

const title = () => heading("Inspect", "Find defects from photos of good parts alone, and choose how strict to be.");

export function inspect({ refresh }) {
  if (isTagging()) {
    return { view: [title(), h(".panel", empty("inspect", "Inspection has no meaning for tags", "A part is good or it is not. Make a project in which each photo has one class."))] };
  }

  async function change(settings, done) {
    await call("PATCH", "settings", { json: settings });
    tell(state.status.pinned ? "Saved. The pinned version answers as before, until you release it." : done);
    await refresh();
  }

  const notes = live(".stack", aboutState);
  const odd = live("", (photos) => photos.length > 0 && oddPhotos(photos, refresh));
  const threshold = thresholdPanel((rate) => change({ false_alarm_rate: rate, target_recall: null, cost_ratio: null }, "The threshold is set"));
  const support = live("", (lines) => lines && panel("What these photos can support", "", lines.map((line) => h("p", line))));
  const classes = classesPanel(change);

  async function update() {
    const { pinned, inspection } = state.status;
    classes.update();
    // This describes the version that answers. Under a pin, that may differ from the settings.
    const found = (isInspecting() || pinned) && (await call("GET", "inspection").catch(nullOn(409)));
    const photos = await Promise.all((inspection?.odd ?? []).map((id) => call("GET", `samples/${segment(id)}`).catch(nullOn(404))));
    notes.show({ pinned, isOn: isInspecting(), answers: Boolean(found), isReady: Boolean(found?.set_by), drifted: inspection?.drifted });
    odd.show(photos.filter((photo) => photo && !photo.confirmed && goodClasses().includes(photo.label)));
    threshold.show(found?.set_by ? { ...found, pinned } : null);
    support.show(inspection && [examined(inspection), ...(found?.advice ?? [])]);
  }

  return { view: [title(), notes, odd, threshold.view, h(".halves", classes.view, support)], update };
}

/** `waiting` counts passes, of which a photo may need more than one. */
function examined({ good, defective, waiting }) {
  const { labeled } = state.status.stream;
  if (waiting) return `Examined ${Math.min(good + defective, labeled)} of ${count(labeled, "photo")}, and still at work.`;
  return `Examined ${count(good, "good photo")} and ${count(defective, "defective one")}.`;
}

function aboutState({ pinned, isOn, answers, isReady, drifted }) {
  const release = link("#versions", "release the pin");
  return [
    pinned && answers && !isOn && h("p.note.warn", "Verdicts go on, as the pinned version inspects. Inspection ends when you ", release, "."),
    pinned && !answers && isOn && h("p.note.warn", "There are no verdicts, as the pinned version does not inspect. Inspection begins when you ", release, "."),
    isOn && answers && !isReady && h("p.note", "It needs at least six good photos that differ. ", link("#teach", "Add some"), "."),
    drifted && h(".note.warn.spread",
      h("p", h("strong", "Most of the latest parts do not pass. "), "If they are good, the parts or the camera have changed."),
      h("a.button", { href: "#review/not-passed" }, "Confirm the good ones")),
  ];
}

function oddPhotos(photos, refresh) {
  async function relabel(photo, label, done) {
    const change = new Change();
    if (label !== "" && (await change.label([photo.id], label, { was: photo.label })).length) change.offerUndo(done, refresh);
    await refresh();
  }

  const askForType = () => askForClass("What is wrong with it?", "Label", { advice: `Name its type, or leave “${ANY_DEFECT}”.`, value: ANY_DEFECT });
  const ids = photos.map(({ id }) => id);
  return panel(photos.length > 1 ? "Are these photos good?" : "Is this photo good?", "", photos.map((photo) => h(".odd",
    button(".tile", sampleImage(photo.id), () => void showLarge(ids, photo.id), { "aria-label": "Large view" }),
    h(".stack.close",
      h("p", h("strong", name(photo.name ?? photo.id)), " is unlike all the other good photos, so it sets no threshold."),
      h(".row",
        button("", "This is good", () => relabel(photo, photo.label, "Confirmed as good")),
        button("", "This is a defect", async () => relabel(photo, await askForType(), "Labelled as a defect")),
        button(".plain", "Remove its label", () => relabel(photo, null, "Removed its label")))))));
}

/** The boxes are added to and never drawn again, so that a new class does not drop a tick. */
function classesPanel(change) {
  const boxes = new Map();
  const [list, input] = [h(".toggles"), classInput({ placeholder: "A new good class", "aria-label": "A new good class" })];
  const submit = h("button.primary");
  const off = button("", "Turn off", () => change({ good_classes: [] }, "Inspection is off"));
  let saved;

  async function save() {
    const chosen = [...new Set([...[...boxes].filter(([, box]) => box.checked).map(([label]) => label), input.value.trim()].filter(Boolean))];
    if (!chosen.length) return fail("Tick a class, or name a new one.");
    await change({ good_classes: chosen }, "Inspection is on");
    input.value = "";
  }

  if (!isInspecting() && !state.classes.size) input.value = "good";
  return {
    view: form(".panel", save,
      h("h2", "Which classes are good parts?"),
      h("p.quiet", "Every other class counts as a type of defect."),
      list, input, h(".row", submit, off)),
    update() {
      for (const label of [...goodClasses(), ...classNames()]) {
        if (!boxes.has(label)) list.append(check(boxes.set(label, checkbox(false)).get(label), name(label)));
      }
      if (saved !== JSON.stringify(goodClasses())) for (const [label, box] of boxes) box.checked = goodClasses().includes(label);
      saved = JSON.stringify(goodClasses());
      submit.textContent = isInspecting() ? "Save" : "Turn inspection on";
      off.hidden = !isInspecting();
    },
  };
}
