// The pages that stand in for all others while the service does not let this browser in.

import { hasOwnKey, keepKey, PROJECT, ROOT } from "./api.js";
import { fill, form, h } from "./dom.js";
import { icon } from "./icons.js";
import { link } from "./parts.js";

const isDefault = PROJECT === "default";
const wayOut = () => link(ROOT, "Open the default project");

export function locked({ refusal, refresh }) {
  const input = h("input", { type: "password", required: true, autofocus: true, "aria-label": "API key" });
  const wrong = `That is not this ${isDefault ? "service" : "project"}'s API key.`;
  const trouble = h("p.trouble", { role: "alert" }, refusal.status === 403 ? refusal.message : hasOwnKey() && wrong);

  async function open() {
    keepKey(input.value.trim());
    input.value = "";
    fill(trouble);
    await refresh();
    // This page is gone by now if the key fits.
    fill(trouble, refusal.status === 403 ? refusal.message : wrong);
  }

  return {
    title: "Locked",
    view: form(".panel.gate", open,
      icon("lock"),
      h("h1", `${isDefault ? "This service" : PROJECT} needs its API key`),
      h("p.quiet", `It is ${isDefault ? "the value of DUALNET_API_KEY" : "the project's own key, or the service's"}. This browser will remember it.`),
      input, trouble, h("button.primary", "Open"),
      isDefault ? h("p.quiet", "A project's own key opens only that project. Choose it under Project.") : wayOut()),
  };
}

export const missing = () => ({
  title: "No such project",
  view: h(".panel.gate", icon("folder"), h("h1", `There is no project ${PROJECT}`), h("p.quiet", "It may have been deleted."), wayOut()),
});
