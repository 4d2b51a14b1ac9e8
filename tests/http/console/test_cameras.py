"""The pages of cameras and of their history."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from dualnet.schemas import RegionState
from tests.films import scene
from tests.http.console.support import MARKUP, answer, press, says, until
from tests.support import picture

NAME = "<b>yard #1"


def test_a_person_sees_the_frame_and_state_and_draws_regions(page, client):
    state = RegionState(name="", box=(0, 0, 1, 1), label=MARKUP, kind="class", confidence=0.9)
    client.cameras.report(NAME, [state], scene("red"))
    page.goto("/#cameras")
    says(page, MARKUP)
    frame = page.get_by_alt_text(f"The last frame of {NAME}")
    expect(frame).to_have_js_property("naturalWidth", 64)

    def drag(*shares):
        box = frame.bounding_box()
        for (x, y), act in zip(
            (shares[:2], shares[2:]), (page.mouse.down, page.mouse.up), strict=True
        ):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            act()

    def drawn():
        return client.cameras.report(NAME, [state]).drawn

    drag(0.6, 0.9, 0.1, 0.2)
    press(page, "Save")
    assert until(page, drawn) == {"": pytest.approx((0.1, 0.2, 0.6, 0.9), abs=0.01)}
    drag(0.7, 0.5, 1.2, 0.8)
    page.get_by_label("Region", exact=True).select_option("Add a region")
    answer(page, "lamp", "Save")
    assert until(page, lambda: drawn().get("lamp")) == pytest.approx((0.7, 0.5, 1, 0.8), abs=0.01)
    press(page.get_by_role("listitem").filter(has_text="lamp"), "Remove drawing")
    until(page, lambda: list(drawn()) == [""])
    client.cameras.forget(NAME)
    says(page, "No camera is being watched")


def test_a_person_looks_through_yesterday_and_corrects_an_answer(page, client):
    # Yesterday's answers would follow other tests' renames of "red" and "blue".
    client.learn([picture("red"), picture("blue")], ["open", "shut"])
    client.wait()
    yesterday, ids = datetime.now().replace(hour=12) - timedelta(days=1), {}
    for seed, (source, colour) in enumerate([(NAME, "red"), (NAME, "blue"), ("hall", "blue")]):
        image = picture(colour, 3000 + seed)
        said = client.predict(image).model_copy(update={"unknown": False})
        ids[source, colour] = client.history.keep(image, said, yesterday, source).id
    client.cameras.report(NAME, [])
    page.goto("/#history")
    says(page, "No answer was kept")
    press(page, "Day before")
    cards = page.get_by_role("article")
    expect(cards).to_have_count(3)
    page.get_by_label("Camera", exact=True).select_option(NAME)
    expect(cards).to_have_count(2)
    press(cards.filter(has=page.locator("strong", has_text="open")), "Right")
    until(page, lambda: client.sample(ids[NAME, "red"]).label == "open")
    page.get_by_label("Class", exact=True).select_option("shut")
    expect(cards).to_have_count(1)
    cards.get_by_label("Label", exact=True).select_option("Other…")
    answer(page, MARKUP, "Label")
    until(page, lambda: client.sample(ids[NAME, "blue"]).label == MARKUP)
    expect(cards.get_by_label("Label", exact=True)).to_have_value(MARKUP)
    press(page, "Undo")
    until(page, lambda: client.sample(ids[NAME, "blue"]).label is None)
    client.cameras.forget(NAME)
