// The frame: it shows the page that the address names, and keeps the status fresh.

import { call, forgetKey, hasKey } from "./api.js";
import { browse } from "./browse.js";
import { button, count, fill, h, live, toast } from "./dom.js";
import { inspect } from "./inspect.js";
import { overview } from "./overview.js";
import { predict } from "./predict.js";
import { listProjects, switcher } from "./projects.js";
import { review } from "./review.js";
import { teach } from "./teach.js";
import { versions } from "./versions.js";

const POLL_MS = 2000;
// A page takes {status, argument, refresh, signal}, and returns {view, update(status)}.
const PAGES = new Map(Object.entries({ overview, teach, predict, review, inspect, versions, class: browse, unlabelled: browse }));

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

let status, page, leaving;

async function refresh() {
  const wasOpen = Boolean(page);
  try {
    status = await call("GET", "status");
    state.show({ version: status.model_version, pinned: status.pinned, pending: status.stream.pending, keyed: hasKey() });
    classes.show(Object.keys(status.classes));
    if (!page) open();
    else await page.update?.(status);
    warnings.show(status.warnings);
  } catch (error) {
    warnings.show([error.message]);
  }
  if (!wasOpen) listProjects();
}

function open() {
  const [wanted, argument] = location.hash.slice(1).split("/");
  const isNew = Object.keys(status.classes).length < 2;
  const route = PAGES.has(wanted) ? wanted : isNew ? "teach" : "overview";
  const tab = PAGES.get(route) === browse ? "teach" : route;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  leaving?.abort();
  leaving = new AbortController();
  page = PAGES.get(route)({ status, argument: argument && decodeURIComponent(argument), refresh, signal: leaving.signal });
  fill(document.querySelector("main"), page.view);
  scrollTo(0, 0);
  page.update?.(status);
}

addEventListener("hashchange", () => status && open());
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, "bad"));
// A photo that misses its target would otherwise replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

(async function poll() {
  if (!document.hidden || !status) await refresh();
  setTimeout(poll, POLL_MS);
})();
