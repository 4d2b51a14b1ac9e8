// An inspector's verdict, and its heat map over a photo.

import { h } from "./dom.js";

const WORDS = { pass: "Pass", review: "Review", fail: "Fail", not_ready: "Not ready" };

export function verdictOf({ verdict, score }) {
  return [
    h(`p.answer.${verdict}`, WORDS[verdict]),
    h("p.quiet", score === null ? "It needs at least six good photos that differ." : `It scores ${score.toFixed(2)}, and the threshold is 1.`),
  ];
}

/** Lays the map over the photo on a stage, in place of any earlier one. */
export async function showHeat(stage, defect) {
  const image = defect?.heatmap && (await createImageBitmap(new Blob([Uint8Array.from(atob(defect.heatmap), (each) => each.charCodeAt())])));
  stage.querySelector(".heat")?.remove();
  if (!image) return;
  const [width, height] = [4 * image.width, 4 * image.height];
  const canvas = h("canvas.heat", { width, height, role: "img", "aria-label": "Where it looks wrong" });
  const pen = canvas.getContext("2d");
  pen.drawImage(image, 0, 0, width, height);
  if (defect.verdict !== "pass") {
    const [left, top, right, bottom] = defect.box;
    Object.assign(pen, { strokeStyle: "cyan", lineWidth: Math.max(width, height) / 200 });
    pen.strokeRect(left * width, top * height, (right - left) * width, (bottom - top) * height);
  }
  stage.append(canvas);
}
