// The small parts that pages are made of. design.css has their looks.

import { command, hasKey } from "./api.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";

/** A label may run from right to left, and must not take its neighbours along. */
export const name = (label) => h("bdi", label);
export const link = (href, ...text) => h("a", { href }, text);
export const classLink = (label) => (label === null ? "#unlabelled" : `#class/${encodeURIComponent(label)}`);
export const similarLink = (id) => `#similar/${encodeURIComponent(id)}`;

export const heading = (title, lead, ...actions) => h(".heading", h("", h("h1", title), h("p.quiet", lead)), h(".row", actions));
export const panel = (title, remark, ...body) => h("section.panel", h(".spread", h("h2", title), h("span.quiet", remark)), body);
export const bar = (share) => h(".bar", { "--share": share });
export const key = (text) => h("kbd", { "aria-hidden": "true" }, text);
export const check = (box, ...text) => h("label.check", box, text);
export const checkbox = (checked, attributes) => h("input", { type: "checkbox", checked, ...attributes });
export const iconButton = (kind, title, action) => button(".icon-only", icon(kind), action, { "aria-label": title, title });

/** `tone` is good, warn, bad, busy or neutral. */
export const chip = (tone, ...text) => h(`span.chip.${tone}`, text);

/** What stands where there is nothing to show yet. */
export const empty = (kind, title, ...text) => h(".empty", icon(kind), h("h2", title), text.length > 0 && h("p.quiet", text));

/** An area that scrolls, also from the keyboard. */
export const scroller = (spec, label, ...children) => h(`.scroller${spec}`, { tabindex: 0, role: "group", "aria-label": label }, children);

/** `choices` are pairs of a value and its text. */
export const options = (choices, chosen) => choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));

export function commandLine(words) {
  const text = command(words);
  // Browsers offer the clipboard only on localhost and over HTTPS.
  const copy = navigator.clipboard && iconButton("copy", "Copy the command", () => navigator.clipboard.writeText(text));
  return h(".stack.close", h(".command", h("code", text), copy), hasKey() && h("p.quiet", "First put your key in ", h("code", "DUALNET_API_KEY"), "."));
}
