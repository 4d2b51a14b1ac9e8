"""Labelling and fixing many photos at once."""

from datetime import timedelta

from playwright.sync_api import expect

from tests.http.console.support import (
    add_unlabelled,
    answer,
    labels,
    press,
    says,
    teach_colours,
    until,
)
from tests.support import picture


def chosen(page):
    expect(page.locator("form .primary")).to_be_enabled()
    return [it.get_attribute("aria-label") for it in page.locator(".tile[aria-pressed=true]").all()]


def test_a_group_is_named_less_its_strays_and_undone(page, client):
    colours = add_unlabelled(client, red=30, blue=30)
    page.goto("/#teach")
    page.get_by_role("link", name="Label them").click()
    stray, *rest = chosen(page)
    assert len({colours[id] for id in [stray, *rest]}) == 1
    page.get_by_label("Your name").fill("Night shift")
    page.locator(".tile").first.click()
    page.keyboard.type("sun\n")
    says(page, f"{len(rest)} photos done")
    assert {each.id for each in client.samples("sun")} == set(rest)
    assert not set(rest) & set(chosen(page))
    press(page, "Undo")
    until(page, lambda: client.classes() == {})
    assert chosen(page) == rest


def test_a_photo_that_was_never_on_screen_is_not_labelled(page, client):
    teach_colours(client, 30)
    add_unlabelled(client, red=40)
    page.set_viewport_size({"width": 500, "height": 600})
    page.goto("/#review/confident")
    ids = chosen(page)
    page.keyboard.press("Enter")
    says(page, "photos done")
    assert labels(client, [ids[0], ids[-1]]) == ["red", None]


def test_two_people_get_different_groups(visit, client):
    add_unlabelled(client, red=30, blue=30)
    ann, bob = visit(), visit()
    for page in (ann, bob):
        page.goto("/#review/groups")
    assert not set(chosen(ann)) & set(chosen(bob))


def test_confident_predictions_are_accepted_and_a_stray_is_not_offered_again(page, client):
    teach_colours(client, 30)
    colours = add_unlabelled(client, red=9, blue=4, green=3)
    page.goto("/#review/confident")
    expect(page.locator("main h2")).to_have_text("Are these all red?")
    stray, *ids = chosen(page)
    assert {colours[id] for id in ids} == {"red"}
    page.locator(".tile").first.click()
    press(page, f"Label {len(ids)} photos")
    # New labels can make it sure of more photos, so the number of pages varies.
    ready, end = page.locator("form .primary:enabled"), page.get_by_text("It is not sure of any")
    for _ in colours:
        expect(ready.or_(end)).to_be_visible()
        if not end.is_visible():
            page.keyboard.press("Enter")
    expect(end).to_be_visible()
    assert client.classes()["blue"] > 30
    assert labels(client, [stray, *ids]) == [None, *["red"] * len(ids)]


def test_a_large_view_leads_to_more_like_it_and_a_range_is_labelled(page, client):
    client.learn(picture("red"), "crimson", name="first.png", by="Day shift")
    colours = add_unlabelled(client, red=4, blue=5)
    page.goto("/#class/crimson")
    press(page, "Large view")
    expect(page.get_by_role("dialog")).to_contain_text("by Day shift")
    page.get_by_role("link", name="More like this").click()
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(10)
    tiles.first.click()
    tiles.nth(4).click(modifiers=["Shift"])
    press(page, "Move to…")
    answer(page, "red", "Label")
    says(page, "Labelled 5 photos")
    assert labels(client, colours) == ["red"] * 4 + [None] * 5
    press(page, "Undo")
    says(page, "Put 5 photos back")
    assert client.classes() == {"crimson": 1}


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

    def merge():
        press(page, "Rename or merge")
        answer(page, "pink", "Rename")
        press(page, "Merge")
        expect(tiles).to_have_count(3)

    merge()
    press(page.locator(".toast", has_text="Merged"), "Undo")
    expect(tiles).to_have_count(2)
    merge()
    press(page, "Delete class")
    expect(page.get_by_role("dialog")).to_contain_text("This deletes its 3 photos too")
    page.get_by_label("Keep its 3 photos").check()
    press(page.get_by_role("dialog"), "Delete")
    expect(page.locator(".card.loose")).to_contain_text("3 photos")
    assert client.classes() == {"blue": 4}


def test_a_selection_is_deleted_though_one_photo_is_gone_and_one_has_moved(page, client):
    teach_colours(client, 5)
    page.goto("/#class/red")
    expect(page.locator(".tile img[src]")).to_have_count(5)
    _, gone, moved, *_ = client.samples("red")
    client.delete(gone.id)
    client.label(moved.id, "blue")
    press(page, "All")
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    says(page, "Kept 1 photo")
    assert client.classes() == {"blue": 6}


def test_back_after_a_rename_shows_the_class_under_its_new_name(page, client):
    teach_colours(client, 2)
    page.goto("/#class/red")
    expect(page.locator(".tile")).to_have_count(2)
    page.get_by_role("link", name="All classes").click()
    client.rename_class("red", "crimson")
    page.go_back()
    expect(page.locator("h1")).to_have_text("crimson")
    expect(page.locator(".tile")).to_have_count(2)


def test_what_was_counted_is_taken_back_and_can_be_undone(page, client):
    teach_colours(client, 6)
    before = list(client.samples())
    last = max(each.labeled_at for each in before).astimezone()
    page.goto("/#versions")
    page.get_by_label("Given since").fill(f"{last - timedelta(hours=1):%Y-%m-%dT%H:%M}")
    page.get_by_label("Until").fill(f"{last:%Y-%m-%dT%H:%M}")
    press(page, "Count them…")
    says(page, "Take back 12 labels?")
    press(page, "Cancel")
    page.get_by_label("Until").clear()
    press(page, "Count them…")
    says(page, "Take back 12 labels?")
    client.learn(picture("green"), "green")
    press(page, "Take back")
    says(page, "Took back 12 labels")
    assert client.classes() == {"green": 1}
    press(page, "Undo")
    says(page, "Put 12 photos back")
    assert list(client.samples())[1:] == before
