// What surrounds every page: the navigation, and a header with the messages and the model's state.

import { forgetKey, hasKey, PROJECT } from "./api.js";
import { nameField } from "./changes.js";
import { dialog } from "./dialogs.js";
import { button, fill, h, live } from "./dom.js";
import { icon } from "./icons.js";
import { inspectionClasses } from "./labels.js";
import { messages } from "./messages.js";
import { chip } from "./parts.js";
import { chooseProject } from "./projects.js";
import { classNames, state } from "./state.js";
import { capital, count, versionName } from "./words.js";

const pageLink = (route) => h("a", { href: `#${route}` }, icon(route), capital(route));
const forget = button(".plain", "Forget key", forgetKey, { hidden: true });
// On a phone this is a sheet that More opens. On a desk it is always in view.
const more = h("", { id: "more", popover: true, onclick: ({ target }) => target.closest("a, button") && closeMore() },
  ["inspect", "cameras", "history", "versions"].map(pageLink),
  h(".account",
    button(".project", [h("span", h("small", "Project "), PROJECT), icon("switch")], chooseProject),
    nameField(),
    forget));
const closeMore = () => more.matches(":popover-open") && more.hidePopover();
const nav = fill(document.querySelector("nav"),
  h("a.brand", { href: "#" }, h("img", { src: "console/icon.svg", alt: "" }), "dualnet"),
  ["overview", "teach", "predict", "review"].map(pageLink),
  h("button.more", { popovertarget: "more" }, icon("more"), "More"),
  more);

const warnings = live(".warnings", (texts) => texts.length > 0 && button(".chip.warn",
  [icon("warning"), h("span.first", texts[0]), h("span.tally", count(texts.length, "warning"))],
  () => dialog("Warnings", texts.map((text) => h("p.note.warn", text)), { cancel: "Close" })));
const model = live(".model", (shown) => shown && [
  shown.pending > 0 && chip("busy", `Learning ${count(shown.pending, "change")}`),
  shown.version && h(`a.chip.${shown.pinned ? "warn" : "neutral"}`, { href: "#versions" }, versionName(shown.version), shown.pinned && ", pinned"),
]);
const suggestions = Object.assign(live("datalist", (labels) => labels.map((value) => h("option", { value }))), { id: "classes" });
fill(document.querySelector("header"), h("strong.place", PROJECT), messages, warnings, model, suggestions);

export function markPage(route) {
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${route}` ? "page" : null;
}

/** What the service said before an outage may no longer be so, and is not shown. */
export function showState({ isBarred = false } = {}) {
  const status = !state.isOffline && !isBarred && state.status;
  document.body.classList.toggle("offline", state.isOffline);
  forget.hidden = !hasKey();
  warnings.show(status ? status.warnings : []);
  model.show(status && { version: status.model_version, pinned: status.pinned, pending: status.stream.pending });
  if (status) suggestions.show([...new Set([...classNames(), ...inspectionClasses()])]);
}
