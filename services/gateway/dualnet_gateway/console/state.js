// What the service last said of the project. The frame keeps it fresh, and every page reads it.

import { call } from "./api.js";

const SECONDS = 8;

export const state = {
  status: null,
  settings: null,
  /** The stored samples of each class. It is a map, as a class may be called "constructor". */
  classes: new Map(),
  isOffline: false,
};

export async function readState() {
  const [status, settings, { classes }] = await Promise.all(["status", "settings", "classes"].map((path) => call("GET", path, { seconds: SECONDS })));
  const sorted = Object.entries(classes).sort(([a], [b]) => a.localeCompare(b, undefined, { numeric: true }));
  Object.assign(state, { status, settings, classes: new Map(sorted) });
}

export const classNames = () => [...state.classes.keys()];
export const goodClasses = () => state.settings.good_classes;
export const isInspecting = () => goodClasses().length > 0;
export const isTagging = () => state.status.multi_label;
/** What this project calls its classes. */
export const classWord = () => (isTagging() ? "tag" : "class");
