// Each camera's state, and its last frame with its regions.

import { call, nullOn, segment } from "./api.js";
import { VERDICTS } from "./defects.js";
import { button, fill, h, live } from "./dom.js";
import { showBlob } from "./images.js";
import { tell } from "./messages.js";
import { chip, commandLine, empty, heading, link, name, scroller } from "./parts.js";
import { askAboutRegion, onDrag, outline } from "./regions.js";
import { state } from "./state.js";
import { dateAndTime, moment, percent } from "./words.js";

/** With more regions than this, a camera's card counts their states. */
const MOST_IN_FULL = 3;
const MIDDLE = [0.25, 0.25, 0.75, 0.75];

export const sourceOf = (camera, region) => (region.name ? `${camera.name}/${region.name}` : camera.name);

export function cameras() {
  const list = h(".cameras");
  const none = h(".panel", { hidden: true }, empty("cameras", "No camera is being watched", "Start one with this command."), commandLine("watch 'rtsp://user:{CAMERA_PASSWORD}@camera/stream' --name gate"));
  let cards = new Map();

  async function update() {
    const { cameras: found } = await call("GET", "cameras");
    const before = cards;
    cards = new Map(found.map((camera) => [camera.name, before.get(camera.name) ?? card(camera.name, update)]));
    if (JSON.stringify([...before.keys()]) !== JSON.stringify([...cards.keys()])) fill(list, [...cards.values()]);
    none.hidden = found.length > 0;
    await Promise.all(found.map((camera) => cards.get(camera.name).show(camera)));
  }

  return { view: [heading("Cameras", "What each camera sees now."), none, list], update, offline: () => cards.forEach((each) => each.draw()) };
}

/** A region's state in words, with its tone. What was heard before a silence is no longer its state. */
function stateOf({ label, kind }, { watched }) {
  if (state.isOffline) return { word: "No connection", tone: "neutral" };
  if (!watched || kind === "offline") return { word: "Offline", tone: "neutral" };
  if (label == null) return { word: "Waiting…", tone: "neutral" };
  if (kind === "verdict") return VERDICTS.get(label);
  return kind === "unknown" ? { word: "Unknown", tone: "warn" } : { word: label || "No tags", tone: "busy" };
}

function card(cameraName, update) {
  const path = `cameras/${segment(cameraName)}`;
  const image = h("img", { alt: `The last frame of ${cameraName}`, draggable: "false" });
  const boxes = live("", (regions) => regions.map((region) => outline(region.box, regions.length <= 12 && name(region.name))));
  const frame = h(".frame", { hidden: true }, image, boxes);
  const heard = live("p.quiet", (text) => text);
  const headline = live(".states", (states) => states.map(({ word, tone, title }) => h("", h(`p.answer.${tone}`, name(word)), h("p.quiet", title))));
  const rows = live("ul.regions", (regions) => regions.map(row));
  const forget = button(".plain", "Forget this camera", () => call("DELETE", path).then(update));
  // A finger scrolls the page, unless the person has asked to draw.
  const drawer = button(".touch-only", "Draw", () => arm(!frame.classList.contains("armed")), { "aria-pressed": "false" });
  const arm = (isArmed) => (drawer.ariaPressed = frame.classList.toggle("armed", isArmed));
  let camera, shownAt;

  function row({ name: regionName, word, tone, isDrawn }) {
    return h("li.row",
      link(`#history/${encodeURIComponent(sourceOf(camera, { name: regionName }))}`, regionName ? name(regionName) : "Its history"),
      regionName && chip(tone, name(word)),
      isDrawn && button(".plain", "Remove drawing", () => place({ name: regionName, box: null })));
  }

  async function place(region) {
    await call("PUT", `${path}/region`, { json: region });
    await update();
  }

  async function choose(box) {
    arm(false);
    if (await askAboutRegion(() => regionsOf(camera), cameraName, box, place)) tell("Saved. Labels from another box may no longer fit.");
  }

  function draw() {
    if (!camera) return;
    const regions = regionsOf(camera).map((region) => ({ ...region, ...stateOf(region, camera) }));
    const isLive = camera.watched && !state.isOffline;
    boxes.show(regions.map((region) => ({ name: region.name, box: region.box })));
    headline.show(summary(regions.length ? regions : [stateOf({}, camera)], isLive));
    rows.show(regions.map((region) => ({ name: region.name, word: region.word, tone: region.tone, isDrawn: region.isDrawn })));
    heard.show(!isLive ? `Last heard ${dateAndTime(camera.heard_at)}` : camera.frame_at ? `Frame of ${new Date(camera.frame_at).toLocaleTimeString()}` : "No frame yet");
    frame.classList.toggle("stale", !isLive);
    forget.hidden = camera.watched;
    drawer.hidden = frame.hidden;
  }

  onDrag(frame, choose);
  const actions = h(".row", button("", "Place a region…", () => choose(MIDDLE)), drawer, h("span.quiet.mouse-only", "or drag on the frame"), forget);
  return Object.assign(h("section.panel", h(".spread", h("h2", name(cameraName)), heard), headline, frame, scroller("", "Regions", rows), actions), {
    draw,
    async show(now) {
      camera = now;
      draw();
      if (!now.frame_at || now.frame_at === shownAt) return;
      const blob = await call("GET", `${path}/frame`, { as: "blob" }).catch(nullOn(404));
      if (blob) showBlob(image, blob);
      [shownAt, frame.hidden] = [now.frame_at, !blob];
      draw();
    },
  });
}

function summary(regions, isLive) {
  if (!isLive) return [{ word: regions[0].word, tone: "neutral" }];
  if (regions.length > MOST_IN_FULL) {
    return [...Map.groupBy(regions, ({ word }) => word)].map(([word, some]) => ({ word: `${some.length} ${word}`, tone: some[0].tone }));
  }
  return regions.map(({ name: regionName, word, tone, kind, confidence, since, trouble }) => {
    const facts = [regionName, trouble, !trouble && kind === "class" && confidence && `${percent(confidence)} sure`, since && `since ${moment(since)}`];
    return { word, tone, title: facts.filter(Boolean).join(", ") };
  });
}

/** A drawing shows at once, before the watcher has heard of it. */
function regionsOf({ regions, drawn }) {
  const byName = new Map(regions.map((region) => [region.name, region]));
  for (const [regionName, box] of Object.entries(drawn)) byName.set(regionName, { name: regionName, ...byName.get(regionName), box, isDrawn: true });
  return [...byName.values()];
}
