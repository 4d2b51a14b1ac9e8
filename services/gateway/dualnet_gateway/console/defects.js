// An inspector's verdict, and its heat map over a photo.

import { h } from "./dom.js";
import { chip } from "./parts.js";

export const VERDICTS = new Map(Object.entries({
  pass: { word: "Pass", tone: "good", meaning: "It looks like the good parts." },
  review: { word: "Review", tone: "warn", meaning: "It is doubtful, so a person should look." },
  fail: { word: "Fail", tone: "bad", meaning: "It is unlike the good parts." },
  not_ready: { word: "Not ready", tone: "neutral", meaning: "It needs at least six good photos that differ." },
}));

export const scoreText = (score) => (score == null ? "" : `Score ${score.toFixed(2)}`);
export const verdictChip = (verdict) => chip(VERDICTS.get(verdict).tone, VERDICTS.get(verdict).word);

export function verdictOf({ verdict, score }) {
  const { word, tone, meaning } = VERDICTS.get(verdict);
  return [h(`p.answer.${tone}`, word), h("p.quiet", meaning, score !== null && ` It scores ${score.toFixed(2)}, and the threshold is 1.`)];
}

/** Lays the map over the photo in a stage or a tile, in place of any earlier one. */
export async function showHeat(holder, defect) {
  const image = defect?.heatmap && (await createImageBitmap(new Blob([Uint8Array.from(atob(defect.heatmap), (each) => each.charCodeAt())])));
  holder.querySelector(".heat")?.remove();
  if (!image) return;
  const [width, height] = [4 * image.width, 4 * image.height];
  const canvas = h("canvas.heat", { width, height, role: "img", "aria-label": "Where it looks wrong" });
  const pen = canvas.getContext("2d");
  pen.drawImage(image, 0, 0, width, height);
  if (defect.verdict !== "pass" && defect.box) {
    const [left, top, right, bottom] = defect.box;
    Object.assign(pen, { strokeStyle: "cyan", lineWidth: Math.max(width, height) / 200 });
    pen.strokeRect(left * width, top * height, (right - left) * width, (bottom - top) * height);
  }
  holder.append(canvas);
}
