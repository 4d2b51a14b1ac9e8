// The kept answers of one day, or of one part. Each can be confirmed or corrected where it stands.

import { call } from "./api.js";
import { sourceOf } from "./cameras.js";
import { VERDICTS } from "./defects.js";
import { button, fill, h, hasMouse, isDialogOpen } from "./dom.js";
import { keptCard } from "./kept.js";
import { empty, heading, iconButton, options } from "./parts.js";
import { classNames, isInspecting, isTagging } from "./state.js";
import { showLarge } from "./viewer.js";
import { count } from "./words.js";

const PAGE = 60;
const localDay = (date) => new Date(date - 60000 * date.getTimezoneOffset()).toISOString().slice(0, 10);
const keyOf = ({ id, time, source }) => JSON.stringify([id, time, source]);

export function history({ argument: firstSource }) {
  const reload = () => load();
  const day = h("input", { type: "date", value: localDay(new Date()), min: "1970-01-02", max: "9998-12-31", "aria-label": "Day", onchange: reload });
  const [source, answer] = [["Camera", "All cameras"], ["Answer", "All answers"]].map(([what, all]) => h("select", { "aria-label": what, onchange: reload }, options([["", all]])));
  const part = h("input", { type: "search", placeholder: "Part number or file name", "aria-label": "Part number or file name", maxlength: 200, onchange: reload });
  const news = button(".primary", "", reload, { hidden: true });
  const [grid, foot] = [h(".moments"), h("")];
  let shown = [];
  let asked, isLoaded;

  /** A part is looked for on all days: by its number, or else by its file's name. */
  async function find(more) {
    const text = part.value.trim();
    const [since, until] = ["00:00:00", "23:59:59.999"].map((time) => (day.value && day.validity.valid && !text ? new Date(`${day.value}T${time}`).toISOString() : null));
    const query = { since, until, source: source.value || null, ...JSON.parse(answer.value || "{}"), limit: PAGE, ...more };
    const page = await call("GET", "predictions", { query: { ...query, id: text || null } });
    return text && !page.predictions.length ? call("GET", "predictions", { query: { ...query, name: text } }) : page;
  }

  async function load(cursor) {
    const mine = (asked = {});
    const { predictions, next } = await find({ cursor, heatmap: true });
    if (mine !== asked) return;
    if (!cursor) fill(grid);
    [shown, isLoaded, news.hidden] = [cursor ? [...shown, ...predictions] : predictions, true, !cursor || news.hidden];
    grid.append(...predictions.map((kept) => keptCard(kept, enlarge, reload)));
    offer(source, predictions.flatMap((kept) => (kept.source ? [kept.source.split("/")[0], kept.source] : [])).map((each) => [each, each]));
    fill(foot, next ? h(".row.centre", button("", "Show more", () => load(next))) : !shown.length && h(".panel", nothing()));
  }

  function enlarge(kept) {
    const stored = shown.filter((each) => each.stored);
    const findDefect = (id) => (id === kept.id ? kept : stored.find((each) => each.id === id));
    return void showLarge([...new Set(stored.map(({ id }) => id))], kept.id, { findDefect });
  }

  function step(days) {
    const date = day.value ? new Date(`${day.value}T12:00`) : new Date();
    date.setDate(date.getDate() + days);
    day.value = localDay(date);
    return load();
  }

  async function update() {
    const { cameras } = await call("GET", "cameras");
    offer(source, cameras.flatMap((camera) => [camera.name, ...camera.regions.map((region) => sourceOf(camera, region))]).map((each) => [each, each]));
    offer(answer, answers());
    if (!isLoaded) return load();
    const [mine, known] = [asked, new Set(shown.map(keyOf))];
    const fresh = (await find()).predictions.filter((kept) => !known.has(keyOf(kept))).length;
    if (mine !== asked || !fresh) return;
    // New cards move the others, so they wait while the person may be about to press one.
    const isIdle = hasMouse() && !grid.matches(":hover, :focus-within") && !isDialogOpen() && !grid.closest("main")?.scrollTop;
    if (isIdle || !shown.length) return load();
    fill(news, fresh < PAGE ? `Show ${count(fresh, "new answer")}` : "Show new answers").hidden = false;
  }

  if (firstSource) offer(source, [[firstSource, firstSource]]).value = firstSource;
  const days = h(".row.days", iconButton("before", "Day before", () => step(-1)), day, iconButton("after", "Day after", () => step(1)));
  const lead = isTagging() ? "What the model answered. Only its likeliest tag is kept." : "What the model answered. A correction teaches it.";
  return { view: [h(".history-top", heading("History", lead, news)), h(".row.filters", days, source, answer, part), grid, foot], update };
}

const nothing = () => empty("history", "No answer was kept that matches", "Cameras keep theirs, and so does a prediction with store=true.");

/** Each is a filter as JSON, and its text. A part that was doubtful has the class of the good ones, so inspection goes by verdict. */
function answers() {
  const choices = isInspecting()
    ? [...VERDICTS].map(([verdict, { word }]) => [{ verdict }, word])
    : [...classNames().map((label) => [{ label, unknown: false }, label]), [{ unknown: true }, "Unknown"]];
  return choices.map(([filter, text]) => [JSON.stringify(filter), text]);
}

/** Adds the choices that a menu lacks. */
function offer(select, choices) {
  const has = new Set([...select.options].map(({ value }) => value));
  select.append(...options([...new Map(choices)].filter(([value]) => !has.has(value))));
  return select;
}
