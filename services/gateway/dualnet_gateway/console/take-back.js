// Takes back the labels of a span of time, after counting them.

import { call, serviceTime } from "./api.js";
import { Change } from "./changes.js";
import { dialog } from "./dialogs.js";
import { fill, form, h } from "./dom.js";
import { tell } from "./messages.js";
import { check, checkbox, name, options } from "./parts.js";
import { count } from "./words.js";

/** In minutes. */
const SPANS = [["10", "The last 10 minutes"], ["60", "The last hour"], ["1440", "The last 24 hours"], ["", "Between two times…"]];

export function takeBack(refresh) {
  const [since, until] = [true, false].map((required) => h("input", { type: "datetime-local", required, min: "1970-01-02T00:00", max: "9998-12-31T00:00" }));
  const ends = h("fieldset.halves.tight", { hidden: true, disabled: true }, h("label", "Given since", since), h("label", "Until, if not now", until));
  const minutes = h("select", { "aria-label": "Span of time", onchange: () => (ends.hidden = ends.disabled = Boolean(minutes.value)) }, options(SPANS));
  const [restore, remark] = [checkbox(true), h("p.trouble", { role: "alert" })];

  function chosenSpan() {
    if (minutes.value) return { since: new Date(serviceTime() - 60000 * minutes.value).toISOString() };
    // The field names a whole minute.
    return { since: new Date(since.value).toISOString(), until: until.value ? new Date(until.value).toISOString().replace(/\d\d\.\d+Z$/, "59.999999Z") : null };
  }

  async function countAndAsk() {
    const span = chosenSpan();
    fill(remark);
    if (span.until && span.until < span.since) return fill(remark, "The span ends before it begins. Check the two times.");
    const counted = await call("GET", "labels", { query: span });
    if (!counted.count) return fill(remark, "No label was given in that span.");
    if (!(await dialog(`Take back ${count(counted.count, "label")}?`, describe(span.since, counted), { confirm: "Take back", danger: true }))) return;
    const change = new Change();
    const taken = await change.takeBack({ ...span, until: counted.until, restore: restore.checked });
    if (taken) change.offerUndo(`Took back ${count(taken, "label")}`, refresh);
    else tell("Those labels have changed meanwhile, so none was taken back.");
  }

  return form(".panel", countAndAsk,
    h("h2", "Take back labels"), minutes, ends, check(restore, "Give corrected photos their earlier label"), remark, h(".row", h("button", "Count them…")));
}

function describe(since, { until, by }) {
  const [first, last] = [since, until].map((time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long" }));
  const givers = Object.entries(by).slice(0, 10).map(([who, labels]) => h("li", `${count(labels, "label")} by `, who ? name(who) : "people who gave no name"));
  return [h("p", `From ${first} to ${last}:`), h("ul", givers), h("p.quiet", "The photos stay. An older label that was only confirmed stays too, and can be doubted again.")];
}
