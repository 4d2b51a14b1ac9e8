// One photo at its largest: with a heat map over it, or with its surroundings if it is a box.

import { call, segment } from "./api.js";
import { showHeat } from "./defects.js";
import { h } from "./dom.js";
import { fetchImage, showBlob } from "./images.js";

/** On each side of a box, in lengths of its longer side. */
const MARGIN = 1.5;
const CANVAS_SIDE = 900;

/**
 * `small` shows until the detail has come, and stays if that fails.
 * `findDefect` may resolve to an inspector's finding, whose map is then laid over the photo.
 */
export function sampleStage(id, small, findDefect) {
  const stage = h(".stage", { "data-id": id }, small);
  stage.sample = call("GET", `samples/${segment(id)}`);
  stage.sample.then(async ({ box }) => {
    const blob = await fetchImage(id, { large: true, whole: true });
    if (box) return stage.append(inSurroundings(await createImageBitmap(blob), box));
    showBlob(small, blob);
    await showHeat(stage, await findDefect?.());
  }).catch(() => {});
  return stage;
}

/** What the inspector makes of a stored photo now. */
export const inspectAgain = async (id) => (await call("GET", "predict", { query: { id, heatmap: true, monitor: false } })).defect;

function inSurroundings(image, box) {
  const [left, top, right, bottom] = box.map((share, at) => share * (at % 2 ? image.height : image.width));
  const margin = MARGIN * Math.max(right - left, bottom - top);
  const [x, y] = [Math.max(0, left - margin), Math.max(0, top - margin)];
  const [width, height] = [Math.min(image.width, right + margin) - x, Math.min(image.height, bottom + margin) - y];
  const scale = CANVAS_SIDE / Math.max(width, height);
  const canvas = h("canvas.surroundings", { width: Math.ceil(scale * width), height: Math.ceil(scale * height), role: "img", "aria-label": "The box in its surroundings" });
  const pen = canvas.getContext("2d");
  const inside = [left, top, right - left, bottom - top];
  pen.setTransform(scale, 0, 0, scale, -scale * x, -scale * y);
  pen.drawImage(image, 0, 0);
  Object.assign(pen, { fillStyle: "#0005", strokeStyle: "cyan", lineWidth: 4 / scale });
  pen.rect(0, 0, image.width, image.height);
  pen.rect(...inside);
  pen.fill("evenodd");
  pen.strokeRect(...inside);
  return canvas;
}
