// Line drawings on a grid of 24.

import { h } from "./dom.js";

const PATHS = {
  overview: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  teach: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM17 14v6M14 17h6",
  predict: "M11 4l2 6 6 2-6 2-2 6-2-6-6-2 6-2zM19 3v4M17 5h4",
  review: "M4 4h16v16H4zM8.5 12l2.5 2.5 4.5-5",
  inspect: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  cameras: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  history: "M4 12a8 8 0 1 0 16 0 8 8 0 1 0-16 0M12 8v4l3 2",
  versions: "M12 4l8 4-8 4-8-4zM4 12l8 4 8-4M4 16l8 4 8-4",
  more: "M4 7h16M4 12h16M4 17h16",
  photo: "M4 5h16v14H4zM4 16l5-5 5 5 2-2 4 4M15.5 9h.1",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM9 13a3 3 0 1 0 6 0 3 3 0 1 0-6 0",
  folder: "M3 6h6l2 2h10v11H3z",
  add: "M12 5v14M5 12h14",
  tick: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  before: "M14.5 6l-6 6 6 6",
  after: "M9.5 6l6 6-6 6",
  switch: "M8 9.5l4-4 4 4M8 14.5l4 4 4-4",
  enlarge: "M14 5h5v5M10 19H5v-5M19 5l-5 5M5 19l5-5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
};

export const icon = (kind) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[kind] }));
