// Turns a dropped folder of class folders into classes, after showing them.

import { count, dialog, h, name } from "./dom.js";

const SPLIT = /^(train(ing)?|test(ing)?|val(id(ation)?)?)$/i;

/** The files by their class folder's path, below the folders that all share. Those beside the class folders have "". */
export function byFolder(files) {
  const folders = files.map(({ path = "" }) => path.split("/").slice(0, -1));
  let shared = 0;
  while (folders.every((parts) => shared < parts.length && parts[shared] === folders[0][shared])) shared += 1;
  return Map.groupBy(files, (_, at) => {
    const parts = folders[at].slice(shared);
    return parts.slice(0, parts.findIndex((part) => !SPLIT.test(part)) + 1).join("/");
  });
}

/** Resolves to the parts to upload. `label` is that of the card that they were dropped on, if it has one. */
export async function askForClasses(folders, label) {
  const rows = [...folders].sort(([a], [b]) => a.localeCompare(b)).map(([path, files]) => {
    // Photos that are kept for testing should not be learned by accident.
    const isForTests = path.split("/").slice(0, -1).some((part) => !/^train/i.test(part));
    return { path, files, label: path.split("/").at(-1) || null, box: h("input", { type: "checkbox", checked: !isForTests }) };
  });
  const together = h("input", { type: "checkbox" });
  const body = [
    h(".folders", rows.map(({ path, files, box }) =>
      h("label.check", box, path ? name(path) : "In no class folder, so unlabelled", h("span.figure", count(files.length, "file"))))),
    label !== undefined && h("label.check", together, label === null ? "Instead, add them all unlabelled" : h("span", "Instead, add them all to ", name(label))),
  ];
  if (!(await dialog("Make a class of each folder?", body, { confirm: "Add" }))) return [];
  const chosen = rows.filter(({ box }) => box.checked);
  return together.checked && chosen.length ? [{ files: chosen.flatMap(({ files }) => files), label }] : chosen;
}
