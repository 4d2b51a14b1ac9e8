// Calls the service, and asks for its key when it wants one.

import { dialog, h } from "./dom.js";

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

/** URLs drop a segment of one or two dots, and the service drops outer spaces. */
export const segment = (text) => encodeURIComponent(/^\.\.?$/.test(text) ? `${text} ` : text);

export const hasKey = () => storedKey() !== null;

export function forgetKey() {
  for (const name of Object.keys(localStorage)) if (name.startsWith(SERVICE_KEY)) localStorage.removeItem(name);
  location.reload();
}

export async function call(method, path, { query = {}, json, body, mayAsk } = {}) {
  const response = await send(method, `${path}?${new URLSearchParams(query)}`, json ? JSON.stringify(json) : body, mayAsk);
  return response.json();
}

export const setLabel = (id, label) => call("PUT", `samples/${segment(id)}/label`, { json: { label } });
export const deleteSample = (id) => call("DELETE", `samples/${segment(id)}`);

/** An image element cannot send the key, so a sample's is fetched when it comes into view. */
export function sampleImage(id, alt = "", fileName = null) {
  const image = h("img.sample", { alt, title: fileName ?? id, draggable: "false" });
  const watcher = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    // A pinned version may name a sample that has been deleted.
    const response = await send("GET", `samples/${segment(id)}/image`).catch(() => null);
    if (response) showBlob(image, await response.blob());
  }, { rootMargin: "300px" });
  watcher.observe(image);
  return image;
}

export function showBlob(image, blob) {
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image;
}

async function send(method, url, body, mayAsk = true) {
  for (;;) {
    const key = storedKey();
    // A header holds bytes, and a key may be any text.
    const headers = key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
    const response = await fetch(url, { method, headers, body }).catch(() => {
      throw new Error("The service is not answering.");
    });
    if (response.ok) return response;
    const refusal = new Refusal(response, await response.json().catch(() => ({})));
    if (response.status === 429) {
      await new Promise((resume) => setTimeout(resume, 1000 * response.headers.get("Retry-After")));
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
