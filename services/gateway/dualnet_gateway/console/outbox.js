// The writes that are not saved yet. They go out in order, and each is repeated until it is answered.

import { mayPass } from "./api.js";
import { sleep } from "./dom.js";
import { trouble } from "./messages.js";
import { count } from "./words.js";

const RETRY_SECONDS = 1;
/** Most writes are saved sooner than this, and need no mention. */
const LATE_SECONDS = 1.5;

let last = Promise.resolve();
/** Each has `isLate` and `isUpload`. */
const unsaved = new Set();

function mention() {
  const isLate = [...unsaved].some((each) => each.isLate);
  // The warning must stay until the writes that wait behind a late one are saved too.
  if (isLate) for (const each of unsaved) each.isLate ||= !each.isUpload;
  trouble("unsaved", isLate ? `${count(unsaved.size, "change is", "changes are")} not saved yet. Keep this tab open.` : null);
}

/** `write` must be safe to repeat. It rejects only if the service refuses. An upload is slow by nature, and shows its own progress. */
export function save(write, { isUpload = false } = {}) {
  const entry = { isUpload };
  const late = () => {
    entry.isLate = true;
    mention();
  };
  unsaved.add(entry);
  mention();
  if (!isUpload) sleep(LATE_SECONDS).then(late);
  const answer = last.then(() => insist(write, late)).finally(() => {
    unsaved.delete(entry);
    mention();
  });
  last = answer.catch(() => {});
  return answer;
}

export async function allSaved() {
  while (unsaved.size) await last;
}

async function insist(write, failed) {
  for (;;) {
    try {
      return await write();
    } catch (error) {
      if (!mayPass(error)) throw error;
      failed();
      await sleep(RETRY_SECONDS);
    }
  }
}

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
