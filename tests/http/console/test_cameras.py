"""The pages of cameras and of their history."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from dualnet.schemas import RegionState
from dualnet.stores import connect
from tests.films import scene
from tests.http.console.support import (
    MARKUP,
    answer,
    is_uncovered,
    press,
    says,
    until,
)
from tests.support import encode, picture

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
    expect(page.get_by_role("link", name="lamp")).to_be_visible()
    press(page, "Place a region…")
    answer(page, " lamp", "Save")
    says(page, "There is a region lamp already")
    press(page, "Cancel")
    assert drawn()["lamp"] == pytest.approx((0.7, 0.5, 1, 0.8), abs=0.01)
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
    expect(cards.locator("select")).to_have_count(0)  # An arrow key on a menu would store a label.
    page.get_by_label("Camera", exact=True).select_option(NAME)
    expect(cards).to_have_count(2)
    press(cards.filter(has=page.locator("strong", has_text="open")), "Right")
    until(page, lambda: client.sample(ids[NAME, "red"]).label == "open")
    page.get_by_label("Answer").select_option("shut")
    expect(cards).to_have_count(1)
    press(cards, "Change…")
    answer(page, MARKUP, "Label")
    until(page, lambda: client.sample(ids[NAME, "blue"]).label == MARKUP)
    expect(cards).to_contain_text(f"Wrong. Labelled {MARKUP}")
    press(page, "Undo")
    until(page, lambda: client.sample(ids[NAME, "blue"]).label is None)
    client.cameras.forget(NAME)


def test_the_command_on_the_empty_page_reaches_this_project(project, service):
    client, page = project()
    page.goto("#cameras")
    ending = f"--url {service.url} --project {client.status().project}"
    expect(page.locator(".command code")).to_contain_text(ending)


def test_a_state_is_not_shown_as_live_in_an_outage_and_a_restart_keeps_the_camera(project, service):
    client, page = project()
    verdicts = [
        RegionState(name=it, box=(0, 0, 1, 1), label=it, kind="verdict")
        for it in ("pass", "fail", "not_ready")
    ]
    client.cameras.report("line", verdicts, scene("red"))
    page.goto("#cameras")
    states = page.locator(".states .answer")
    expect(states).to_have_text(["Pass", "Fail", "Not ready"])
    assert len(set(states.evaluate_all("all => all.map(it => getComputedStyle(it).color)"))) == 3
    page.route("**/status?*", lambda route: route.abort())
    expect(states).to_have_text(["No connection"])
    expect(page.locator(".chip.good")).to_have_count(0)
    page.unroute_all()

    with connect(service.settings.volatile_redis_url) as redis:  # As a restart would.
        redis.delete(*redis.keys("*:cameras"), *redis.keys("*:frames"))
    page.reload()
    expect(page.get_by_role("heading", name="line")).to_be_visible()
    page.goto("#history")
    expect(page.get_by_label("Camera", exact=True)).to_contain_text("line/pass")


def test_on_a_phone_a_tall_frame_fits_and_a_swipe_draws_only_when_asked(phone, client):
    state = RegionState(name="", box=(0, 0, 1, 1), label="shut", kind="class")
    client.cameras.report("door", [state], encode(np.zeros((1200, 400, 3), np.uint8)))
    phone.goto("/#cameras")
    frame = phone.locator(".frame")
    expect(frame.locator("img")).to_have_js_property("complete", True)
    expect(frame).to_be_in_viewport(ratio=1)
    assert is_uncovered(phone.locator(".answer"))
    session = phone.context.new_cdp_session(phone)

    def swipe():
        box = frame.bounding_box()
        for kind, step in [
            ("touchStart", 20),
            ("touchMove", 60),
            ("touchMove", 90),
            ("touchEnd", 0),
        ]:
            points = [{"x": box["x"] + step, "y": box["y"] + step}] if step else []
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    swipe()
    expect(frame).to_have_css("touch-action", "auto")
    press(phone, "Draw")
    swipe()
    expect(phone.get_by_role("dialog")).to_have_count(1)
    client.cameras.forget("door")
