// Tries a photo, shows why it got its answer, and takes a correction.

import { call, mayPass } from "./api.js";
import { showHeat, verdictOf } from "./defects.js";
import { button, fill, form, h, sleep } from "./dom.js";
import { icon } from "./icons.js";
import { fileImage, sampleImage } from "./images.js";
import { ANY_DEFECT, askForClass, isSameLabel, labelName, labelOf, tagToggles } from "./labels.js";
import { fail } from "./messages.js";
import { bar, chip, empty, heading, link, name, similarLink } from "./parts.js";
import { chooser, openCamera } from "./photos.js";
import { send } from "./sending.js";
import { goodClasses } from "./state.js";
import { percent } from "./words.js";

const FRAME_SECONDS = 0.3;
const STALE_MS = 3000;

export function predict({ signal }) {
  const stage = h(".stage", empty("photo", "Drop or paste a photo here"));
  const verdict = h(".stack.close", h("p.quiet", "The answer appears here. Trying a photo teaches nothing."));
  const [fixes, reasons, lesson] = [h(".row"), h(".stack"), h("p.note.lesson", { role: "status" })];
  const toggle = button("", [icon("camera"), "Camera"], () => (camera ? freeze() : film()));
  let camera, latest;

  async function ask(file, explain) {
    latest = file;
    // What a person tries here says nothing of the images that the service works on.
    const post = (query) => call("POST", "predict", { body: file, query: { heatmap: true, monitor: false, ...query }, seconds: 30 });
    // A model with no read-out cannot explain.
    const prediction = await post({ explain }).catch((error) => (explain && error.status === 409 ? post() : Promise.reject(error)));
    if (latest !== file) return;
    fill(verdict, describe(prediction), prediction.warning && h("p.note.warn", prediction.warning));
    showHeat(stage, prediction.defect);
    fill(fixes, !camera && corrections(prediction, (label, mustExist) => teachAs(file, label, mustExist)));
    fill(reasons, odds(prediction), !prediction.defect && prediction.similar?.length > 0 && h(".stack.close", h("h2", "The most similar labelled photos"), h(".similar", prediction.similar.map(neighbour))));
    return prediction;
  }

  async function teachAs(file, label, mustExist) {
    if (!label) return;
    const [{ error, warning, moved_from }] = await send([file], label, { mustExist });
    if (error) return fail(error);
    const done = Array.isArray(label) ? "Saved with " : moved_from ? ["Moved from ", name(moved_from), " to "] : "Added to ";
    const say = (text) => latest === file && fill(lesson, done, labelName(label), ". ", warning && `${warning} `, text);
    say("It will answer again when it has learned this.");
    while (latest === file && !signal.aborted) {
      const status = await call("GET", "status").catch(() => null);
      if (status?.pinned) return say(["The answer stays, as predictions are ", link("#versions", "pinned"), "."]);
      const answer = status?.settled && latest === file && (await ask(file, true).catch(() => null));
      if (answer) return say(!agrees(answer, label) && "It has learned this, but other photos outweigh it. Add more like this one.");
      await sleep(FRAME_SECONDS);
    }
  }

  function clear(notice) {
    fill(verdict, h("p.quiet", notice));
    for (const part of [fixes, lesson, reasons]) fill(part);
    showHeat(stage, null);
  }

  /** The photo is asked about until the service answers or refuses. */
  async function take([file]) {
    stop();
    fill(stage, fileImage(file));
    clear("Looking…");
    for (latest = file; latest === file && !signal.aborted; await sleep(1)) {
      try {
        return await ask(file, true);
      } catch (error) {
        if (latest !== file) return;
        if (!mayPass(error)) return fill(verdict, h("p.note.bad", error.message));
        clear(`${error.message} Trying again…`);
      }
    }
  }

  async function film() {
    const mine = (camera = await openCamera());
    if (signal.aborted) return stop();
    latest = null;
    fill(stage, mine.video);
    fill(toggle, icon("camera"), "Take photo");
    clear("Looking…");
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

  const freeze = async () => void take([await camera.snap()]);

  function stop() {
    camera?.close();
    camera = null;
    fill(toggle, icon("camera"), "Camera");
  }

  signal.addEventListener("abort", stop);
  addEventListener("paste", ({ clipboardData: { files } }) => files.length && take(files), { signal });
  const actions = h(".row.centre", chooser(".primary", "Choose a photo", take, { multiple: false }), toggle);
  return {
    view: h(".whole.predict",
      heading("Predict", "See what it makes of a photo, and why."),
      h(".desk", h("section.panel.subject", stage, actions), h("section.panel.result", { tabindex: 0, "aria-label": "The answer" }, verdict, fixes, lesson, reasons))),
    drop: take,
  };
}

const odds = ({ top, defect }) => top.length > (defect ? 1 : 0)
  && h(".bars", top.map((each) => [name(each.label), bar(each.probability), h("span.figure", percent(each.probability))]));

const neighbour = (sample) => h("a", { href: similarLink(sample.id), title: "More like this" },
  sampleImage(sample.id, "", sample.name), labelName(labelOf(sample)), h("span.quiet", `${percent(sample.similarity)} alike`));

function agrees({ label: said, tags, defect }, label) {
  if (defect) return defect.verdict === "not_ready" || defect.good_classes.includes(label) === (defect.verdict === "pass");
  return tags ? isSameLabel(tags.map((each) => each.label), label) : said === label.normalize();
}

function describe({ label, unknown, top, tags, defect, accepted }) {
  const trust = accepted != null && h(".row", accepted ? chip("good", "Accepted") : chip("warn", "For a person to check"));
  if (defect) return [verdictOf(defect), trust];
  if (!top.length) return h("p", "It has learned nothing yet. ", link("#teach", "Teach it some photos"), ".");
  if (tags) return [h("p.answer", labelName(tags.map((each) => each.label))), trust, unknown && h("p.quiet", "It resembles none of the labelled photos.")];
  return [h("p.answer", unknown ? "Unknown" : name(label)), trust, unknown && h("p.quiet", "It resembles no class. The closest is ", name(label), ".")];
}

/** The ways to teach the photo. `teach(label, mustExist)` does it. */
function corrections({ label, tags, defect }, teach) {
  if (tags) {
    const { view, apply } = tagToggles([tags.map((each) => each.label)]);
    return form(".stack.close", () => teach(apply()), view, h(".row", h("button", "Teach these tags")));
  }
  if (!defect) {
    return [
      label && button("", ["Teach as ", name(label)], () => teach(label, true)),
      button("", "Teach as another class…", async () => teach(await askForClass("What is it?", "Teach"))),
    ];
  }
  const good = defect.good_classes.length ? defect.good_classes : goodClasses();
  const asking = { advice: `Name its type, or leave “${ANY_DEFECT}”.`, value: ANY_DEFECT };
  return [
    good.map((each) => button("", ["This is good", good.length > 1 && [": ", name(each)]], () => teach(each))),
    button("", "This is a defect", async () => teach(await askForClass("What is wrong with it?", "Teach", asking))),
  ];
}
