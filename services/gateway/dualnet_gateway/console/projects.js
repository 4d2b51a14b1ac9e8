// The header's switcher, which opens another project or makes one.

import { PROJECT, ROOT, call } from "./api.js";
import { dialog, h, live } from "./dom.js";

const NEW = "+";

export const switcher = live(".switcher", (names) =>
  h("select", { "aria-label": "Project", onchange },
    [...new Set([...names, PROJECT])].map((value) => h("option", { value, selected: value === PROJECT }, value)),
    names.length > 0 && h("option", { value: NEW }, "New project…")));

/** One project's key cannot list the others. */
export async function listProjects() {
  const { projects } = await call("GET", `${ROOT}projects`, { mayAsk: false }).catch(() => ({ projects: [] }));
  switcher.show(projects.map((project) => project.name));
}

async function onchange({ target }) {
  const chosen = target.value;
  target.value = PROJECT; // The Back button shows this page as it was left.
  const name = chosen === NEW ? await create() : chosen;
  const tab = chosen === NEW ? "" : document.querySelector("nav [aria-current]")?.hash ?? "";
  if (name) location.assign((name === "default" ? ROOT : `${ROOT}projects/${name}/`) + tab);
}

async function create() {
  const input = h("input", { required: true, pattern: "[A-Za-z0-9][\\w.\\-]{0,63}", autocapitalize: "none", "aria-label": "Name" });
  const advice = h("p.quiet", "A project has its own classes, photos and model. Name it with letters, digits, dots, dashes and underscores.");
  if (!(await dialog("New project", [advice, input], { confirm: "Create" }))) return null;
  return (await call("PUT", `${ROOT}projects/${input.value}`, { mayAsk: false })).name;
}
