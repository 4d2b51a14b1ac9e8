// Draws a box on a camera's frame, and asks which region it is for.

import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { options } from "./parts.js";

const LEAST_SIDE = 0.02;
const SIDES = ["Left", "Top", "Right", "Bottom"];
// A region's name holds no slash.
const NEW = "/";

export const outline = ([left, top, right, bottom], ...children) => h(".outline", { "--left": left, "--top": top, "--right": right, "--bottom": bottom }, children);

/** A finger draws only while the frame has the class `armed`. */
export function onDrag(frame, done) {
  let start, sketch;
  function point({ clientX, clientY }) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((share) => Math.round(1000 * Math.min(1, Math.max(0, share))) / 1000);
  }
  const boxTo = ([x, y]) => [Math.min(x, start[0]), Math.min(y, start[1]), Math.max(x, start[0]), Math.max(y, start[1])];
  function end() {
    sketch?.remove();
    start = null;
  }
  frame.onpointerdown = (event) => {
    if (event.button || (event.pointerType !== "mouse" && !frame.classList.contains("armed"))) return;
    start = point(event);
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (!start) return;
    sketch?.remove();
    frame.append((sketch = outline(boxTo(point(event)))));
  };
  frame.onpointercancel = end;
  frame.onpointerup = async (event) => {
    if (!start) return;
    const box = boxTo(point(event));
    end();
    if (Math.min(box[2] - box[0], box[3] - box[1]) > LEAST_SIDE) await done(box);
  };
}

/** `regions()` gives the camera's regions as they are now, and `place({name, box})` saves one. Resolves to whether it did. */
export function askAboutRegion(regions, cameraName, box, place) {
  const fresh = h("input", { "aria-label": "Name of the new region", placeholder: "Name", required: true, maxlength: 80, pattern: "[^\\/]*[^\\/\\s][^\\/]*", title: "A name with no slash" });
  const choices = [...regions().map(({ name }) => [name, `Move ${name || cameraName} here`]), [NEW, "Add a region"]];
  const onchange = () => (fresh.hidden = fresh.disabled = which.value !== NEW);
  // Among several regions, none is moved unless the person picks it.
  const which = h("select", { "aria-label": "Region", onchange }, options(choices, choices.length === 2 ? choices[0][0] : NEW));
  const sides = box.map((value) => h("input", { type: "number", min: 0, max: 1, step: "any", value, required: true }));

  async function act() {
    const [left, top, right, bottom] = sides.map((side) => side.valueAsNumber);
    const name = which.value === NEW ? fresh.value.trim().normalize() : which.value;
    if (right <= left || bottom <= top) throw new Error("Right must be more than left, and bottom more than top.");
    if (which.value === NEW && regions().some((region) => region.name === name)) throw new Error(`There is a region ${name} already. Choose another name, or move that one.`);
    await place({ name, box: [left, top, right, bottom] });
  }

  onchange();
  const numbers = h(".sides", sides.map((side, at) => h("label", SIDES[at], side)));
  return dialog("Place a region", [which, fresh, numbers, h("p.quiet", "These are shares of the frame, as ", h("code", "--region"), " takes them.")], { confirm: "Save", act });
}
