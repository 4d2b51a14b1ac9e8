"""Each page's main use, and what all pages share."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from dualnet import Client
from dualnet.client.datasets import send
from dualnet_cli.commands import demo
from tests.browser import drop
from tests.http.console.support import KEY, MARKUP, answer, file_of, press, says, teach_colours
from tests.http.support import service_here
from tests.service.support import PROMOTES
from tests.support import picture, pictures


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
    expect(page.locator(".receipt")).to_contain_text("8.png: This is not an image")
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


def test_photos_show_their_names_as_text(page, client):
    client.learn(picture("grey"), name=f"belt/{MARKUP}.png", metadata={"lot": 7})
    page.goto("/#unlabelled")
    expect(page.locator(".tile img")).to_have_attribute("title", f"belt/{MARKUP}.png\nlot: 7")
    page.goto("/#review")
    expect(page.locator("p.file")).to_have_text(f"belt/{MARKUP}.png")


def test_the_overview_shows_quality_and_both_learners(page, client):
    teach_colours(client, 2)
    teach_colours(client, 60)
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
    client.projects.create("locked", api_key="its own key")
    stranger.goto("/projects/locked/")
    answer(stranger, "its own key", "Open")
    expect(stranger.locator(".welcome")).to_be_visible()
    expect(stranger.get_by_label("Project").locator("option")).to_have_text(["locked"])
    stranger.goto("/")
    expect(stranger.get_by_role("dialog")).to_contain_text("DUALNET_API_KEY")
    client.projects.delete("locked")


def test_a_promotion_shows_and_the_older_version_is_pinned_and_rolled_back_to(browser, tmp_path):
    with (
        service_here(tmp_path, **PROMOTES) as service,
        Client(service.url) as client,
        browser.new_context(base_url=service.url) as context,
    ):
        page, first = context.new_page(), client.status().model_version
        page.goto("/#versions")
        send(client, demo.digits().at_most(60))
        rows = page.locator(".versions li")
        expect(rows.first).to_contain_text("held-out labels", timeout=300_000)
        expect(rows.first).to_contain_text("Current")

        press(rows.last, "Pin")
        expect(page.locator("#state")).to_contain_text(f"Pinned at {first}")
        assert client.predict(picture("red")).model_version == first
        press(page, "Release")
        expect(page.locator("#state")).not_to_contain_text("Pinned")
        assert client.predict(picture("red")).model_version != first

        press(rows.last, "Roll back")
        press(page.get_by_role("dialog"), "Roll back")
        says(page, f"Rolled back to {first}")
        expect(rows.filter(has_text="rolled back")).to_contain_text("held-out labels")


def test_the_overview_leaves_nothing_out(page, client):
    teach_colours(client, 3)
    for number in range(24):
        client.learn(picture("red", 100 + number), f"red {number}")
        client.wait()
    client.delete_class("red")
    client.wait()
    quality = client.quality()
    assert any("red" in row for row in quality.confusion.values())
    page.goto("/#overview")
    expect(page.locator(".bars a")).to_have_count(len(quality.per_class))
    assert len(quality.per_class) >= 24
    rows = [row.locator("th, td").all_inner_texts() for row in page.get_by_role("row").all()[1:]]
    sums = {label: sum(int(cell or 0) for cell in cells) for label, *cells in rows}
    assert sums == {label: each.count for label, each in quality.per_class.items()}


def test_back_closes_a_dialog_and_any_address_opens(page, client):
    client.learn(picture("red"), "100%")
    page.goto("/#teach")
    page.goto("/#class/100%")
    expect(page.locator(".tile")).to_have_count(1)
    press(page, "Delete class")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.goto("/#class/%E0%A4")
    says(page, "There is no such class")
    assert client.classes() == {"100%": 1}


def test_a_phone_shows_the_whole_header(page, client):
    teach_colours(client)
    client.pin()
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/#teach")
    try:
        chip = page.locator("#state .chip.warn")
        expect(chip).to_be_in_viewport(ratio=1)
        assert chip.evaluate("it => it.scrollWidth <= it.clientWidth")
        expect(page.get_by_role("button", name="Forget key")).to_be_in_viewport(ratio=1)
    finally:
        client.unpin()


@pytest.mark.parametrize(("width", "height"), [(740, 360), (844, 390)])
def test_a_phone_on_its_side_shows_the_cameras_buttons(page, client, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.goto("/#teach")
    press(page.locator(".card.loose"), "Camera")
    for name in ("Take photo", "Done"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    page.goto("/#predict")
    press(page, "Camera")
    expect(page.get_by_role("button", name="Take photo")).to_be_visible()
    page.evaluate("scrollTo(0, 0)")
    assert page.get_by_role("button", name="Take photo").evaluate("""button => {
        const { x, y, width, height } = button.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height - 2) === button;
    }""")
