// Changes to labels: each says who made it and what they saw, and can be undone.

import { call, Refusal, token } from "./api.js";
import { button, count, h, toast } from "./dom.js";
import { save } from "./outbox.js";

const WHO = "dualnet name";
const SECONDS = 10;

export const who = () => localStorage.getItem(WHO)?.trim() || null;

export const nameField = () =>
  h("input.who", {
    value: who(), placeholder: "Your name", "aria-label": "Your name", maxlength: 200, title: "Each photo's history says who labelled it",
    oninput: ({ target }) => localStorage.setItem(WHO, target.value),
    onchange: ({ target }) => target.blur(),
  });

/** One act of a person, however many requests it takes. */
export class Change {
  #name = token();

  /** Resolves to the ids that got the label. `was` is the label that the person saw on them. */
  async label(ids, label, { was, isOffered = false }) {
    const json = { ids, label, by: who(), change: this.#name, if_label: was, if_class_exists: isOffered };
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
      if (photos) toast(`Put ${count(photos, "photo")} back`);
      then();
    };
    toast([message, button(".plain", "Undo", undo), h("button.plain", { "aria-label": "Dismiss" }, "×")], "offer");
  }
}

async function report(request) {
  try {
    const { refused, warning, ...rest } = await request;
    if (refused.length) toast([`Left ${count(refused.length, "photo")} out. `, refused[0].error], "bad");
    if (warning) toast(warning, "bad");
    return { refused, ...rest };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    toast(["Not saved. ", error.message], "bad");
    return null;
  }
}
