// Each camera's last frame with its regions and their states. Dragging on a frame draws a region.

import { call, segment } from "./api.js";
import { button, dateAndTime, dialog, fill, h, heading, live, name, percent, toast } from "./dom.js";
import { showBlob } from "./images.js";

const LEAST_SIDE = 0.02;
const TINTS = { offline: ".warn", unknown: ".warn", fail: ".warn", review: ".warn" };

export const cameraTabs = (current) =>
  h(".tabs", Object.entries({ cameras: "Now", history: "History" }).map(([page, text]) => h("a", { href: `#${page}`, "aria-current": page === current && "page" }, text)));

export const sourceOf = (camera, region) => (region.name ? `${camera.name}/${region.name}` : camera.name);

export function cameras() {
  const list = h(".halves");
  const none = h(".panel.hint", { hidden: true }, h("p", "No camera is being watched. Start one with"), h("code", "dualnet watch rtsp://user:password@camera/stream --name gate"));
  let panels = new Map();

  async function update() {
    const { cameras: found } = await call("GET", "cameras");
    const before = panels;
    panels = new Map(found.map((camera) => [camera.name, before.get(camera.name) ?? panel(camera.name, update)]));
    if (JSON.stringify([...before.keys()]) !== JSON.stringify([...panels.keys()])) fill(list, [...panels.values()]);
    none.hidden = found.length > 0;
    await Promise.all(found.map((camera) => panels.get(camera.name).show(camera)));
  }

  return { view: [heading("Cameras", "Drag on a frame to draw a region.", cameraTabs("cameras")), none, list], update };
}

function panel(cameraName, update) {
  const path = `cameras/${segment(cameraName)}`;
  const image = h("img", { alt: `The last frame of ${cameraName}`, draggable: "false" });
  const boxes = live("", (regions) => regions.map((region) => outline(region.box, name(region.name))));
  const frame = h(".frame", { hidden: true }, image, boxes);
  const heard = live("p.quiet", ({ watched, heardAt, frameAt }) => (watched
    ? frameAt ? `Frame of ${new Date(frameAt).toLocaleTimeString()}` : "No frame yet"
    : [`Nothing has watched it since ${dateAndTime(heardAt)}. `, button(".plain", "Forget", forget)]));
  const states = live("ul.regions", ({ regions, watched }) => regions.map((region) => row(region, watched)));
  let camera, shownAt;

  function row({ name: regionName, label, kind, confidence, since, trouble, isDrawn }, watched) {
    const state = watched ? label : "offline";
    const tint = (kind !== "class" || !watched) && TINTS[state];
    return h("li.row",
      h("a", { href: `#history/${encodeURIComponent(sourceOf(camera, { name: regionName }))}` }, name(regionName || cameraName)),
      state && h(`span.chip${tint || ".good"}`, name(state)),
      watched && h("span.quiet", trouble ?? [kind === "class" && confidence && `${percent(confidence)}, `, since && `since ${dateAndTime(since)}`]),
      isDrawn && button(".plain", "Remove drawing", () => draw(regionName, null)));
  }

  async function draw(regionName, box) {
    await call("PUT", `${path}/region`, { json: { name: regionName, box } });
    await update();
  }

  async function forget() {
    await call("DELETE", path);
    await update();
  }

  onDrag(frame, async (box) => {
    const regionName = await askWhichRegion(regionsOf(camera), cameraName, box);
    if (regionName === null) return;
    await draw(regionName, box);
    toast("Saved. Labels from another box may no longer fit.");
  });

  return Object.assign(h("section.panel", h(".spread", h("h2", name(cameraName)), heard), frame, states), {
    async show(now) {
      camera = now;
      const regions = regionsOf(camera);
      boxes.show(regions.map((region) => ({ name: region.name, box: region.box })));
      states.show({ regions, watched: camera.watched });
      heard.show({ watched: camera.watched, heardAt: !camera.watched && camera.heard_at, frameAt: camera.frame_at });
      if (!camera.frame_at || camera.frame_at === shownAt) return;
      showBlob(image, await call("GET", `${path}/frame`, { as: "blob" }));
      [shownAt, frame.hidden] = [now.frame_at, false];
    },
  });
}

/** A drawing shows at once, before the watcher has heard of it. */
function regionsOf({ regions, drawn }) {
  const byName = new Map(regions.map((region) => [region.name, region]));
  for (const [regionName, box] of Object.entries(drawn)) byName.set(regionName, { name: regionName, ...byName.get(regionName), box, isDrawn: true });
  return [...byName.values()];
}

const outline = ([left, top, right, bottom], ...children) => h(".outline", { "--left": left, "--top": top, "--right": right, "--bottom": bottom }, children);

function onDrag(frame, done) {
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
    if (event.button) return;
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

/** Resolves to a region's name, old or new, or to null. */
async function askWhichRegion(regions, cameraName, box) {
  const fresh = h("input", { "aria-label": "Name of the new region", placeholder: "Name", maxlength: 80, pattern: "[^\\/]*[^\\/\\s][^\\/]*", title: "A name with no slash" });
  const isNew = () => which.selectedIndex === regions.length;
  const onchange = () => Object.assign(fresh, { hidden: !isNew(), disabled: !isNew(), required: true });
  const which = h("select", { "aria-label": "Region", onchange }, regions.map((region) => h("option", `Move ${region.name || cameraName} here`)), h("option", "Add a region"));
  onchange();
  if (!(await dialog("Use this box", [h("p.quiet", "For --region, it is ", h("code", box.join(","))), which, fresh], { confirm: "Save" }))) return null;
  return isNew() ? fresh.value : regions[which.selectedIndex].name;
}
