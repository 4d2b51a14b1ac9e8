// The frame: it shows the page that the address names, and keeps the status fresh.

import { call, forgetKey, hasKey, Outage, Refusal } from "./api.js";
import { browse, similar } from "./browse.js";
import { cameras } from "./cameras.js";
import { button, count, fill, h, live, toast } from "./dom.js";
import { history } from "./history.js";
import { retryImages } from "./images.js";
import { inspect } from "./inspect.js";
import { unsavedNotice } from "./outbox.js";
import { overview } from "./overview.js";
import { predict } from "./predict.js";
import { listProjects, switcher } from "./projects.js";
import { review } from "./review.js";
import { teach } from "./teach.js";
import { versions } from "./versions.js";

const POLL_MS = 2000;
// A page takes {status, argument, refresh, reopen, signal}, and returns {view, update(status)}.
const PAGES = new Map(Object.entries({ overview, teach, predict, review, inspect, cameras, history, versions, similar, class: browse, unlabelled: browse }));

const state = live(".row", ({ version, pinned, pending, keyed }) => [
  pending > 0 && h("span.chip.busy", `Learning ${count(pending, "change")}`),
  version && h(pinned ? "a.chip.warn" : "a.chip", { href: "#versions" }, pinned && "Pinned at ", version),
  keyed && button(".plain", "Forget key", forgetKey),
]);
const warnings = live("", (texts) => texts.map((text) => h("p.banner", text)));
const classes = live("datalist", (labels) => labels.map((value) => h("option", { value })));
classes.id = "classes";
document.querySelector(".brand").after(switcher);
fill(document.getElementById("state"), state);
fill(document.getElementById("warnings"), warnings, classes);
fill(document.getElementById("toasts"), unsavedNotice);

let status, page, leaving;

async function refresh() {
  const wasOpen = Boolean(page);
  try {
    status = await call("GET", "status");
    state.show({ version: status.model_version, pinned: status.pinned, pending: status.stream.pending, keyed: hasKey() });
    classes.show(Object.keys(status.classes));
    retryImages();
    await (page ? page.update?.(status) : open());
    warnings.show(status.warnings);
  } catch (error) {
    warnings.show([error.message]);
  }
  if (!wasOpen) listProjects();
}

function open() {
  // Unlike decodeURIComponent, this leaves a stray "%" as it is.
  const [wanted, argument] = location.hash.slice(1).split("/").map((part) => new URLSearchParams(`=${part.replace(/[+&]/g, encodeURIComponent)}`).get(""));
  const isNew = Object.keys(status.classes).length < 2;
  const route = PAGES.has(wanted) ? wanted : isNew ? "teach" : "overview";
  const tab = [browse, similar].includes(PAGES.get(route)) ? "teach" : route === "history" ? "cameras" : route;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  leaving?.abort();
  leaving = new AbortController();
  page = PAGES.get(route)({ status, argument, refresh, reopen: open, signal: leaving.signal });
  fill(document.querySelector("main"), page.view);
  scrollTo(0, 0);
  return page.update?.(status);
}

addEventListener("hashchange", () => status && open());
addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message, "bad");
  if (event.reason instanceof Outage || event.reason instanceof Refusal) event.preventDefault();
});
// A photo that misses its target would otherwise replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

(async function poll() {
  if (!document.hidden || !status) await refresh();
  setTimeout(poll, POLL_MS);
})();
