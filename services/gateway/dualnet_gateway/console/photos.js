// The ways in for a photo: dropped, chosen, or taken with the camera.

import { button, count, dialog, h, name, toast } from "./dom.js";
import { send } from "./upload.js";

/** Lets files, or folders of them, be dropped on an element. A file from a folder gets its `path`. */
export function acceptDrops(element, take) {
  element.addEventListener("dragover", () => element.classList.add("over"));
  element.addEventListener("dragleave", () => element.classList.remove("over"));
  element.addEventListener("drop", async ({ dataTransfer }) => {
    element.classList.remove("over");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => filesIn(item.webkitGetAsEntry()) ?? [item.getAsFile()]);
    const files = (await Promise.all(found)).flat();
    if (files.length) take(files);
    else toast("That held no files. Save the picture, and drop it from there.", "bad");
  });
  return element;
}

const filesIn = (entry) => (entry?.isDirectory ? readFolder(entry) : null);

async function readFolder(folder) {
  const reader = folder.createReader();
  const files = [];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const entry of some.filter((each) => !/^\.|^thumbs\.db$|^desktop\.ini$/i.test(each.name))) {
      files.push(...(await (filesIn(entry) ?? Promise.all([readFile(entry)]))));
    }
  }
  return files;
}

async function readFile(entry) {
  // One that cannot be read goes on as an empty one, so that it is accounted for.
  const file = await new Promise((...ends) => entry.file(...ends)).catch(() => new File([], entry.name));
  return Object.assign(file, { path: entry.fullPath.slice(1) });
}

export function chooser(text, take, { multiple = true, ready = () => true, spec = "" } = {}) {
  const input = h("input", { type: "file", accept: "image/*,.heic,.heif", multiple, hidden: true });
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  });
  return [button(spec, text, () => ready() && input.click()), input];
}

export async function openCamera() {
  if (!navigator.mediaDevices) throw new Error("Browsers open the camera only on localhost or over HTTPS. Choose photos instead.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }).catch((error) => {
    throw new Error(`Cannot open the camera: ${error.message}`);
  });
  const video = Object.assign(h("video.camera"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  return {
    video,
    close: () => stream.getTracks().forEach((track) => track.stop()),
    async snap() {
      const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
      canvas.getContext("2d").drawImage(video, 0, 0);
      return new File([await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 })], "camera.jpg");
    },
  };
}

export async function shootInto(label) {
  const camera = await openCamera();
  const tally = h("span.quiet", "Turn and move the object between photos.");
  let taken = 0;
  async function onclick() {
    const [{ status, error }] = await send([await camera.snap()], label);
    if (error) throw new Error(error);
    tally.textContent = `${count((taken += status === "accepted"), "photo")} added`;
  }
  const shutter = h("button.primary", { type: "button", onclick, autofocus: true }, "Take photo");
  const closed = dialog(label ? ["Photos of ", name(label)] : "Unlabelled photos", [camera.video, h(".row", shutter, tally)], { cancel: "Done" });
  await closed.finally(camera.close);
}
