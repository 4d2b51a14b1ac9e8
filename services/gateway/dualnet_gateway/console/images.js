// Shows stored photos. An image element cannot send the key, so each is fetched.

import { call, segment } from "./api.js";
import { h } from "./dom.js";

/** It loads when it comes into view, or on `load()`, and fires `gone` if its sample was deleted. */
export function sampleImage(id, alt = "", fileName = null) {
  const image = h("img.sample", { alt, title: fileName ?? id, draggable: "false" });
  const watcher = new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && image.load(), { rootMargin: "300px" });
  image.load = () => {
    watcher.disconnect();
    image.classList.remove("failed");
    call("GET", `samples/${segment(id)}/image`, { as: "blob" }).then(
      (blob) => showBlob(image, blob),
      (error) => (error.status === 404 ? image.dispatchEvent(new Event("gone", { bubbles: true })) : image.classList.add("failed")),
    );
    return image;
  };
  watcher.observe(image);
  return image;
}

export const isLoaded = (image) => image.naturalWidth > 0;

export function retryImages() {
  for (const image of document.querySelectorAll("img.failed")) image.load();
}

export function showBlob(image, blob) {
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image;
}
