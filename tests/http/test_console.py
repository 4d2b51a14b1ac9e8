"""The console, in a real browser, on a service that has a key."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from dualnet import Client
from tests.browser import chromium, drop
from tests.http.support import service_here
from tests.service.support import empty, needs
from tests.support import eventually, picture, pictures

pytestmark = needs("chromium")

KEY = "open sésame"
MARKUP = "<img src=x onerror=alert(1)> a/b #1 %2F"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with service_here(tmp_path_factory.mktemp("console"), api_key=KEY) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def client(service):
    """Each test starts with no samples."""
    with Client(service.url, KEY) as connected:
        empty(connected)
        yield connected


@pytest.fixture
def stranger(browser, service):
    """A page that has no key. It may raise no error or alert, and call no other host."""
    with browser.new_context(base_url=service.url) as context:
        page, troubles, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.on("dialog", lambda alert: troubles.append(alert.message))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        yield page
    assert troubles == []
    assert [url for url in urls if not url.startswith(service.url)] == []


@pytest.fixture
def page(stranger):
    stranger.add_init_script(f"localStorage.setItem('dualnet key', {KEY!r})")
    return stranger


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def answer(page, text, button):
    page.get_by_role("dialog").locator("input").fill(text)
    press(page.get_by_role("dialog"), button)


def teach_colours(client, count=10):
    client.learn(pictures("red", count) + pictures("blue", count))
    client.wait()


def file_of(image):
    return {"name": "photo.png", "mimeType": "image/png", "buffer": image}


def test_the_key_is_asked_for_and_remembered(stranger, client):
    stranger.goto("/")
    answer(stranger, "wrong", "Open")
    expect(stranger.get_by_text("That is not this service's API key")).to_be_visible()
    answer(stranger, KEY, "Open")
    expect(stranger.locator("h1")).to_have_text("Teach")
    stranger.reload()
    press(stranger, "Forget key")
    expect(stranger.get_by_role("dialog")).to_contain_text("needs its API key")


def test_a_newcomer_is_led_to_a_first_prediction(page, client):
    page.goto("/")
    step, card = page.locator(".welcome .next"), page.locator(".card.new")
    expect(step).to_contain_text("Name a class")
    card.get_by_role("combobox").fill("red")
    drop(card, [*(each.image for each in pictures("red", 8)), b"no image"])
    expect(page.locator(".toast.bad")).to_contain_text("8.png: This is not an image")
    expect(step).to_contain_text("Add a second class")

    card.get_by_role("combobox").fill("blue")
    with page.expect_file_chooser() as chooser:
        press(card, "Add photos")
    chooser.value.set_files([file_of(each.image) for each in pictures("blue", 5)])
    step.get_by_role("link", name="Try a new photo").click()
    assert client.classes() == {"blue": 5, "red": 8}

    client.wait()
    drop(page.locator(".stage"), [picture("blue", 99)])
    expect(page.locator(".bars bdi")).to_have_text(["blue", "red"])
    expect(page.locator(".similar bdi")).to_have_text(["blue"] * 5)
    press(page, "Teach as another class…")
    answer(page, "navy", "Teach")
    expect(page.locator(".similar bdi").first).to_have_text("navy")


def test_the_webcam_teaches_and_asks(page, client):
    page.goto("/#teach")
    page.get_by_label("Name of a new class").fill("clock")
    press(page.locator(".card.new"), "Camera")
    press(page, "Take photo")
    expect(page.get_by_text("1 photo added")).to_be_visible()
    press(page, "Done")
    assert client.classes() == {"clock": 1}
    page.get_by_role("link", name="Predict", exact=True).click()
    expect(page.locator("h1")).to_have_text("Predict")
    press(page, "Camera")
    expect(page.locator(".answer")).to_have_text("clock")


def test_the_queue_is_labelled_from_the_keyboard(page, client):
    teach_colours(client)
    colours = ["yellow", "green", "grey"]
    ids = [each.id for each in client.learn([picture(colour) for colour in colours]).results]
    eventually(lambda: len(client.review().samples) == len(ids))
    page.goto("/#review")

    def shown():
        return page.locator(".stage").get_attribute("data-id")

    first, second_choice = shown(), page.locator(".choice bdi").nth(1).inner_text()
    page.keyboard.type("1u2")
    skipped = shown()
    page.keyboard.type("s")
    last = shown()
    page.keyboard.type("/1 sun\n")
    expect(page.get_by_text("No photo is waiting")).to_be_visible()
    labels = {id: client.sample(id).label for id in ids}
    assert labels == {first: second_choice, skipped: None, last: "1 sun"}


def test_photos_show_their_names_as_text(page, client):
    client.learn(picture("grey"), name=f"belt/{MARKUP}.png", metadata={"lot": 7})
    page.goto("/#unlabelled")
    expect(page.locator(".tile img")).to_have_attribute("title", f"belt/{MARKUP}.png\nlot: 7")
    page.goto("/#review")
    expect(page.locator("p.file")).to_have_text(f"belt/{MARKUP}.png")


def test_a_wrong_label_is_found_and_changed(page, client):
    teach_colours(client, 20)
    id = client.learn(picture("red", 99), "blue").results[0].id
    page.goto("/#review/suspects")
    expect(page.locator("main h2")).to_have_text("Labelled blue, but it looks like red.")
    page.keyboard.press("2")
    expect(page.get_by_text("No label looks wrong")).to_be_visible()
    assert client.sample(id).label == "red"


def test_a_class_is_browsed_and_fixed(page, client):
    teach_colours(client, 4)
    page.goto("/#teach")
    page.get_by_role("link", name="red", exact=True).click()
    tiles = page.locator(".tile")
    tiles.first.click()
    press(page, "Move to…")
    answer(page, "pink", "Label")
    expect(tiles).to_have_count(3)
    tiles.first.click()
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(tiles).to_have_count(2)
    assert client.classes() == {"blue": 4, "pink": 1, "red": 2}

    press(page, "Rename or merge")
    answer(page, "pink", "Rename")
    press(page, "Merge")
    expect(tiles).to_have_count(3)
    press(page, "Delete class")
    page.get_by_label("Keep its 3 photos").check()
    press(page.get_by_role("dialog"), "Delete")
    expect(page.locator(".card.loose")).to_contain_text("3 photos")
    assert client.classes() == {"blue": 4}


def test_the_overview_shows_quality_and_both_learners(page, client):
    teach_colours(client, 2)
    teach_colours(client, 30)
    page.goto("/")
    expect(page.locator(".bars a")).to_have_count(2)
    expect(page.get_by_role("table")).to_contain_text("blue")
    for chart in ("Accuracy over time", "Slow learner: Loss", "Fast learner: Steps a second"):
        expect(page.get_by_role("img", name=chart)).to_be_visible()
    press(page, "Pause")
    expect(page.locator(".learner.slow")).to_contain_text("paused")
    assert client.status().slow.paused
    press(page, "Resume")
    expect(page.locator(".learner.slow")).to_contain_text("learns from all images")


def test_a_version_is_pinned_and_labels_are_taken_back(page, client):
    teach_colours(client)
    page.goto("/#versions")
    page.get_by_role("button", name="Pin", exact=True).first.click()
    expect(page.locator("#state")).to_contain_text("Pinned at v")
    page.get_by_label("Given since").fill(f"{datetime.now() - timedelta(hours=1):%Y-%m-%dT%H:%M}")
    press(page, "Count them…")
    expect(page.get_by_role("dialog")).to_contain_text("Take back 20 labels?")
    press(page, "Take back")
    expect(page.get_by_text("Took back 20 labels")).to_be_visible()
    assert client.predict(picture("red", 99)).label == "red"
    page.get_by_role("button", name="Roll back").last.click()
    press(page.get_by_role("dialog"), "Roll back")
    expect(page.get_by_text("Rolled back to v1-")).to_be_visible()
    press(page, "Release")
    expect(page.locator("#state")).not_to_contain_text("Pinned")
    client.wait()
    assert client.predict(picture("red", 99)).label is None


def test_any_label_is_text_and_fits_a_phone(page, client):
    labels = {"red": MARKUP, "blue": "W" * 200, "green": "__proto__"}
    for start in (0, 10):
        for colour, label in labels.items():
            client.learn([each.image for each in pictures(colour, 5, start)], label)
        client.wait()
    client.learn([picture("grey")])
    page.set_viewport_size({"width": 360, "height": 740})

    def assert_shown(label):
        expect(page.locator("main").get_by_text(label, exact=True).first).to_be_visible()
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    for name in ("overview", "review", "teach"):
        page.goto(f"/#{name}")
        expect(page.locator("h1")).to_have_text(name.title())
        assert_shown(MARKUP)
    for label in labels.values():
        page.goto("/#teach")
        page.get_by_role("link", name=label, exact=True).click()
        expect(page.locator(".tile")).to_have_count(10)
        assert_shown(label)
    page.goto("/#predict")
    drop(page.locator(".stage"), [picture("blue", 99)])
    assert_shown(labels["blue"])


def test_the_switcher_makes_a_project_and_keeps_the_tab(page, client, service):
    teach_colours(client)
    page.goto("/#teach")
    page.get_by_label("Project").select_option(label="New project…")
    answer(page, "line-2", "Create")
    page.wait_for_url("/projects/line-2/")
    expect(page.get_by_label("Project")).to_have_value("line-2")
    expect(page.locator(".welcome")).to_be_visible()
    expect(page.get_by_role("link", name="red", exact=True)).to_have_count(0)
    page.get_by_label("Project").select_option("default")
    page.wait_for_url("/#teach")
    expect(page.get_by_role("link", name="red", exact=True)).to_be_visible()
    client.projects.delete("line-2")


def test_a_projects_key_opens_its_console_and_shows_no_other(stranger, client):
    client.projects.create("locked", api_key="its own")
    stranger.goto("/projects/locked/")
    answer(stranger, "its own", "Open")
    expect(stranger.locator(".welcome")).to_be_visible()
    expect(stranger.get_by_label("Project").locator("option")).to_have_text(["locked"])
    stranger.goto("/")
    expect(stranger.get_by_role("dialog")).to_contain_text("DUALNET_API_KEY")
    client.projects.delete("locked")
