// Questions that must be answered before the page goes on.

import { button, fill, form, h } from "./dom.js";

/**
 * Resolves when the dialog closes, to true if it was confirmed.
 * `act` runs first. If that throws, the dialog stays open and says why.
 */
export function dialog(title, body, { confirm, danger = false, cancel = "Cancel", act, spec = "" } = {}) {
  const trouble = h("p.trouble", { role: "alert" });
  const submit = h(danger ? "button.danger" : "button.primary", confirm);

  async function finish() {
    if (!confirm || submit.ariaDisabled) return;
    submit.ariaDisabled = true;
    try {
      await act?.();
      element.close("yes");
    } catch (error) {
      fill(trouble, error.message);
    }
    submit.ariaDisabled = null;
  }

  const actions = h(".row.end", button("", cancel, () => element.close()), confirm && submit);
  const element = h(`dialog${spec}`, { "aria-labelledby": "dialog-title" }, form("", finish, h("h2", { id: "dialog-title" }, title), body, trouble, actions));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) =>
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "yes");
    }),
  );
}
