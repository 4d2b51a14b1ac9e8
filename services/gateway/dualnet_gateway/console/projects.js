// Opens another project, or makes one.

import { call, mayPass, nullOn, PROJECT, ROOT } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { check } from "./parts.js";
import { count } from "./words.js";

const address = (name) => (name === "default" ? ROOT : `${ROOT}projects/${name}/`);
const nameInput = () => h("input", { required: true, pattern: "[A-Za-z0-9][\\w.\\-]{0,63}", autocapitalize: "none", "aria-label": "Name" });

export async function chooseProject() {
  const listed = await call("GET", `${ROOT}projects`).catch((error) => (error.status !== 401 && mayPass(error) ? Promise.reject(error) : null));
  if (!listed) return openByName();
  const page = document.querySelector("nav [aria-current]")?.hash ?? "";
  const row = ({ name, labeled, unlabeled }) =>
    h("a.spread", { href: address(name) + page, "aria-current": name === PROJECT && "true" }, name, h("span.quiet", count(labeled + unlabeled, "photo")));
  if (await dialog("Projects", h(".menu", listed.projects.map(row)), { confirm: "New project…", cancel: "Close" })) await create();
}

/** Only the service's key can list the projects. */
async function openByName() {
  const input = nameInput();
  if (await dialog("Open a project", [h("p.quiet", "Only the service's key can list the projects. Name the one to open."), input], { confirm: "Open" })) {
    location.assign(address(input.value));
  }
}

async function create() {
  const input = nameInput();
  const [single, tags] = [true, false].map((checked) => h("input", { type: "radio", name: "kind", checked }));

  async function act() {
    const path = `${ROOT}projects/${input.value}`;
    const isTaken = await call("GET", path).catch(nullOn(404));
    // Making a project is safe to repeat, so only a 201 says that nobody else has made it meanwhile.
    if (isTaken || (await call("PUT", path, { json: { settings: { multi_label: tags.checked } }, as: "status" })) !== 201) {
      throw new Error(`There is a project ${input.value} already. Choose another name.`);
    }
  }

  const advice = h("p.quiet", "A project has its own classes, photos and model. Name it with letters, digits, dots, dashes and underscores.");
  const body = [advice, input, check(single, "Each photo has one class"), check(tags, "Each photo has any number of tags")];
  if (await dialog("New project", body, { confirm: "Create", act })) location.assign(address(input.value));
}
