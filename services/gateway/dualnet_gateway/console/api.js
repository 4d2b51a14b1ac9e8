// Calls the service, and asks for its key when it wants one.

import { dialog, h, sleep } from "./dom.js";

/** The whole service's path, and the project that the address names. */
export const [, ROOT, PROJECT = "default"] = location.pathname.match(/^(.*?\/)(?:projects\/([^/]+)\/)?$/);
// A project that was given no key of its own is tried with the service's.
const SERVICE_KEY = "dualnet key";
const KEY = PROJECT === "default" ? SERVICE_KEY : `${SERVICE_KEY} ${PROJECT}`;
const storedKey = () => localStorage.getItem(KEY) ?? localStorage.getItem(SERVICE_KEY);
let asking;

export class Refusal extends Error {
  constructor(response, problem) {
    super(problem.detail ?? `The service answered ${response.status}.`);
    Object.assign(this, { status: response.status, problem });
  }
}

export class Outage extends Error {
  message = "The service is not answering.";
}

/** Whether the same request may succeed later. */
export const mayPass = (error) => error instanceof Outage || [408, 502, 503, 504].includes(error.status);

/** A name that nobody else has. `crypto.randomUUID` needs HTTPS. */
export const token = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

/** URLs drop a segment of one or two dots, and the service drops outer spaces. */
export const segment = (text) => encodeURIComponent(/^\.\.?$/.test(text) ? `${text} ` : text);

export const hasKey = () => storedKey() !== null;

export function forgetKey() {
  for (const name of Object.keys(localStorage)) if (name.startsWith(SERVICE_KEY)) localStorage.removeItem(name);
  location.reload();
}

/** It gives up after `seconds`. Some writes wait for a learner's step, so theirs are more. */
export async function call(method, path, { query = {}, json, body, seconds = method === "GET" ? 20 : 120, mayAsk = true, as = "json" } = {}) {
  const url = `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
  const cutOff = () => Promise.reject(new Outage());
  for (;;) {
    const key = storedKey();
    // A header holds bytes, and a key may be any text.
    const headers = key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
    const signal = AbortSignal.timeout(1000 * seconds);
    const response = await fetch(url, { method, headers, body: json ? JSON.stringify(json) : body, signal }).catch(cutOff);
    if (response.ok) return response[as]().catch(cutOff);
    const refusal = new Refusal(response, await response.json().catch(() => ({})));
    if (response.status === 429) {
      await sleep(response.headers.get("Retry-After") ?? 1);
    } else if (mayAsk && (response.status === 401 || (response.status === 403 && key))) {
      if (key === storedKey()) await (asking ??= askForKey(key).finally(() => (asking = null)));
    } else {
      throw refusal;
    }
  }
}

async function askForKey(refused) {
  const input = h("input", { type: "password", required: true, "aria-label": "API key" });
  const isService = KEY === SERVICE_KEY;
  const advice = refused && localStorage.getItem(KEY)
    ? h("p.bad", `That is not this ${isService ? "service" : "project"}'s API key.`)
    : h("p.quiet", `It is ${isService ? "the value of DUALNET_API_KEY" : "the project's own key, or the service's"}. This browser will remember it.`);
  if (await dialog(`${isService ? "This service" : PROJECT} needs its API key`, [advice, input], { confirm: "Open", cancel: false })) {
    localStorage.setItem(KEY, input.value.trim());
  }
}
