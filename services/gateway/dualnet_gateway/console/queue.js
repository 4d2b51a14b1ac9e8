// One person's way through what there is to label. Only their own action brings the next item on screen.

import { call } from "./api.js";
import { Change } from "./changes.js";
import { claim } from "./claims.js";
import { sleep } from "./dom.js";
import { labelText } from "./labels.js";
import { allSaved, save } from "./outbox.js";
import { count } from "./words.js";

const RETRY_SECONDS = 2;
/** Each act holds on to its photos. */
const MOST_UNDOS = 200;
const LOOKING = { title: "Looking through the photos…" };
const decline = (ids, declined) => ids.length && save(() => call("PUT", "review/declined", { json: { ids, declined }, seconds: 10 }));

/** What the person has done on all of Review's tabs, which outlasts a change of page. */
export const work = {
  acts: [],
  /** Says what the last action stored. */
  last: "",
  /** The photos that have been labelled. */
  done: 0,
  undo() {
    const act = this.acts.pop();
    return act?.queue.putBack(act);
  },
};

/**
 * An item is {ids, label}: the photos to label together, and the label that they have. A desk adds what it needs to show them.
 * `source.find(unavailable)` gives {lots, waiting, left}. A lot is {ids, items(ids)}, of which `source.size` photos are taken.
 * `source.hasLabels` marks one of labelled photos, and `source.declines` one whose strays are never offered again.
 */
export class Queue {
  items = [];
  /** While there is no item: {title, text}, and `isPaused` if the next one waits for `resume`. */
  notice = LOOKING;
  /** Photos that the service is still looking at. */
  waiting = 0;
  #source; #address; #desk;
  #left = null;
  #kept = [];
  #skipped = new Set();

  constructor(source, address) {
    [this.#source, this.#address] = [source, address];
  }

  get declines() {
    return Boolean(this.#source.declines);
  }

  /** How many photos the source has left, if it knows. */
  get left() {
    return this.#left === null ? null : Math.max(0, this.#left);
  }

  /** `desk` is {draw, refresh, signal}. What was on it last time comes back, if it is still to be had. */
  open(desk) {
    this.#desk = desk;
    this.notice = LOOKING;
    desk.signal.addEventListener("abort", () => {
      this.#kept.unshift(...this.items.splice(0));
      claim([]).catch(() => {});
    });
    queueMicrotask(() => this.#advance());
  }

  /** Keys never wait for the network. `strays` are the item's photos that the person has unticked. */
  label(label, { ids = this.items[0].ids, strays = [], isOffered }) {
    const declined = this.declines ? strays : [];
    const act = this.#settle({ change: ids.length > 0 && new Change(), declined }, "Saving…");
    const describe = (saved) => (saved.length ? `${count(saved.length, "photo")} labelled “${labelText(label)}”` : "Nothing was saved");
    const declining = Promise.resolve(decline(declined, true));
    const saving = act.change ? act.change.label(ids, label, { was: act.item.label, isOffered }) : declining.then(() => []);
    saving.then((saved) => {
      Object.assign(act, { saved, text: act.change ? describe(saved) : `${count(strays.length, "photo")} turned down` });
      if (work.acts.includes(act)) this.#count(act, 1);
      if (act === work.acts.at(-1) && work.last === "Saving…") work.last = act.text;
      this.#desk.draw();
      this.#desk.refresh();
    });
    this.#advance();
  }

  skip() {
    const { item } = this.#settle({ declined: [] }, `${count(this.items[0].ids.length, "photo")} skipped`);
    for (const id of item.ids) this.#skipped.add(id);
    this.#advance();
  }

  /** Reverses an act, and shows its photos again, on their own tab. */
  async putBack(act) {
    const { item, change, saved, declined, text } = act;
    if (change && saved?.length === 0) {
      work.last = "That label was not saved, so there is nothing to undo";
      return this.#desk.draw();
    }
    work.last = saved || !change ? `Undone: ${text}` : "Undone";
    if (saved) this.#count(act, -1);
    for (const id of item.ids) this.#skipped.delete(id);
    const undoing = change && change.undo();
    decline(declined, false);
    const others = (items) => items.filter(({ ids }) => !ids.some((id) => item.ids.includes(id)));
    if (this.#desk.signal.aborted) {
      this.#kept = [item, ...others(this.#kept)];
      location.hash = this.#address;
    } else {
      this.items = [item, ...others(this.items)];
      this.#desk.draw();
    }
    if ((await undoing) === 0) {
      work.last = "Nothing was undone";
      this.lose(item.ids, "That has been changed meanwhile");
    }
    await this.#desk.refresh();
  }

  /** Lets go of some photos. If none of those on screen is left, it waits, as a name may be half typed. */
  lose(ids, reason) {
    const [shown] = this.items;
    for (const item of this.items) item.ids = item.ids.filter((id) => !ids.includes(id));
    this.items = this.items.filter((item) => item.ids.length);
    if (shown && !shown.ids.length) {
      this.#kept = this.items.splice(0);
      this.notice = { title: reason, isPaused: true };
    }
    this.#desk.draw();
  }

  resume() {
    this.notice = LOOKING;
    this.#advance();
  }

  /** Keeps the claim, and lets go of what has become another person's. */
  async update() {
    const held = this.items.flatMap(({ ids }) => ids);
    if (!held.length) return;
    const { ids } = await claim(held);
    this.lose(held.filter((id) => !ids.includes(id)), "Someone else has that now");
  }

  #count({ saved, declined }, sign) {
    work.done += sign * saved.length;
    if (this.#left !== null) this.#left -= sign * (saved.length + declined.length);
  }

  #settle(how, text) {
    const act = { queue: this, item: this.items.shift(), text, ...how };
    work.acts = [...work.acts.slice(1 - MOST_UNDOS), act];
    work.last = text;
    this.notice = { title: "Choosing the next ones…" };
    return act;
  }

  async #advance() {
    const desk = this.#desk;
    desk.draw();
    if (desk.isLoading) return;
    desk.isLoading = true;
    while (!this.items.length && !this.notice.isPaused && !desk.signal.aborted) {
      await allSaved();
      const last = work.acts.at(-1);
      const isWanted = () => !this.items.length && last === work.acts.at(-1) && !desk.signal.aborted;
      const { items = [], notice } = await this.#next(isWanted).catch((error) => ({ notice: { title: error.message, text: "Trying again…" } }));
      // An undo meanwhile may have changed what there is to do.
      if (!isWanted()) continue;
      Object.assign(this, { items, notice: notice ?? this.notice });
      if (items.length) this.#kept = [];
      desk.draw();
      if (!items.length) await sleep(RETRY_SECONDS);
    }
    desk.isLoading = false;
  }

  async #next(isWanted) {
    // A list may be old when it arrives, and a colleague may have labelled some of it meanwhile.
    const take = async (ids, limit) => (isWanted() ? claim(ids, { limit, unlabeled: !this.#source.hasLabels }) : { ids: [], others: 0 });
    const { ids: mine, others } = await take(this.#kept.flatMap(({ ids }) => ids));
    if (mine.length) {
      const kept = this.#kept.map((item) => ({ ...item, ids: item.ids.filter((id) => mine.includes(id)) }));
      return { items: kept.filter(({ ids }) => ids.length) };
    }
    const { lots, waiting, left = null } = await this.#source.find(others + this.#skipped.size);
    [this.waiting, this.#left] = [waiting, left];
    for (const how of [{ whole: true }, {}, { skipped: true }]) {
      const items = await this.#choose(lots, take, how);
      if (items) return { items };
    }
    if (others && lots.some(({ ids }) => ids.length)) return { notice: { title: "Other people have the remaining photos" } };
    return { notice: waiting ? { title: `Looking through ${count(waiting, "more photo")}…` } : this.#source.empty() };
  }

  /** From the largest lot that it can claim. `whole` passes over the remains of another person's. */
  async #choose(lots, take, { whole = false, skipped = false }) {
    const { size } = this.#source;
    const wanted = lots.map(({ ids, items }) => ({ items, ids: ids.filter((id) => this.#skipped.has(id) === skipped) }));
    for (const lot of wanted.filter(({ ids }) => ids.length).sort((a, b) => b.ids.length - a.ids.length)) {
      const { ids } = await take(lot.ids, size);
      if (ids.length < (whole ? Math.min(size, lot.ids.length) : 1)) continue;
      if (skipped) this.#skipped.clear();
      return lot.items(ids).map((item) => ({ ...item, wasSkipped: skipped }));
    }
  }
}
