// The ways in for a photo: dropped, chosen, or taken with the camera.

import { call, Refusal } from "./api.js";
import { button, count, dialog, h, name, toast } from "./dom.js";

const AT_ONCE = 6;

/** Lets files, or folders of them, be dropped on an element. */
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
      files.push(...(await (filesIn(entry) ?? Promise.all([new Promise((...ends) => entry.file(...ends))]))));
    }
  }
  return files;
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

/** Streams files with a label, or with none, and tells how that went. */
export async function upload(files, label, { progress = () => {}, quiet = false } = {}) {
  const results = [];
  for (let start = 0; start < files.length; start += AT_ONCE) {
    progress(start / files.length);
    const body = new FormData();
    for (const file of files.slice(start, start + AT_ONCE)) body.append("image", file);
    const receipt = await call("POST", "stream", { body, query: { label: label ?? "" } }).catch((error) => {
      if (error instanceof Refusal && error.problem.results) return error.problem;
      throw error;
    });
    results.push(...receipt.results);
  }
  const having = (status) => results.filter((each) => each.status === status).length;
  const trouble = results.flatMap(({ error, warning }, at) => ((error ?? warning) ? [`${files[at].name}: ${error ?? warning}`] : []));
  if (trouble.length) toast([trouble[0], trouble.length > 1 && ` And ${trouble.length - 1} more.`], "bad");
  if (!quiet && having("rejected") < files.length) {
    const known = having("duplicate") > 0 && `, and had ${having("duplicate")} already`;
    toast([`Added ${count(having("accepted"), "photo")}`, label && [" to ", name(label)], known]);
  }
  return results;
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
    const [{ status }] = await upload([await camera.snap()], label, { quiet: true });
    tally.textContent = `${count((taken += status === "accepted"), "photo")} added`;
  }
  const shutter = h("button.primary", { type: "button", onclick, autofocus: true }, "Take photo");
  const closed = dialog(label ? ["Photos of ", name(label)] : "Unlabelled photos", [camera.video, h(".row", shutter, tally)], { cancel: "Done" });
  await closed.finally(camera.close);
}
