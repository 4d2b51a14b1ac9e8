// Changes to labels: each says who made it and what they saw, and can be undone.

import { call, Refusal, token } from "./api.js";
import { button, h } from "./dom.js";
import { fail, tell } from "./messages.js";
import { save } from "./outbox.js";
import { count } from "./words.js";

const WHO = "dualnet name";
const SECONDS = 10;

export const who = () => localStorage.getItem(WHO)?.trim() || null;

export const nameField = () =>
  h("input", {
    value: who(), placeholder: "Your name", "aria-label": "Your name", maxlength: 200, title: "Each photo's history says who labelled it",
    oninput: ({ target }) => localStorage.setItem(WHO, target.value),
    onchange: ({ target }) => target.blur(),
  });

/** A request's field for a label. That for a list of tags ends in an s. */
const field = (key, label) => ({ [Array.isArray(label) ? `${key}s` : key]: label });

/** One act of a person, however many requests it takes. */
export class Change {
  #name = token();

  /** Resolves to the ids that got the label. `was` is the label that the person saw on them. */
  async label(ids, label, { was, isOffered = false }) {
    const json = { ids, ...field("label", label), ...field("if_label", was), by: who(), change: this.#name, if_class_exists: isOffered };
    const reply = await report(save(() => call("PUT", "labels", { json, seconds: SECONDS })));
    return reply ? ids.filter((id) => !reply.refused.some((each) => each.id === id)) : [];
  }

  /** Resolves to whether two classes were merged, which alone needs an undo. */
  async rename(path, name) {
    return Boolean((await call("PATCH", path, { json: { name, change: this.#name } })).change);
  }

  async takeBack(span) {
    const query = { ...span, by: who(), change: this.#name };
    return (await save(() => call("DELETE", "labels", { query, seconds: 6 * SECONDS }))).changed;
  }

  /** Resolves to the number of photos that are as they were. */
  async undo() {
    const reply = await report(save(() => call("POST", `changes/${this.#name}/undo`, { seconds: SECONDS })));
    return reply?.changed ?? 0;
  }

  offerUndo(message, then) {
    const undo = async () => {
      const photos = await this.undo();
      tell(photos ? `Put ${count(photos, "photo")} back` : "Nothing was put back");
      await then();
    };
    tell(message, button("", "Undo", undo));
  }
}

async function report(request) {
  try {
    const { refused, warning, ...rest } = await request;
    if (refused.length) fail(`Left ${count(refused.length, "photo")} out. ${refused[0].error}`);
    else if (warning) fail(warning);
    return { refused, ...rest };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    fail(`Not saved. ${error.message}`);
    return null;
  }
}
