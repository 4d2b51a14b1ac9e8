"""What people do in the console."""

from playwright.sync_api import expect

from tests.support import eventually, picture, pictures

KEY = "open sésame"
MARKUP = "<img src=x onerror=alert(1)> a/b #1 %2F"


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def answer(page, text, button):
    page.get_by_role("dialog").locator("input").first.fill(text)
    press(page.get_by_role("dialog"), button)


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def teach_colours(client, count=10):
    client.learn(pictures("red", count) + pictures("blue", count))
    client.wait()


def add_unlabelled(client, **counts):
    """Their colours by id, once the model has looked at all of them."""
    colours = {}
    for colour, count in counts.items():
        receipt = client.learn([picture(colour, 1000 + seed) for seed in range(count)])
        colours |= {each.id: colour for each in receipt.results}
    eventually(lambda: not client.review().waiting)
    return colours


def labels(client, ids):
    return [client.sample(id).label for id in ids]


def until(page, condition):
    """The page's routes are served only while it is asked for something."""
    return eventually(lambda: page.evaluate("true") and condition())


def file_of(image, name="photo.png"):
    return {"name": name, "mimeType": "image/png", "buffer": image}


def shown(page, after=None):
    """The id of the photo that Review shows, once it takes answers."""
    stage = page.locator(f".review:not(:has([aria-disabled])) .stage:not([data-id='{after}'])")
    return stage.get_attribute("data-id")


def chosen(page):
    """The ids of the ticked photos of a group, once it takes an answer."""
    expect(page.locator(".field .primary")).to_be_enabled()
    return [it.get_attribute("data-id") for it in page.locator(".tile[aria-pressed=true]").all()]


def is_uncovered(target):
    """Whether all of it is on screen, with nothing over it."""
    return target.evaluate("""element => {
        const { left, top, right, bottom } = element.getBoundingClientRect();
        return [top + 2, bottom - 2].every((y) =>
            element.contains(document.elementFromPoint((left + right) / 2, y)));
    }""")
