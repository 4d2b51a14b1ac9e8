"""The system's Chromium, headless, and unable to reach anything but loopback."""

import base64
import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
DROP = """(element, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) {
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), (it) => it.charCodeAt())], name));
    }
    element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""  # noqa: E501

expect.set_options(timeout=60_000)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


def drop(target, images):
    files = {f"{at}.png": base64.b64encode(image).decode() for at, image in enumerate(images)}
    target.evaluate(DROP, files)
