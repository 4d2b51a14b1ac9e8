"""Photos on their way in: on Teach, on Predict, and from the camera."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from dualnet.stores.samples import SampleStore
from tests.browser import drop, drop_from_disk
from tests.http.console.support import answer, file_of, press, says, teach_colours, until
from tests.http.support import Gate
from tests.support import picture


def card(page, label):
    return page.locator(".card", has=page.get_by_role("link", name=label, exact=True))


def fill_folder(folder, colour, count, start=0):
    folder.mkdir(parents=True)
    for seed in range(start, start + count):
        (folder / f"{seed}.png").write_bytes(picture(colour, seed))


def test_photos_move_to_another_class_and_back(page, client):
    teach_colours(client)
    reds = [picture("red", seed) for seed in range(5)]
    page.goto("/#teach")
    drop(card(page, "blue"), reds)
    says(page, "5 files moved from “red” to “blue”")
    drop(card(page, "red"), [*reds, picture("red", 5)])
    says(page, "5 files moved from “blue” to “red”. 1 file already there.")
    assert client.classes() == {"blue": 10, "red": 10}


def test_every_file_is_accounted_for_in_a_list_that_stays(page, client, tmp_path):
    fill_folder(folder := tmp_path / "red", "red", 14)
    bad = {"notes.txt": b"text", "empty.png": b"", "clip.mp4": b"film", "huge.png": bytes(2**24)}
    for name, content in bad.items():
        (folder / name).write_bytes(content)
    page.goto("/#teach")
    page.get_by_label("Name of a new class").fill("red")
    drop_from_disk(page.locator(".adder"), folder)
    says(page, "14 files added to “red”")
    says(page, "4 files not stored")
    press(page, "Dismiss")
    page.goto("/#versions")
    page.goto("/#teach")
    press(page, "Uploads")
    for name in bad:
        says(page, f"red/{name}: ")
    expect(page.locator(".receipt li")).to_have_count(18)
    assert client.classes() == {"red": 14}


def test_a_lost_request_is_sent_again_and_the_next_name_stays(page, client):
    held = []
    page.route("**/stream?*", lambda route: held.append(route), times=2)
    page.goto("/#teach")
    field = page.get_by_label("Name of a new class")
    field.fill("red")
    with page.expect_file_chooser() as chooser:
        field.press("Enter")
    chooser.value.set_files([file_of(picture("red", seed), f"{seed}.png") for seed in range(14)])
    until(page, lambda: held)[0].continue_()
    until(page, lambda: held[1:])
    field.fill("the next class")
    held[1].abort()
    says(page, "14 files added")
    expect(field).to_have_value("the next class")
    assert client.classes() == {"red": 14}


@pytest.mark.parametrize("split", ["", "train"])
def test_a_folder_of_class_folders_gives_a_class_for_each(page, client, tmp_path, split):
    root = tmp_path / "photos"
    fill_folder(root / split / "red", "red", 3)
    fill_folder(root / split / "blue" / "monday", "blue", 2)
    if split:
        fill_folder(root / "test" / "red", "red", 4, start=10)
    page.goto("/#teach")
    drop_from_disk(page.locator(".adder"), root)
    expect(page.get_by_role("dialog")).to_contain_text("blue2 files")
    assert client.classes() == {}
    press(page, "Add")
    says(page, "5 files added.")
    assert client.classes() == {"blue": 2, "red": 3}


def correct(page, label):
    page.goto("/#predict")
    drop(page.locator(".stage"), [picture("green")])
    press(page, "Teach as another class…")
    answer(page, label, "Teach")


def test_a_corrected_answer_is_asked_again_when_it_is_learned(page, client):
    teach_colours(client)
    with Gate(SampleStore, "follow") as feed:
        until(page, lambda: feed.calls)
        for seed in range(1, 9):
            client.learn(picture("green", seed), "green")
        correct(page, "green")
        says(page, "It will answer again when it has learned this")
    expect(page.locator(".answer")).to_have_text("green")
    expect(page.locator(".lesson")).to_have_text("Added to green.")


def test_under_a_pin_a_correction_says_why_the_answer_stays(page, client):
    teach_colours(client)
    client.pin()
    try:
        correct(page, "green")
        says(page, "The answer stays, as predictions are pinned")
    finally:
        client.unpin()


@pytest.mark.parametrize("fault", [lambda route: route.abort(), lambda route: None])
def test_the_camera_clears_a_stale_answer_and_goes_on(page, client, fault):
    teach_colours(client)
    page.goto("/#predict")
    press(page, "Camera")
    expect(page.locator(".answer")).to_be_visible()
    page.route("**/predict?*", fault)
    expect(page.locator(".answer")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator(".answer")).to_be_visible()


def test_a_folder_is_chosen_and_a_class_may_be_called_train(page, client, tmp_path):
    for name, colour in {"bus": "red", "car": "blue", "train": "green"}.items():
        fill_folder(tmp_path / "vehicles" / name, colour, 2)
    (tmp_path / "vehicles" / "bus" / "Thumbs.db").write_text("litter")
    page.goto("/#teach")
    with page.expect_file_chooser() as chooser:
        press(page.locator(".adder"), "Add a folder")
    chooser.value.set_files(tmp_path / "vehicles")
    press(page, "Add")
    says(page, "6 files added.")
    assert client.classes() == {"bus": 2, "car": 2, "train": 2}


@pytest.mark.parametrize("dropped", ["photos/plastic", "photos"])
def test_a_test_folder_within_a_class_is_not_learned(page, client, tmp_path, dropped):
    client.learn(picture("grey"), "plastic")
    fill_folder(tmp_path / "photos" / "plastic" / "train", "red", 3)
    fill_folder(tmp_path / "photos" / "plastic" / "test", "red", 2, start=10)
    fill_folder(tmp_path / "photos" / "glass" / "val", "blue", 2)
    page.goto("/#teach")
    drop_from_disk(card(page, "plastic"), tmp_path / dropped)
    press(page, "Add")
    says(page, "3 files added to “plastic”.")
    assert client.classes() == {"plastic": 4}


@pytest.fixture
def halted_upload(page, client):
    """Six of 18 photos have been added on the page of red. Calling it lets the upload go on."""
    client.learn(picture("red", 99), "red")
    held = []
    page.route("**/stream?*", lambda route: held.append(route), times=2)
    page.goto("/#class/red")
    says(page, "1 photo.")
    drop(page.locator("h1"), [picture("red", seed) for seed in range(18)])
    until(page, lambda: held)[0].continue_()
    return until(page, lambda: held[1:])[0].continue_


def test_an_upload_follows_a_rename_and_the_class_page_keeps_count(page, client, halted_upload):
    says(page, "7 photos.")
    client.rename_class("red", "crimson")
    halted_upload()
    says(page, "19 photos.")
    expect(page.locator(".tile")).to_have_count(19)
    assert client.classes() == {"crimson": 19}


def test_an_upload_ends_with_its_class(page, client, halted_upload):
    client.delete_class("red")
    halted_upload()
    says(page, "12 files not stored")
    assert list(client.samples()) == []


def test_an_upload_is_cancelled(page, client, halted_upload):
    says(page, "Sent 6 of 18 files")
    press(page, "Cancel")
    halted_upload()
    says(page, "12 files added to “red”. 6 files cancelled.")
    assert client.classes() == {"red": 13}


def test_every_drop_says_what_came_of_it(page, client):
    teach_colours(client, 1)
    page.goto("/#teach")
    drop(card(page, "Unlabelled"), [picture("red")])
    says(page, "1 file left with the label “red”")
    drop(page.locator("h1"), [picture("green")])
    answer(page, "green", "Add")
    says(page, "1 file added to “green”")
    page.goto("/#versions")
    drop(page.get_by_role("heading", name="Versions"), [picture("grey")])
    says(page, "Nothing was added")
    assert client.classes() == {"blue": 1, "green": 1, "red": 1}


def test_what_is_tried_on_predict_is_not_watched_for_drift(project):
    client, page = project()
    teach_colours(client)
    client.predict(picture("red", 99))
    inputs = client.quality().inputs
    page.goto("#predict")
    press(page, "Camera")
    expect(page.locator(".answer")).to_be_visible()
    assert client.quality().inputs == inputs > 0


@pytest.mark.parametrize("format", ["TIFF", "HEIF"])
def test_a_photo_that_browsers_cannot_show_is_previewed_after_an_outage(page, client, format):
    teach_colours(client)
    Image.open(io.BytesIO(picture("red", 99))).save(file := io.BytesIO(), format)
    page.goto("/#predict")
    page.route("**/pre*", lambda route: route.abort())
    drop(page.locator(".stage"), [file.getvalue()])
    says(page, "Trying again")
    page.unroute_all()
    expect(page.locator(".bars bdi").first).to_have_text("red")
    expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 32)
