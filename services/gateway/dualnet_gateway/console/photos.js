// The ways in for a photo: dropped, chosen, or taken with the camera.

import { dialog } from "./dialogs.js";
import { button, h, isDialogOpen } from "./dom.js";
import { askAboutFolders, byFolder } from "./folders.js";
import { icon } from "./icons.js";
import { askForClass } from "./labels.js";
import { fail } from "./messages.js";
import { name } from "./parts.js";
import { Destination } from "./sending.js";
import { upload } from "./uploads.js";
import { count } from "./words.js";

const isLitter = (fileName) => /^\.|^thumbs\.db$|^desktop\.ini$|^__MACOSX$/i.test(fileName);

/** Lets files, or folders of them, be dropped on an element. A file from a folder gets its `path`. */
export function acceptDrops(element, take) {
  const handle = (kind, action) => element.addEventListener(kind, (event) => {
    // Without this, the photo would replace the page.
    event.preventDefault();
    event.stopPropagation();
    element.classList.toggle("over", kind === "dragover");
    return action?.(event);
  });
  handle("dragover");
  handle("dragleave");
  handle("drop", async ({ dataTransfer }) => {
    if (isDialogOpen()) return fail("Close this first, and drop the photos again.");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => filesIn(item.webkitGetAsEntry()) ?? [item.getAsFile()]);
    const files = (await Promise.all(found)).flat();
    if (files.length) await take(files);
    else fail("That held no files. Save the picture, and drop it from there.");
  });
  return element;
}

const filesIn = (entry) => (entry?.isDirectory ? readFolder(entry) : null);

async function readFolder(folder) {
  const reader = folder.createReader();
  const files = [];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const entry of some.filter((each) => !isLitter(each.name))) {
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

/** A button that opens the file chooser. `attributes` are the button's. */
export function chooser(spec, text, take, { multiple = true, isFolder = false, ready = () => true, ...attributes } = {}) {
  const input = h("input", { type: "file", accept: !isFolder && "image/*,.heic,.heif,.tif,.tiff", multiple, webkitdirectory: isFolder, hidden: true });
  input.addEventListener("change", () => {
    const files = [...input.files].map((file) => Object.assign(file, { path: file.webkitRelativePath || undefined }));
    const wanted = files.filter(({ path }) => !path?.split("/").slice(1).some(isLitter));
    input.value = "";
    if (wanted.length) return take(wanted);
  });
  return [button(spec, text, () => ready() && input.click(), attributes), input];
}

/** Adds files to a class, where null is Unlabelled. With no label it asks for one, unless the folders name the classes. */
export async function addPhotos(files, label) {
  const { rows, common } = byFolder(files);
  if (label === undefined && !rows.some((row) => row.label)) {
    label = await askForClass(`Add ${count(files.length, "file")}`, "Add", { value: common });
    if (!label) return;
  }
  const parts = rows.length > 1 || rows[0].isForTests ? await askAboutFolders(rows, label) : [{ files, label }];
  if (parts.length) await upload(parts);
}

/** The buttons that add photos to one class. `label()` is as for `addPhotos`, and `ready()` may hold all but a folder back. */
export function photoButtons(label, add, { spec = "", ready = () => true } = {}) {
  const titled = (title) => ({ "aria-label": title, title });
  return [
    chooser(spec, [icon("add"), "Add photos"], (files) => add(addPhotos(files, label())), { ready }),
    chooser(".icon-only.folder", icon("folder"), (files) => add(addPhotos(files, label())), { isFolder: true, ...titled("Add a folder") }),
    button(".icon-only", icon("camera"), () => ready() && add(shootInto(label())), titled("Camera")),
  ];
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

async function shootInto(label) {
  const [camera, destination] = [await openCamera(), new Destination(label)];
  const tally = h("span.quiet", { role: "status" }, "Turn and move the object between photos.");
  let taken = 0;
  async function onclick() {
    const [{ status, error }] = await destination.add([await camera.snap()]);
    if (error) return fail(error);
    tally.textContent = `${count((taken += status === "accepted"), "photo")} added`;
  }
  const shutter = h("button.primary", { type: "button", onclick, autofocus: true }, "Take photo");
  const closed = dialog(label ? ["Photos of ", name(label)] : "Unlabelled photos", [camera.video, h(".row", shutter, tally)], { cancel: "Done" });
  await closed.finally(camera.close);
}
