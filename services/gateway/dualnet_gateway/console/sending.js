// Stores files, and gives a result for each whatever goes wrong.

import { call, nullOn, Outage, Refusal, segment, token } from "./api.js";
import { who } from "./changes.js";
import { labelOf } from "./labels.js";
import { save } from "./outbox.js";
import { isTagging, state } from "./state.js";

const SLOWEST_BYTES_A_SECOND = 50_000;
const TRIES = 3;

const read = (path) => save(() => call("GET", path).catch(nullOn(404)), { isUpload: true });
const rejected = (error) => ({ status: "rejected", error });

/** The class that some files are added to, or Unlabelled for null. It follows a rename, and ends with a deletion. */
export class Destination {
  #exists; #signal;
  isDeleted = false;

  constructor(label, signal) {
    [this.label, this.#exists, this.#signal] = [label, state.classes.has(label), signal];
  }

  /** The results are the service's. A photo that was sent to Unlabelled and has a label gets that as `already`. */
  async add(files) {
    if (this.isDeleted) return files.map(() => rejected(`“${this.label}” was deleted meanwhile.`));
    const results = await (this.label === null ? this.#addLoose(files) : isTagging() ? this.#addTag(files) : this.#send(files, this.label));
    if (!this.#exists || !results.some(({ error }) => error)) {
      this.#exists ||= this.label !== null && results.some(({ error }) => !error);
      return results;
    }
    const now = await read(`classes/${segment(this.label)}`);
    if (now?.name === this.label.normalize()) return results;
    if (now) this.label = now.name;
    else this.isDeleted = true;
    const again = await this.add(files.filter((_, at) => results[at].error));
    return results.map((result) => (result.error ? again.shift() : result));
  }

  #send(files, label) {
    return send(files, label, { mustExist: this.#exists, signal: this.#signal });
  }

  async #addLoose(files) {
    const results = await this.#send(files, null);
    for (const result of results.filter(({ status }) => status === "duplicate")) {
      result.already = labelOf((await read(`samples/${segment(result.id)}`)) ?? {});
    }
    return results;
  }

  /** A photo keeps the tags that it has. */
  async #addTag(files) {
    const results = await this.#addLoose(files);
    const stored = results.filter(({ error }) => !error);
    for (const some of Map.groupBy(stored, ({ already }) => JSON.stringify(already ?? null)).values()) {
      const was = some[0].already ?? null;
      const hasIt = was?.includes(this.label.normalize());
      const seen = was ? { if_labels: was } : { if_label: null };
      const json = { ids: some.map(({ id }) => id), labels: [...(was ?? []), this.label], ...seen, by: who(), change: token(), if_class_exists: this.#exists };
      const { refused } = hasIt ? { refused: [] } : await save(() => call("PUT", "labels", { json }), { isUpload: true })
        .catch((error) => ({ refused: some.map(({ id }) => ({ id, error: error.message })) }));
      for (const result of some) {
        const error = refused.find(({ id }) => id === result.id)?.error;
        Object.assign(result, { already: null, status: hasIt ? "duplicate" : "accepted" }, error && rejected(error));
      }
    }
    return results;
  }
}

/** Gives the files exactly this label. */
export async function send(files, label, { mustExist = false, signal } = {}) {
  let [tries, isRepeat] = [0, false];
  async function attempt() {
    if (signal?.aborted) throw new Error(isRepeat ? "Cancelled, though an earlier try may have stored it." : "Cancelled.");
    try {
      return await post(files, label, mustExist);
    } catch (error) {
      isRepeat = true;
      // A file that has been moved, or that is cut off for its size, fails as an outage does.
      if (error instanceof Outage && (await call("GET", "healthz")) && ++tries === TRIES) throw new Error("It could not be read, or is too large to send.");
      throw error;
    }
  }
  try {
    return (await save(attempt, { isUpload: true })).map((result) => ({ ...result, isRepeat }));
  } catch (error) {
    if (files.length === 1 || signal?.aborted) return files.map(() => rejected(error.message));
    return (await Promise.all(files.map((file) => send([file], label, { mustExist, signal })))).flat();
  }
}

async function post(files, label, mustExist) {
  if (files.some(({ type }) => /^(video|audio)\//.test(type))) throw new Error("This is a recording, and not a photo.");
  const body = new FormData();
  for (const file of files) body.append("image", file);
  const seconds = Math.ceil(30 + files.reduce((sum, { size }) => sum + size, 0) / SLOWEST_BYTES_A_SECOND);
  const query = { ...(Array.isArray(label) ? { labels: JSON.stringify(label) } : { label }), by: who(), overrule: true, if_class_exists: mustExist };
  const { results } = await call("POST", "stream", { body, query, seconds }).catch((error) =>
    error instanceof Refusal && error.problem.results ? error.problem : Promise.reject(error));
  return results;
}
