// Shows the page that the address names, and keeps it fresh.

import { Outage, PROJECT, Refusal } from "./api.js";
import { browse, similar } from "./browse.js";
import { cameras } from "./cameras.js";
import { fill, sleep } from "./dom.js";
import { markPage, showState } from "./frame.js";
import { history } from "./history.js";
import { dropWaitingImages, retryImages } from "./images.js";
import { inspect } from "./inspect.js";
import { locked, missing } from "./locked.js";
import { fail, tell, trouble } from "./messages.js";
import { overview } from "./overview.js";
import { acceptDrops } from "./photos.js";
import { predict } from "./predict.js";
import { review } from "./review.js";
import { isInspecting, readState, state } from "./state.js";
import { teach } from "./teach.js";
import { versions } from "./versions.js";
import { capital } from "./words.js";

const POLL_MS = 2000;
const SLOW_SECONDS = 3;
// A page takes {argument, refresh, signal}. It returns its `view`, and may add a `title`, `update()`, `offline()` and `drop(files)`.
const PAGES = new Map(Object.entries({ overview, teach, predict, review, inspect, cameras, history, versions, similar, class: browse, unlabelled: browse }));
/** What stands in for every page while the service refuses with one of these. */
const BARRIERS = { 401: locked, 403: locked, 404: missing };

const main = document.querySelector("main");
let page, leaving, barrier;

async function refresh() {
  try {
    await readState();
  } catch (error) {
    state.isOffline = !(error.status in BARRIERS);
    trouble("service", state.isOffline ? error.message : null);
    if (state.isOffline) page?.offline?.();
    else if (barrier !== error.status) show(BARRIERS[(barrier = error.status)], { refusal: error });
    return showState({ isBarred: Boolean(barrier) });
  }
  state.isOffline = false;
  trouble("service", null);
  showState();
  retryImages();
  if (!page || barrier) open();
  else await update();
}

/** A slow page gets one update at a time. */
async function update() {
  const mine = page;
  if (mine.isUpdating) return;
  mine.isUpdating = true;
  try {
    await mine.update?.();
    if (mine === page) trouble("page", null);
  } catch (error) {
    if (!(error instanceof Outage || error instanceof Refusal)) throw error;
    if (mine === page) trouble("page", error.message);
  } finally {
    mine.isUpdating = false;
  }
}

function open() {
  // Unlike decodeURIComponent, this leaves a stray "%" as it is.
  const [wanted, argument] = location.hash.slice(1).split("/").map((part) => new URLSearchParams(`=${part.replace(/[+&]/g, encodeURIComponent)}`).get(""));
  const isNew = state.classes.size < (isInspecting() ? 1 : 2);
  const route = PAGES.has(wanted) ? wanted : isNew ? "teach" : "overview";
  barrier = null;
  markPage([browse, similar].includes(PAGES.get(route)) ? "teach" : route);
  show(PAGES.get(route), { argument }, capital(route));
  update();
}

function show(make, context, title) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  leaving?.abort();
  leaving = new AbortController();
  dropWaitingImages();
  trouble("page", null);
  page = make({ ...context, refresh, signal: leaving.signal });
  document.title = `${page.title ?? title} · ${PROJECT} · dualnet`;
  fill(main, page.view).scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", () => page && !barrier && open());
addEventListener("unhandledrejection", (event) => {
  fail(event.reason.message);
  if (event.reason instanceof Outage || event.reason instanceof Refusal) event.preventDefault();
});
acceptDrops(document.body, (files) => (page?.drop ? page.drop(files) : tell("Nothing was added. Drop photos on Teach, or on Predict.")));

// A poll does not wait long for the one before, so a slow page cannot hide an outage.
(async function poll() {
  if (!document.hidden || !page) await Promise.race([refresh(), sleep(SLOW_SECONDS)]);
  setTimeout(poll, POLL_MS);
})();
