// Runs uploads, shows their progress in the header, and accounts for every file.

import { dialog } from "./dialogs.js";
import { button, fill, h } from "./dom.js";
import { labelText } from "./labels.js";
import { fail, progress, tell } from "./messages.js";
import { name, scroller } from "./parts.js";
import { Destination } from "./sending.js";
import { count, number } from "./words.js";

const AT_ONCE = 6;
const LARGE = 8 * 2 ** 20;

/** Newest first. Each is {summary, troubles, others}, of which the last two list files. */
const receipts = [];
/** Each is {sent, total, stopper}. */
const running = new Set();
const tally = h("span");

export const hasUploads = () => receipts.length > 0;

export const showUploads = () => dialog("Uploads", scroller(".receipts", "Uploads", receipts.map(({ summary, troubles, others }) =>
  h(".receipt", h("h3", summary), troubles, others.children.length > 0 && h("details", h("summary", "The stored files"), others)))), { cancel: "Close" });

function showProgress() {
  if (!running.size) return progress.clear();
  const sum = (field) => [...running].reduce((total, each) => total + each[field], 0);
  fill(tally, `Sent ${number(sum("sent"))} of ${count(sum("total"), "file")}`);
  if (!tally.isConnected) progress.say("busy", tally, button("", "Cancel", () => running.forEach(({ stopper }) => stopper.abort())));
}

/** `parts` are {files, label}, where null is no label. */
export async function upload(parts) {
  const run = { sent: 0, total: parts.reduce((sum, { files }) => sum + files.length, 0), stopper: new AbortController() };
  const receipt = { summary: "Sending…", troubles: h("ul.files"), others: h("ul.files") };
  const destinations = Map.groupBy(parts, ({ label }) => label);
  const outcomes = new Map();
  receipts.unshift(receipt);
  running.add(run);
  showProgress();
  // All are made now, so that each knows whether its class existed when the person chose it.
  for (const [destination, some] of [...destinations].map(([label, some]) => [new Destination(label, run.stopper.signal), some])) {
    for (const batch of inBatches(some.flatMap(({ files }) => files))) {
      for (const [at, result] of (await destination.add(batch)).entries()) {
        const outcome = run.stopper.signal.aborted && result.error ? "cancelled" : outcomeOf(result, destinations.size === 1 && destination.label);
        const remark = result.error ?? result.warning;
        outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
        const line = h("li", name(batch[at].path ?? batch[at].name), ": ", h(result.error ? "span.bad" : "span.quiet", remark ?? outcomeOf(result, destination.label)));
        (remark ? receipt.troubles : receipt.others).append(line);
      }
      run.sent += batch.length;
      receipt.summary = [...outcomes].map(([outcome, size]) => `${count(size, "file")} ${outcome}.`).join(" ");
      showProgress();
    }
  }
  running.delete(run);
  showProgress();
  (outcomes.has("not stored") ? fail : tell)(receipt.summary, button("", "Details", showUploads));
}

function outcomeOf({ status, moved_from, already, isRepeat }, label) {
  const to = label ? ` to “${label}”` : "";
  if (status === "accepted") return moved_from ? `moved from “${moved_from}”${to}` : `added${to}`;
  if (status === "rejected") return "not stored";
  if (already) return `left with the label “${labelText(already)}”`;
  // The try whose answer was lost may have added or moved it.
  return isRepeat ? "stored, perhaps by an earlier try" : "already there";
}

/** A large file goes alone, as the service may refuse the whole request for it. */
function* inBatches(files) {
  yield* files.filter(({ size }) => size > LARGE).map((file) => [file]);
  const small = files.filter(({ size }) => size <= LARGE);
  for (let start = 0; start < small.length; start += AT_ONCE) yield small.slice(start, start + AT_ONCE);
}
