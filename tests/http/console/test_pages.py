"""Each page's main use, and what all pages share."""

import pytest
from playwright.sync_api import expect

from dualnet import Client
from dualnet.client.datasets import send
from dualnet_cli.commands import demo
from tests.browser import drop
from tests.http.console.support import (
    KEY,
    MARKUP,
    add_unlabelled,
    answer,
    file_of,
    is_uncovered,
    press,
    says,
    shown,
    teach_colours,
)
from tests.http.support import service_here
from tests.service.support import PROMOTES
from tests.support import picture, pictures


def unlock(page, key):
    page.get_by_label("API key").fill(key)
    press(page, "Open")


def test_the_key_is_asked_for_and_remembered(stranger, client):
    stranger.goto("/")
    unlock(stranger, "wrong")
    says(stranger, "That is not this service's API key")
    unlock(stranger, KEY)
    expect(stranger.locator("h1")).to_have_text("Teach")
    stranger.reload()
    press(stranger, "Forget key")
    expect(stranger.locator("h1")).to_contain_text("needs its API key")


def test_a_newcomer_is_led_to_a_first_prediction(page, client):
    page.goto("/")
    step, card = page.locator(".welcome .next"), page.locator(".adder")
    expect(step).to_contain_text("Name a class")
    card.get_by_role("combobox").fill("red")
    drop(card, [*(each.image for each in pictures("red", 8)), b"no image"])
    press(page, "Details")
    expect(page.locator(".receipt")).to_contain_text("8.png: This is not an image")
    press(page, "Close")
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
    press(page.locator(".adder"), "Camera")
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
    page.goto("/#review/unlabelled")
    expect(page.locator("p.file")).to_have_text(f"belt/{MARKUP}.png")


def test_the_overview_shows_quality_and_both_learners(page, client):
    teach_colours(client, 2)
    teach_colours(client, 60)
    page.goto("/")
    expect(page.locator(".bars a")).to_have_count(2)
    expect(page.get_by_role("table")).to_contain_text("blue")
    estimate = client.quality().estimate
    says(page, f"likely between {estimate.low:.0%} and {estimate.high:.0%}")
    says(page, f"It rests on {estimate.basis}")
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
    says(page, "Version 1, pinned")
    press(page, "Count them…")
    expect(page.get_by_role("dialog")).to_contain_text("Take back 20 labels?")
    press(page, "Take back")
    expect(page.get_by_text("Took back 20 labels")).to_be_visible()
    assert client.predict(picture("red", 99)).label == "red"
    page.get_by_role("button", name="Roll back").last.click()
    press(page.get_by_role("dialog"), "Roll back")
    expect(page.get_by_text("Rolled back to version 1")).to_be_visible()
    press(page, "Release")
    expect(page.locator(".model")).not_to_contain_text("pinned")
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
        assert page.locator("main").evaluate("it => it.scrollWidth") == 360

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


def test_the_menu_lists_new_projects_and_makes_one_whose_name_is_free(page, client):
    teach_colours(client)
    page.goto("/#teach")
    expect(page).to_have_title("Teach · default · dualnet")
    client.projects.create("line-1")
    press(page, "Project default")
    expect(page.get_by_role("link", name="line-1")).to_be_visible()
    press(page, "New project…")
    page.get_by_label("any number of tags").check()
    answer(page, "line-1", "Create")
    says(page, "There is a project line-1 already")
    answer(page, "line-2", "Create")
    expect(page).to_have_title("Teach · line-2 · dualnet")
    expect(page.get_by_label("Name of a new tag")).to_be_visible()
    expect(page.get_by_role("link", name="red", exact=True)).to_have_count(0)
    client.projects.delete("line-2")
    says(page, "There is no project line-2")
    press(page, "Project line-2")
    page.get_by_role("dialog").get_by_role("link", name="default").click()
    page.wait_for_url("/#teach")
    expect(page.get_by_role("link", name="red", exact=True)).to_be_visible()
    client.projects.delete("line-1")


def test_a_projects_keys_beside_the_services(stranger, visit, client):
    client.projects.create("locked", api_key="its own key", predict_key="only predicts")
    stranger.goto("/")
    press(stranger, "Project default")
    answer(stranger, "locked", "Open")
    expect(stranger.locator("h1")).to_have_text("locked needs its API key")
    unlock(stranger, "only predicts")
    says(stranger, "This key can only predict")
    unlock(stranger, "its own key")
    expect(stranger.locator(".welcome")).to_be_visible()

    stranger.get_by_role("link", name="Inspect").click()
    press(stranger, "Turn inspection on")
    says(stranger, "This key is one project's")
    expect(stranger.locator("h1")).to_have_text("Inspect")
    press(stranger, "Project locked")
    says(stranger, "Only the service's key can list the projects")
    stranger.goto("/")
    says(stranger, "DUALNET_API_KEY")

    owner = visit()
    owner.goto("/projects/locked/#inspect")
    press(owner, "Turn inspection on")
    says(owner, "Inspection is on")
    client.projects.delete("locked")


def test_a_refusal_names_no_field_of_a_request(page, client):
    client.learn(picture("red"), "red")
    page.goto("/#class/red")
    press(page, "Rename or merge")
    answer(page, "bell\x07", "Rename")
    expect(page.locator(".message p")).to_have_text("That must not hold control characters.")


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
        expect(rows.first).to_contain_text("that it was not trained on", timeout=300_000)
        expect(rows.first).to_contain_text("Current")

        press(rows.last, "Pin")
        says(page, "Version 1, pinned")
        assert client.predict(picture("red")).model_version == first
        press(page, "Release")
        expect(page.locator(".model")).not_to_contain_text("pinned")
        assert client.predict(picture("red")).model_version != first

        press(rows.last, "Roll back")
        press(page.get_by_role("dialog"), "Roll back")
        says(page, "Rolled back to version 1")
        assert client.predict(picture("red")).model_version == first
        expect(rows.filter(has_text="rolled back")).to_contain_text("that it was not trained on")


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


def test_a_phone_has_the_photo_and_its_answers_on_one_screen_and_a_steady_header(phone, client):
    names = {"red": "plastic bottle, clear, with cap", "blue": "plastic bottle, clear, without cap"}
    for colour, name in names.items():
        client.learn([each.image for each in pictures(colour, 5)], name)
    add_unlabelled(client, green=2)
    phone.goto("/#review/unlabelled")
    shown(phone)
    place = phone.locator("main").bounding_box()
    for part in (".stage", ".choice", ".field", ".foot", "nav > a[aria-current]"):
        assert all(map(is_uncovered, phone.locator(part).all()))
    assert phone.locator(".choice bdi").evaluate_all(
        "all => all.every(it => it.scrollWidth <= it.clientWidth)"
    )
    press(phone, "More")
    phone.get_by_role("link", name="Versions").click()
    press(phone.locator(".versions > li").first, "Pin")  # Training may have added versions.
    try:
        says(phone, "Predictions are fixed")
        assert phone.locator("main").bounding_box() == place
    finally:
        client.unpin()
    phone.route("**/status?*", lambda route: route.abort())
    phone.get_by_role("button", name="Reset the model").scroll_into_view_if_needed()
    expect(phone.get_by_text("The service is not answering")).to_be_in_viewport(ratio=1)
    assert phone.locator("main").bounding_box() == place


def test_teach_shows_the_photos_first_after_uploads(phone, client):
    phone.goto("/")
    for colour in ("red", "blue", "green"):
        phone.get_by_label("Name of a new class").fill(colour)
        drop(phone.locator(".adder"), [picture(colour)])
        says(phone, f"1 file added to “{colour}”")
    expect(phone.locator(".previews img").first).to_be_in_viewport(ratio=1)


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
    assert is_uncovered(page.get_by_role("button", name="Take photo"))
