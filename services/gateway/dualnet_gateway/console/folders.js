// Turns a dropped folder of class folders into classes, after showing them.

import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { check, checkbox, name, scroller } from "./parts.js";
import { classWord } from "./state.js";
import { count } from "./words.js";

const SPLIT = /^(train(ing)?|test(ing)?|val(id(ation)?)?)$/i;
const isForTests = (folder) => SPLIT.test(folder) && !/^train/i.test(folder);

/**
 * Gives rows of {path, label, isForTests, files}, and `common`, the innermost folder that holds them all.
 * A row's label is its class folder: the first that is no split, below those that all files share. It is null without one.
 */
export function byFolder(files) {
  const paths = files.map(({ path = "" }) => path.split("/").slice(0, -1));
  const children = new Map();
  for (const path of paths) path.forEach((folder, at) => {
    const parent = path.slice(0, at).join("/");
    children.set(parent, (children.get(parent) ?? new Set()).add(folder));
  });
  // Beside "bus" and "car", "train" is a class. Alone or beside "test", it is a split.
  function isSplit(path, at) {
    const siblings = SPLIT.test(path[at]) ? [...children.get(path.slice(0, at).join("/"))] : [];
    return siblings.length === 1 || siblings.filter((each) => SPLIT.test(each)).length > 1;
  }
  const names = paths.map((path) => path.filter((_, at) => !isSplit(path, at)));
  let shared = 0;
  while (names.every((each) => shared < each.length && each[shared] === names[0][shared])) shared += 1;
  const rows = new Map();
  files.forEach((file, at) => {
    const label = names[at][shared] ?? null;
    const path = paths[at].filter((folder, depth) => folder === label || isSplit(paths[at], depth) || isForTests(folder)).join("/");
    if (!rows.has(path)) rows.set(path, { path, label, isForTests: paths[at].some(isForTests), files: [] });
    rows.get(path).files.push(file);
  });
  return { rows: [...rows.values()].sort((a, b) => a.path.localeCompare(b.path)), common: names[0][shared - 1] };
}

/** Resolves to the parts to upload. `label` is that of the card that they were dropped on: null for Unlabelled, and undefined for none. */
export async function askAboutFolders(rows, label) {
  const hasClasses = rows.some((row) => row.label);
  // Photos that are kept for testing should not be learned by accident.
  const boxes = rows.map((row) => checkbox(!row.isForTests));
  const together = checkbox(!hasClasses);
  const loose = hasClasses ? "In no class folder, so unlabelled" : "In no folder";
  const body = [
    rows.some((row) => row.isForTests) && h("p.quiet", "Folders for testing start unticked, as a photo that is learned is no fair test."),
    scroller(".folders", "Folders", rows.map(({ path, files }, at) => check(boxes[at], path ? name(path) : loose, h("span.figure", count(files.length, "file"))))),
    hasClasses && label !== undefined && check(together, label === null ? "Instead, add them all unlabelled" : h("span", "Instead, add them all to ", name(label))),
  ];
  const title = hasClasses ? `Make a ${classWord()} of each folder?` : ["Add these to ", label === null ? "Unlabelled" : name(label), "?"];
  if (!(await dialog(title, body, { confirm: "Add" }))) return [];
  const chosen = rows.filter((_, at) => boxes[at].checked);
  return together.checked && chosen.length ? [{ files: chosen.flatMap(({ files }) => files), label }] : chosen;
}
