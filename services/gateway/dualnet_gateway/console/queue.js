// One person's way through what there is to label: what comes next, what was done, and its undo.

import { call, token } from "./api.js";
import { Change } from "./changes.js";
import { count, h, sleep, toast } from "./dom.js";
import { allSaved } from "./outbox.js";

const RETRY_SECONDS = 2;
// One for the tab, so that a page takes over the claim of the page before.
const holder = token();
const claim = (ids, limit) => call("PUT", `claims/${holder}`, { json: { ids, limit }, seconds: 10 });

/**
 * An item is {ids, label, offers}: the photos to label together, the label that they have, and the classes suggested.
 * `source.find(unavailable, strays)` gives {lots, waiting}. A lot is {ids, items(ids)}, of which `source.size` photos are taken.
 */
export class Queue {
  items = [];
  /** What to say while there is no item. */
  notice = "Looking through the photos…";
  /** Photos that the service is still looking at. */
  waiting = 0;
  #source; #draw; #signal; #classes;
  #acts = [];
  #skipped = new Set();
  #isLoading = false;

  constructor(source, draw, signal) {
    [this.#source, this.#draw, this.#signal] = [source, draw, signal];
    signal.addEventListener("abort", () => claim([]).catch(() => {}));
    queueMicrotask(() => this.#advance());
  }

  get canUndo() {
    return this.#acts.length > 0;
  }

  get tally() {
    const photos = this.#acts.reduce((sum, { saved = [] }) => sum + saved.length, 0);
    return photos ? `${count(photos, "photo")} done` : "";
  }

  /** Keys never wait for the network. `strays` are the item's photos that the person has unticked. */
  label(label, { ids = this.items[0].ids, strays = [], isOffered }) {
    const change = new Change();
    const act = this.#settle({ change, strays });
    change.label(ids, label, { was: act.item.label, isOffered }).then((saved) => {
      act.saved = saved;
      this.#draw();
    });
    this.#advance();
  }

  skip() {
    for (const id of this.#settle({ strays: [] }).item.ids) this.#skipped.add(id);
    this.#advance();
  }

  async undo() {
    const act = this.#acts.pop();
    if (!act) return;
    const { change, saved, strays } = act;
    const item = change ? { ...act.item, strays } : act.item;
    for (const id of item.ids) this.#skipped.delete(id);
    if (saved?.length === 0) {
      toast("That label was not saved, so there is nothing to undo.");
      return this.#draw();
    }
    this.items = [item, ...this.items.filter(({ ids }) => !ids.some((id) => item.ids.includes(id)))];
    this.#draw();
    if (change && !(await change.undo())) this.drop((each) => each === item);
  }

  drop(isOutdated) {
    this.items = this.items.filter((item) => !isOutdated(item));
    this.#advance();
  }

  /** Keeps the claim, and lets go of what has become another person's, or offers a class that is gone. */
  async update(status) {
    const gone = Object.keys(this.#classes ?? {}).filter((label) => !Object.hasOwn(status.classes, label));
    this.#classes = status.classes;
    if (gone.length) this.drop(({ offers }) => offers.some((label) => gone.includes(label)));
    const held = [...this.items];
    if (!held.length) return;
    const kept = new Set((await claim(held.flatMap(({ ids }) => ids))).ids);
    const isLost = (item) => held.includes(item) && item.ids.some((id) => !kept.has(id));
    if (this.items.length && isLost(this.items[0])) toast("Someone else has that one now.");
    this.drop(isLost);
  }

  #settle(how) {
    const act = { item: this.items.shift(), ...how };
    this.#acts.push(act);
    this.notice = "Choosing the next ones…";
    return act;
  }

  async #advance() {
    this.#draw();
    if (this.#isLoading) return;
    this.#isLoading = true;
    while (!this.items.length && !this.#signal.aborted) {
      await allSaved();
      const last = this.#acts.at(-1);
      const { items = [], notice } = await this.#next().catch((error) => ({ notice: error.message }));
      // An undo meanwhile may have changed what there is to do.
      if (this.items.length || last !== this.#acts.at(-1)) continue;
      Object.assign(this, { items, notice: notice ?? this.notice });
      this.#draw();
      if (!items.length) await sleep(RETRY_SECONDS);
    }
    this.#isLoading = false;
  }

  async #next() {
    const { others } = await claim([]);
    const strays = new Set(this.#acts.flatMap((act) => act.strays));
    const { lots, waiting } = await this.#source.find(others + this.#skipped.size, strays);
    this.waiting = waiting;
    const items = (await this.#take(lots, { whole: true })) ?? (await this.#take(lots, {})) ?? (await this.#take(lots, { skipped: true }));
    if (items) return { items };
    if (lots.some(({ ids }) => ids.length)) return { notice: "Other people have the remaining photos." };
    return { notice: waiting ? `Looking through ${count(waiting, "more photo")}…` : this.#source.empty() };
  }

  /** From the largest lot that it can claim. `whole` passes over the remains of another person's. */
  async #take(lots, { whole = false, skipped = false }) {
    const { size } = this.#source;
    const wanted = lots.map(({ ids, items }) => ({ items, ids: ids.filter((id) => this.#skipped.has(id) === skipped) }));
    for (const lot of wanted.sort((a, b) => b.ids.length - a.ids.length)) {
      if (!lot.ids.length || this.#signal.aborted) break;
      const { ids } = await claim(lot.ids, size);
      if (ids.length < (whole ? Math.min(size, lot.ids.length) : 1)) continue;
      if (skipped) this.#skipped.clear();
      return lot.items(ids).map((item) => ({ ...item, wasSkipped: skipped }));
    }
  }
}

export const noPhotos = () => ["No photo is waiting. ", h("a", { href: "#teach" }, "Add unlabelled ones"), " to label them here."];
