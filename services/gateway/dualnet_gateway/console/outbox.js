// The writes that are not saved yet. They go out in order, and each is repeated until it is answered.

import { mayPass } from "./api.js";
import { count, h, live, sleep } from "./dom.js";

const RETRY_SECONDS = 1;

let last = Promise.resolve();
let unsaved = 0;

export const unsavedNotice = live("", (writes) =>
  writes > 0 && h(".toast.unsaved", `${count(writes, "change is", "changes are")} not saved yet. Keep this tab open.`));

/** `write` must be safe to repeat. It rejects only if the service refuses. */
export function save(write) {
  unsavedNotice.show(++unsaved);
  const answer = last.then(() => insist(write)).finally(() => unsavedNotice.show(--unsaved));
  last = answer.catch(() => {});
  return answer;
}

export async function allSaved() {
  while (unsaved) await last;
}

async function insist(write) {
  for (;;) {
    try {
      return await write();
    } catch (error) {
      if (!mayPass(error)) throw error;
      await sleep(RETRY_SECONDS);
    }
  }
}

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
