"""Inspection: turning it on, its threshold, and putting its verdicts right."""

from datetime import datetime

import pytest
from playwright.sync_api import expect

from tests.browser import drop
from tests.http.console.support import answer, chosen, press, says, until
from tests.parts import good_parts, part

SMALL = {"size": (224, 224)}


@pytest.fixture
def line(project):
    client, page = project(good_classes="good", promotion_interval=10**6)
    client.learn(good_parts(10, **SMALL))
    client.wait()
    return client, page


def test_it_is_turned_on_taught_and_its_threshold_is_moved(project):
    client, page = project(promotion_interval=10**6)
    page.goto("#inspect")
    press(page, "Turn inspection on")
    says(page, "at least six good photos")
    page.get_by_role("link", name="Add some").click()
    says(page, "Add photos of good parts")
    drop(page.locator(".card", has_text="Good parts"), [it.image for it in good_parts(10, **SMALL)])
    page.get_by_role("link", name="Try a new part").wait_for()
    page.goto("#inspect")
    says(page, "Examined 10 good photos and 0 defective ones")
    says(page, "Good photos cannot tell how many defects pass")

    page.locator(".histogram.good button").first.click()
    expect(page.get_by_role("img", name="Where it looks wrong")).to_be_visible()
    press(page, "Close")
    page.get_by_role("slider").click(position={"x": 1, "y": 16})
    client.learn(part(40, "rust", **SMALL), "rust")
    says(page, "1 defective")
    expect(page.locator(".legend > *").last).to_contain_text("5 of 10 good, 1 of 1 defective")
    press(page, "Aim for 50% false alarms")
    says(page, "It aims for 50% false alarms")
    page.get_by_role("slider").press("ArrowRight")
    expect(page.get_by_role("button", name="Aim for")).to_be_visible()

    page.get_by_label("A new good class").fill("also good")
    press(page, "Save")
    until(page, lambda: client.settings()["good_classes"] == ["good", "also good"])


def test_predict_and_review_show_the_place_and_take_good_or_defect(line):
    client, page = line
    heat = page.get_by_role("img", name="Where it looks wrong")
    page.goto("#predict")
    drop(page.locator(".stage"), [part(51, "rust", **SMALL)])
    expect(page.locator(".answer")).to_have_text("Fail")
    expect(heat).to_be_visible()
    expect(page.locator(".result button")).to_have_text(["This is good", "This is a defect"])
    press(page, "This is a defect")
    press(page, "Teach")
    says(page, "Added to defect")

    client.learn(part(52, "paint", **SMALL))
    page.goto("#review")
    expect(heat).to_be_visible()
    press(page, "good")
    says(page, "1 photo done")
    assert client.classes() == {"defect": 1, "good": 11}


def test_history_filters_by_verdict_and_part_and_strikes_out_only_a_wrong_one(line):
    client, page = line
    for seed, id in enumerate(["A-1", "A-2"]):
        client.predict(part(60 + seed, "rust", **SMALL), store=True, id=id)
    passed = client.predict(part(0, **SMALL))
    client.history.keep(part(70, **SMALL), passed, datetime.now())
    page.goto("#history")
    cards = page.get_by_role("article")
    expect(cards).to_have_count(3)
    page.get_by_label("Answer").select_option("Fail")
    expect(cards).to_have_count(2)
    expect(cards.get_by_role("img", name="Where it looks wrong")).to_have_count(2)
    press(cards.filter(has_text="A-1"), "Defect…")
    answer(page, "rust", "Label")
    says(page, "Labelled rust")
    press(cards.filter(has_text="A-2"), "Good")
    expect(page.locator(".corrected")).to_contain_text("A false alarm")
    page.get_by_label("Part number").fill("A-1")
    page.keyboard.press("Enter")
    [kept] = client.history.list(id="A-1")
    expect(cards).to_have_count(1)
    expect(cards).to_contain_text(f"FailScore {kept.score:.2f}")


def test_an_odd_good_photo_is_named_and_asked_about(line):
    client, page = line
    client.learn(good_parts(10, start=10, **SMALL))
    id = (
        client.learn(part(80, "paint", flaw_side=60, **SMALL), "good", name="odd.jpg").results[0].id
    )
    page.goto("#inspect")
    expect(page.locator(".odd")).to_contain_text("odd.jpg is unlike all the other good photos")
    press(page, "This is good")
    expect(page.locator(".odd")).to_have_count(0)
    assert client.sample(id).confirmed


def test_parts_that_have_drifted_are_confirmed_together(line):
    client, page = line
    client.predict([part(seed, "paint", **SMALL) for seed in range(100, 120)], store=True)
    until(page, lambda: not client.review().waiting)
    page.goto("#inspect")
    page.get_by_role("link", name="Confirm the good ones").click()
    says(page, "0 ticked")
    press(page, "All")
    page.locator(".tile").first.click()
    assert len(chosen(page)) == 19
    press(page, "Label 19 photos")
    until(page, lambda: client.classes() == {"good": 29})


def test_turned_off_under_a_pin_it_says_that_verdicts_go_on(line):
    client, page = line
    client.pin()
    page.goto("#inspect")
    says(page, "The threshold is pinned")
    press(page, "Turn off")
    says(page, "Verdicts go on, as the pinned version inspects")
    assert client.predict(part(0, **SMALL)).defect
