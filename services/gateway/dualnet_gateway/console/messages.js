// The header's messages. They have a place of their own, so they cover no control and move none.

import { dialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { iconButton } from "./parts.js";

const NOTICE_MS = 6000;

/** It holds one message at a time. A message that is cut short opens in full on a click. */
function slot(role) {
  const element = h(".slot", { role });
  element.clear = () => fill(element);
  element.say = (tone, text, ...actions) => {
    const words = h("p", { onclick: () => words.scrollHeight > words.clientHeight && dialog("Message", h("p", words.textContent), { cancel: "Close" }) }, text);
    return fill(element, h(`.message.${tone}`, words, actions)).firstChild;
  };
  return element;
}

const [troubles, failure, progress, notice] = ["alert", "alert", "status", "status"].map(slot);
const causes = { service: null, page: null, unsaved: null };
const dismiss = (place) => iconButton("close", "Dismiss", place.clear);

/** The most urgent first, as a phone has room for one. */
export const messages = h(".messages", troubles, failure, progress, notice);

/** Where long work says how far it is. */
export { progress };

/** Says what was done. A message with an action stays until it is dismissed, or the next one comes. */
export function tell(text, action) {
  const message = notice.say("done", text, action && [action, dismiss(notice)]);
  if (!action) setTimeout(() => message.remove(), NOTICE_MS);
}

/** Says what went wrong, until it is dismissed. An open dialog would hide the header, so the dialog says it. */
export function fail(text, action) {
  const inDialog = !action && document.querySelector("dialog .trouble");
  if (inDialog) fill(inDialog, text);
  else failure.say("bad", text, action, dismiss(failure));
}

/** Says what is wrong for as long as it lasts. Null ends it. */
export function trouble(cause, text) {
  if (causes[cause] === text) return;
  causes[cause] = text;
  const whole = [causes.service ?? causes.page, causes.unsaved].filter(Boolean).join(" ");
  if (whole) troubles.say(causes.service ? "bad" : "warn", whole);
  else troubles.clear();
}
