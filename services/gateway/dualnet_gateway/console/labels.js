// A label is a class's name, a list of tags, or null for none. This file names labels, and asks for them.

import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { check, checkbox, name } from "./parts.js";
import { classNames, classWord, goodClasses, isInspecting } from "./state.js";
import { capital } from "./words.js";

/** The class of a defective part whose type is not known. */
export const ANY_DEFECT = "defect";

export const labelOf = (sample) => sample.labels ?? sample.label ?? null;
export const labelText = (label) => (label === null ? "No label" : [label].flat().join(", ") || "No tags");
export const labelName = (label) => name(labelText(label));
export const isSameLabel = (a, b) => JSON.stringify([a].flat().sort()) === JSON.stringify([b].flat().sort());

/** The classes that inspection gives a meaning to, even while they have no photo. */
export const inspectionClasses = () => (isInspecting() ? [...goodClasses(), ANY_DEFECT] : []);

/** A field for a class's name, which suggests those that exist. */
export const classInput = (attributes) =>
  h("input", { list: "classes", maxlength: 200, autocapitalize: "none", autocomplete: "off", ...attributes });

/** Resolves to the name, or to "" if the person gave none. */
export async function askForClass(title, confirm, { advice = `Name a ${classWord()}, old or new.`, value } = {}) {
  const input = classInput({ "aria-label": capital(classWord()), value, required: true, pattern: ".*\\S.*" });
  const asking = dialog(title, [h("p.quiet", advice), input], { confirm });
  input.select();
  return (await asking) ? input.value.trim() : "";
}

/** A box for each tag, and a field for a new one. `sets` are the tags of some photos, and a tag that only some have starts half ticked. */
export function tagToggles(sets) {
  const boxes = new Map([...new Set([...classNames(), ...sets.flat()])].map((tag) => {
    const having = sets.filter((tags) => tags.includes(tag)).length;
    return [tag, Object.assign(checkbox(having === sets.length), { indeterminate: having > 0 && having < sets.length })];
  }));
  const input = classInput({ placeholder: "A new tag", "aria-label": "A new tag" });
  return {
    view: [h(".toggles", [...boxes].map(([tag, box]) => check(box, name(tag)))), input],
    /** The tags that a photo with these gets. */
    apply(tags = []) {
      const ticked = [...boxes].filter(([tag, box]) => (box.indeterminate ? tags.includes(tag) : box.checked)).map(([tag]) => tag);
      return [...new Set([...ticked, input.value.trim()].filter(Boolean))];
    },
  };
}

/** Resolves to the toggles' `apply`, or to null. */
export async function askForTags(title, sets) {
  const { view, apply } = tagToggles(sets);
  return (await dialog(title, [h("p.quiet", "Tick every tag that applies."), view], { confirm: "Save" })) ? apply : null;
}
