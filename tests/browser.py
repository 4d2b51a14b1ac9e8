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


def drop_from_disk(target, path):
    """As from a file manager, so that a folder is a real one."""
    target.hover()
    box, session = target.bounding_box(), target.page.context.new_cdp_session(target.page)
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "data": data, **place})
