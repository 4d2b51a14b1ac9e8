// Calls the service, with the key that this browser keeps.

import { sleep } from "./dom.js";

/** The whole service's path, and the project that the address names. */
export const [, ROOT, PROJECT = "default"] = location.pathname.match(/^(.*?\/)(?:projects\/([^/]+)\/)?$/);
// A project that was given no key of its own is tried with the service's.
const SERVICE_KEY = "dualnet key";
const KEY = PROJECT === "default" ? SERVICE_KEY : `${SERVICE_KEY} ${PROJECT}`;
const storedKey = () => localStorage.getItem(KEY) ?? localStorage.getItem(SERVICE_KEY);
let clockAhead = 0;

export class Refusal extends Error {
  constructor(response, problem) {
    super(inPlainWords(problem.detail ?? `The service answered ${response.status}.`));
    Object.assign(this, { status: response.status, problem });
  }
}

export class Outage extends Error {
  message = "The service is not answering.";
}

/** The service names the field of a request that it refuses, which means nothing to a person. */
function inPlainWords(detail) {
  const [, field, text] = detail.match(/^(?:([a-z_]+(?:\.\w+)*): )?(.*?)\.?$/s);
  const sentence = field && text.startsWith("Must ") ? `That m${text.slice(1)}` : text;
  return `${field ? sentence[0].toUpperCase() + sentence.slice(1) : sentence}${sentence.endsWith("?") ? "" : "."}`;
}

/** Whether the same request may succeed later. After a 401, that is when the new key has been given. */
export const mayPass = (error) => error instanceof Outage || [401, 408, 502, 503, 504].includes(error.status);

/** For `catch`: a refusal with this status gives null. */
export const nullOn = (status) => (error) => (error.status === status ? null : Promise.reject(error));

/** A name that nobody else has. `crypto.randomUUID` needs HTTPS. */
export const token = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

/** URLs drop a segment of one or two dots, and the service drops outer spaces. */
export const segment = (text) => encodeURIComponent(/^\.\.?$/.test(text) ? `${text} ` : text);

/** In milliseconds, by the service's clock, which dates the labels. */
export const serviceTime = () => Date.now() + clockAhead;

/** A command of the command line, as it must be typed to reach this project. */
export const command = (words) => `dualnet ${words} --url ${location.origin}${ROOT.slice(0, -1)} --project ${PROJECT}`;

export const hasKey = () => storedKey() !== null;
export const hasOwnKey = () => localStorage.getItem(KEY) !== null;
export const keepKey = (key) => localStorage.setItem(KEY, key);

export function forgetKey() {
  for (const name of Object.keys(localStorage)) if (name.startsWith(SERVICE_KEY)) localStorage.removeItem(name);
  location.reload();
}

/** It gives up after `seconds`. Some writes wait for a learner's step, so theirs are more. `as` is json, blob or status. */
export async function call(method, path, { query = {}, json, body, seconds = method === "GET" ? 20 : 120, as = "json", keepalive } = {}) {
  const url = `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
  const cutOff = () => Promise.reject(new Outage());
  for (;;) {
    const key = storedKey();
    // A header holds bytes, and a key may be any text.
    const headers = key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
    const signal = AbortSignal.timeout(1000 * seconds);
    const response = await fetch(url, { method, headers, body: json ? JSON.stringify(json) : body, signal, keepalive }).catch(cutOff);
    clockAhead = Date.parse(response.headers.get("Date")) - Date.now() || 0;
    if (response.ok) return as === "status" ? response.status : response[as]().catch(cutOff);
    if (response.status !== 429) throw new Refusal(response, await response.json().catch(() => ({})));
    await sleep(response.headers.get("Retry-After") ?? 1);
  }
}
