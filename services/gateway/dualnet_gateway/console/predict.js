// Tries a photo, shows why it got its answer, and takes a correction.

import { call, sampleImage, setLabel, showBlob } from "./api.js";
import { showHeat, verdictOf } from "./defects.js";
import { askForClass, bar, button, classLink, fill, h, heading, name, percent, toast } from "./dom.js";
import { acceptDrops, chooser, openCamera, upload } from "./photos.js";

const FRAME_MS = 300;

export function predict({ signal }) {
  const prompt = () => h(".hint", "Drop or paste a photo here");
  const stage = acceptDrops(h(".stage", prompt()), take);
  const [verdict, fixes, reasons] = [h(".verdict", h("p.quiet", "The answer appears here. Trying a photo teaches nothing.")), h(".row"), h("")];
  const toggle = button("", "Camera", () => (camera ? freeze() : film()));
  let camera, latest;

  async function ask(file, explain) {
    latest = file;
    const prediction = await call("POST", "predict", { body: file, query: { explain, heatmap: true } }).catch((error) => {
      if (explain && error.status === 409) return call("POST", "predict", { body: file }); // No read-out.
      throw error;
    });
    if (latest !== file) return;
    fill(verdict, [describe(prediction), prediction.warning && h("p.bad", prediction.warning)]);
    showHeat(stage, prediction.defect);
    fill(fixes, !camera && [
      prediction.label && button("", ["Teach as ", name(prediction.label)], () => teachAs(file, prediction.label)),
      button("", "Teach as another class…", async () => teachAs(file, await askForClass("What is it?", "Name a class, old or new.", "Teach"))),
    ]);
    fill(reasons, prediction.similar?.length > 0 && [
      h("h2", "The most similar labelled photos"),
      h(".similar", prediction.similar.map(({ id, name: file, label, similarity }) =>
        h("a", { href: classLink(label) }, sampleImage(id, "", file), name(label), h("span.quiet", `${percent(similarity)} alike`)))),
    ]);
  }

  async function teachAs(file, label) {
    if (!label) return;
    // A posted label would not count if the photo has had it before.
    const [{ id, error }] = await upload([file], null, { quiet: true });
    if (error) return;
    await setLabel(id, label);
    toast(["Added to ", name(label)]);
    await ask(file, true);
  }

  function take([file]) {
    stop();
    fill(stage, showBlob(h("img", { alt: file.name }), file));
    for (const part of [verdict, fixes, reasons]) fill(part);
    return ask(file, true);
  }

  async function film() {
    const mine = (camera = await openCamera());
    if (signal.aborted) return stop();
    fill(stage, mine.video);
    toggle.textContent = "Take photo";
    (async () => {
      while (camera === mine) {
        const frame = await mine.snap();
        if (camera === mine) await ask(frame, false);
        await new Promise((resume) => setTimeout(resume, FRAME_MS));
      }
    })();
  }

  const freeze = async () => take([await camera.snap()]);

  function stop() {
    camera?.close();
    camera = null;
    toggle.textContent = "Camera";
  }

  signal.addEventListener("abort", stop);
  addEventListener("paste", ({ clipboardData: { files } }) => files.length && take(files), { signal });
  const actions = h(".row.centre", chooser("Choose a photo", take, { multiple: false, spec: ".primary" }), toggle);
  return {
    view: [
      heading("Predict", "See what it makes of a photo, and why."),
      h(".halves", h("section.panel", stage, actions), h("section.panel", verdict, fixes, reasons)),
    ],
  };
}

function describe({ label, unknown, top, defect }) {
  const bars = h(".bars", top.map((each) => [name(each.label), bar(each.probability), h("span.figure", percent(each.probability))]));
  if (defect) return [verdictOf(defect), top.length > 1 && bars];
  if (label === null) return h("p", "It has no classes yet. ", h("a", { href: "#teach" }, "Teach it some"), ".");
  return [
    h("p.answer", unknown ? "Unknown" : name(label)),
    unknown && h("p.quiet", "It resembles no class. The closest is ", name(label), "."),
    bars,
  ];
}
