// Tries a photo, shows why it got its answer, and takes a correction.

import { call } from "./api.js";
import { showHeat, verdictOf } from "./defects.js";
import { askForClass, bar, button, fill, h, heading, name, percent, similarLink, sleep } from "./dom.js";
import { sampleImage, showBlob } from "./images.js";
import { acceptDrops, chooser, openCamera } from "./photos.js";
import { send } from "./upload.js";

const FRAME_SECONDS = 0.3;
const STALE_MS = 3000;

export function predict({ signal }) {
  const prompt = () => h(".hint", "Drop or paste a photo here");
  const stage = acceptDrops(h(".stage", prompt()), take);
  const [verdict, fixes, reasons] = [h(".verdict", h("p.quiet", "The answer appears here. Trying a photo teaches nothing.")), h(".row"), h("")];
  const lesson = h("p.lesson", { role: "status" });
  const toggle = button("", "Camera", () => (camera ? freeze() : film()));
  let camera, latest;

  async function ask(file, explain) {
    latest = file;
    const prediction = await call("POST", "predict", { body: file, query: { explain, heatmap: true }, seconds: 30 }).catch((error) => {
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
        h("a", { href: similarLink(id), title: "More like this" }, sampleImage(id, "", file), name(label), h("span.quiet", `${percent(similarity)} alike`)))),
    ]);
    return prediction;
  }

  async function teachAs(file, label) {
    if (!label) return;
    const [{ error, warning, moved_from }] = await send([file], label);
    if (error) throw new Error(error);
    const say = (text) => latest === file && fill(lesson, moved_from ? ["Moved from ", name(moved_from)] : "Added", " to ", name(label), ". ", warning && `${warning} `, text);
    say("It will answer again when it has learned this.");
    while (latest === file && !signal.aborted) {
      const status = await call("GET", "status").catch(() => null);
      if (status?.pinned) return say(["The answer stays, as predictions are ", h("a", { href: "#versions" }, "pinned"), "."]);
      const answer = status?.settled && latest === file && (await ask(file, true).catch(() => null));
      if (answer) return say(answer.label !== label.normalize() && "It has learned this, but other photos outweigh it. Add more like this one.");
      await sleep(FRAME_SECONDS);
    }
  }

  function clear(notice) {
    fill(verdict, notice && h("p.quiet", notice));
    for (const part of [fixes, lesson, reasons]) fill(part);
    showHeat(stage, null);
  }

  function take([file]) {
    stop();
    fill(stage, showBlob(h("img", { alt: file.name }), file));
    clear();
    return ask(file, true);
  }

  async function film() {
    const mine = (camera = await openCamera());
    if (signal.aborted) return stop();
    fill(stage, mine.video);
    toggle.textContent = "Take photo";
    clear();
    watch(mine);
  }

  async function watch(mine) {
    const withdraw = (notice) => camera === mine && clear(notice);
    while (camera === mine) {
      const timer = setTimeout(withdraw, STALE_MS, "Waiting for the service…");
      try {
        const frame = await mine.snap();
        if (camera === mine) await ask(frame, false);
      } catch (error) {
        withdraw(`${error.message} Trying again…`);
      }
      clearTimeout(timer);
      await sleep(FRAME_SECONDS);
    }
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
      h(".halves", h("section.panel", stage, actions), h("section.panel", verdict, fixes, lesson, reasons)),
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
