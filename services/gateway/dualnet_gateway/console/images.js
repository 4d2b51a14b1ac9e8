// Shows stored photos. An image element cannot send the key, so each is fetched.

import { call, mayPass, segment } from "./api.js";
import { h } from "./dom.js";

/** A browser has six connections to a host. Photos leave some free, so that labels and claims never wait behind them. */
const AT_ONCE = 3;
const waiting = [];
let loading = 0;

export const fetchImage = (id, query) => call("GET", `samples/${segment(id)}/image`, { query, as: "blob" });

/** It loads when it comes into view, or on `load()`, and fires `gone` if its sample was deleted. */
export function sampleImage(id, alt = "", fileName = null) {
  const image = h("img.sample", { alt, title: fileName, draggable: "false", "data-id": id });
  const watcher = new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && image.load(), { scrollMargin: "300px" });
  image.load = () => {
    watcher.disconnect();
    image.classList.remove("failed");
    waiting.push(image);
    loadWaiting();
    return image;
  };
  watcher.observe(image);
  return image;
}

async function loadWaiting() {
  if (loading === AT_ONCE) return;
  loading += 1;
  for (let image; (image = waiting.shift()); ) {
    try {
      showBlob(image, await fetchImage(image.dataset.id));
    } catch (error) {
      image.classList.add("failed");
      if (error.status === 404) image.dispatchEvent(new Event("gone", { bubbles: true }));
    }
  }
  loading -= 1;
}

export const isLoaded = (image) => image.naturalWidth > 0;

/** The next page's photos do not wait for those of the last. One that is shown again is retried. */
export function dropWaitingImages() {
  for (const image of waiting.splice(0)) image.classList.add("failed");
}

export function retryImages() {
  for (const image of document.querySelectorAll("img.failed:not(:disabled img)")) image.load();
}

export function showBlob(image, blob) {
  const url = URL.createObjectURL(blob);
  image.onload = image.onerror = () => URL.revokeObjectURL(url);
  image.src = url;
  return image;
}

/** For a file that is not stored. The service converts one that browsers cannot show, such as HEIC or TIFF. */
export function fileImage(file) {
  const image = showBlob(h("img", { alt: file.name }), file);
  image.load = () => {
    image.classList.remove("failed");
    call("POST", "preview", { body: file, as: "blob" }).then((blob) => showBlob(image, blob), (error) => image.classList.toggle("failed", mayPass(error)));
  };
  image.addEventListener("error", image.load, { once: true });
  return image;
}
