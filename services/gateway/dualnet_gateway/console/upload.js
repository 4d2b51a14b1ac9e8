// Sends files, and accounts for each in a list that stays until it is cleared.

import { call, Outage, Refusal } from "./api.js";
import { who } from "./changes.js";
import { bar, button, count, fill, h, name } from "./dom.js";
import { save } from "./outbox.js";

const AT_ONCE = 6;
const LARGE = 8 * 2 ** 20;
const SLOWEST_BYTES_A_SECOND = 50_000;
const TRIES = 3;

export const receipts = h(".stack");

/** `parts` are {files, label}, where null is no label. */
export async function upload(parts) {
  const total = parts.reduce((sum, { files }) => sum + files.length, 0);
  const [summary, troubles, others, progress] = [h("h2", `Sending ${count(total, "file")}…`), h("ul.files"), h("ul.files"), h("")];
  const clear = button(".plain", "Clear", () => receipt.remove(), { hidden: true });
  const receipt = h("section.panel.receipt", h(".spread", summary, clear), progress, troubles, h("details", h("summary", "The stored files"), others));
  receipts.prepend(receipt);
  const tallies = new Map();
  let sent = 0;
  for (const { files, label } of parts) {
    for (const batch of inBatches(files)) {
      for (const [at, result] of (await send(batch, label)).entries()) {
        const [outcome, remark] = [outcomeOf(result, label, parts.length), result.error ?? result.warning];
        tallies.set(outcome, (tallies.get(outcome) ?? 0) + 1);
        const line = h("li", name(batch[at].path ?? batch[at].name), ": ", h(result.error ? "span.bad" : "span.quiet", remark ?? outcomeOf(result, label, 1)));
        (remark ? troubles : others).append(line);
      }
      fill(progress, (sent += batch.length) < total && bar(sent / total));
      fill(summary, [...tallies].map(([outcome, size]) => [name(`${count(size, "file")} ${outcome}.`), " "]), sent < total && `${total - sent} to go.`);
    }
  }
  clear.hidden = false;
}

function outcomeOf({ status, moved_from, isRepeat }, label, classes) {
  const to = classes > 1 || !label ? "" : ` to “${label}”`;
  if (status === "accepted") return moved_from ? `moved from “${moved_from}”${to}` : `added${to}`;
  if (status === "rejected") return "not stored";
  // The try whose answer was lost may have added or moved it.
  return isRepeat ? "stored, perhaps by an earlier try" : "already there";
}

/** A large file goes alone, as the service may refuse the whole request for it. */
function* inBatches(files) {
  yield* files.filter(({ size }) => size > LARGE).map((file) => [file]);
  const small = files.filter(({ size }) => size <= LARGE);
  for (let start = 0; start < small.length; start += AT_ONCE) yield small.slice(start, start + AT_ONCE);
}

/** Resolves to a result for each file, whatever goes wrong. */
export async function send(files, label) {
  let [tries, isRepeat] = [0, false];
  try {
    const results = await save(() => post(files, label).catch(async (error) => {
      isRepeat = true;
      // A file that has been moved, or that is cut off for its size, fails as an outage does.
      if (error instanceof Outage && (await call("GET", "healthz")) && ++tries === TRIES) throw new Error("It could not be read, or is too large to send.");
      throw error;
    }));
    return results.map((result) => ({ ...result, isRepeat }));
  } catch (error) {
    if (files.length === 1) return [{ status: "rejected", error: error.message }];
    return (await Promise.all(files.map((file) => send([file], label)))).flat();
  }
}

async function post(files, label) {
  if (files.some(({ type }) => /^(video|audio)\//.test(type))) throw new Error("This is a recording, and not a photo.");
  const body = new FormData();
  for (const file of files) body.append("image", file);
  const seconds = Math.ceil(30 + files.reduce((sum, { size }) => sum + size, 0) / SLOWEST_BYTES_A_SECOND);
  const { results } = await call("POST", "stream", { body, query: { label, by: who(), overrule: true }, seconds }).catch((error) =>
    error instanceof Refusal && error.problem.results ? error.problem : Promise.reject(error));
  return results;
}
