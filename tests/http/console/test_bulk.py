"""Labelling and fixing many photos at once."""

import time
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

from playwright.sync_api import expect

from dualnet.stores import layout
from tests.http.console.support import (
    add_unlabelled,
    answer,
    chosen,
    is_uncovered,
    labels,
    press,
    says,
    teach_colours,
    until,
)
from tests.support import picture


def in_groups(*groups):
    """Answers GET /groups with these samples, as a list that was made some time ago would."""
    listed = [{"ids": [each.id for each in group], "size": len(group)} for group in groups]
    return lambda route: route.fulfill(json={"groups": listed, "waiting": 0})


def test_a_group_is_named_less_its_strays_and_undone(page, client):
    colours = add_unlabelled(client, red=30, blue=30)
    page.goto("/#teach")
    page.get_by_role("link", name="Label them").click()
    stray, *rest = chosen(page)
    assert len({colours[id] for id in [stray, *rest]}) == 1
    page.locator(".tile").first.click()
    page.keyboard.type("sun\n")
    says(page, f"{len(rest)} photos done")
    assert {each.id for each in client.samples("sun")} == set(rest)
    assert not set(rest) & set(chosen(page))
    press(page, "Undo")
    until(page, lambda: client.classes() == {})
    assert chosen(page) == rest


def test_only_the_photos_that_were_on_screen_are_labelled(page, client):
    for number in range(24):
        client.learn(picture("grey", number), f"a class with a long name {number}")
    add_unlabelled(client, red=48)
    page.set_viewport_size({"width": 1280, "height": 560})
    page.route("**/groups?*", in_groups(list(client.samples(unlabeled=True))))
    page.goto("/#review/groups")
    ids = chosen(page)
    in_view = page.locator(".tile").evaluate_all("""tiles => tiles.filter((tile) => {
        const { x, y, width, height } = tile.getBoundingClientRect();
        return tile.contains(document.elementFromPoint(x + width / 2, y + 0.59 * height));
    }).map((tile) => tile.dataset.id)""")
    page.keyboard.type("sun\n")
    says(page, "photos done")
    assert {each.id for each in client.samples("sun")} == set(in_view) < set(ids)


def test_two_people_get_different_groups(visit, client):
    add_unlabelled(client, red=30, blue=30)
    ann, bob = visit(), visit()
    for page in (ann, bob):
        page.goto("/#review/groups")
    assert not set(chosen(ann)) & set(chosen(bob))


def test_confident_predictions_are_accepted_and_a_stray_is_not_offered_again(project):
    client, page = project(promotion_interval=10**6)
    teach_colours(client, 30)
    colours = add_unlabelled(client, red=20, blue=8, green=3)
    page.goto("#review/confident")
    expect(page.locator(".question h2")).to_have_text("Are these all red?")
    stray, *ids = chosen(page)
    assert {colours[id] for id in ids} == {"red"}
    page.locator(".tile").first.click()
    press(page, f"Label {len(ids)} photos")
    says(page, f"{len(ids)} photos labelled “red”")
    page.reload()
    # New labels can make it sure of more photos, so the number of pages varies.
    ready, end = page.locator(".field .primary:enabled"), page.get_by_text("It is not sure of any")
    for _ in colours:
        expect(ready.or_(end)).to_be_visible()
        if not end.is_visible():
            page.keyboard.press("Enter")
    expect(end).to_be_visible()
    assert client.classes()["blue"] > 30
    assert labels(client, [stray, *ids]) == [None, *["red"] * len(ids)]
    assert client.confident().groups == []


def test_a_large_view_leads_to_more_like_it_and_a_range_is_labelled(page, client):
    client.learn(picture("red"), "crimson", name="first.png", by="Day shift")
    colours = add_unlabelled(client, red=4, blue=5)
    page.goto("/#class/crimson")
    page.locator(".cell").hover()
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
    tiles.first.click()
    assert is_uncovered(page.get_by_role("button", name="Remove label"))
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
    press(page.locator(".message", has_text="Merged"), "Undo")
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
    page.get_by_label("Span of time").select_option("Between two times…")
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


def test_a_take_back_offers_the_last_minutes_and_ends_a_keep(page, client):
    with mock.patch.object(layout, "time", SimpleNamespace(time=lambda: time.time() - 3600)):
        id = client.learn(picture("red"), "red").results[0].id
    assert client.label(id, "red").confirmed
    page.goto("/#versions")
    expect(page.get_by_label("Span of time")).to_have_value("10")
    press(page, "Count them…")
    press(page, "Take back")
    says(page, "Took back 1 label")
    assert (client.sample(id).label, client.sample(id).confirmed) == ("red", False)
    page.get_by_label("Span of time").select_option("Between two times…")
    page.get_by_label("Given since").fill("2026-03-02T10:00")
    page.get_by_label("Until").fill("2026-03-01T10:00")
    press(page, "Count them…")
    says(page, "The span ends before it begins")


def test_a_restored_label_shows_when_it_was_restored(page, client):
    id = client.learn(picture("red"), "red").results[0].id
    client.take_back(client.label(id, "blue").labeled_at, restore=True)
    page.goto("/#class/red")
    page.locator(".cell").hover()
    press(page, "Large view")
    expect(page.locator(".given li").first).to_contain_text("redRestored")


def test_a_group_is_not_swapped_when_a_colleague_takes_its_stray(visit, client):
    add_unlabelled(client, red=6, blue=4)
    samples = list(client.samples())
    theirs, mine = samples[:4], samples[4:]
    ann, bob = visit(), visit()
    ann.route("**/groups?*", in_groups(mine))
    ann.goto("/#review/groups")
    stray, *rest = chosen(ann)
    ann.locator(".tile").first.click()
    ann.route("**/groups?*", in_groups([]))
    ann.keyboard.type("snu\n")
    says(ann, "No photo is waiting")
    bob.route("**/groups?*", in_groups([mine[0], *theirs]))
    bob.goto("/#review/groups")
    assert stray in chosen(bob)
    press(ann, "Undo")
    ann.get_by_label("Class", exact=True).fill("sun")
    expect(ann.locator(".tile").first).to_be_disabled()
    press(ann, "Label 5 photos")
    says(ann, "5 photos labelled “sun”")
    assert {each.id for each in client.samples("sun")} == set(rest)


def test_a_list_that_came_late_gives_no_group_that_is_labelled(page, client):
    add_unlabelled(client, red=3, blue=6)
    samples = list(client.samples())
    client.label_all([each.id for each in samples[:6]], "theirs")
    page.route("**/groups?*", in_groups(samples[:6], samples[6:]))
    page.goto("/#review/groups")
    assert chosen(page) == [each.id for each in samples[6:]]


def test_undo_and_unticks_outlast_a_change_of_tab_and_a_double_click_undoes_one(page, client):
    add_unlabelled(client, red=4, blue=4, green=4)
    samples = list(client.samples())
    page.route("**/groups?*", in_groups(samples[:4], samples[4:8], samples[8:]))
    page.goto("/#review/groups")
    for name in ("one", "two"):
        chosen(page)
        page.keyboard.type(f"{name}\n")
        says(page, f"4 photos labelled “{name}”")
    says(page, "4 photos left")
    _, *rest = chosen(page)
    page.locator(".tile").first.click()
    page.get_by_role("link", name="Maybe wrong").click()
    page.get_by_role("link", name="Groups").click()
    expect(page.locator(".tile")).to_have_count(4)
    assert chosen(page) == rest
    page.get_by_role("link", name="Audit").click()
    expect(page.locator(".stage")).to_be_visible()
    page.get_by_role("button", name="Undo").dblclick(delay=100)
    says(page, "Undone: 4 photos labelled “two”")
    assert chosen(page) == [each.id for each in samples[4:8]]
    assert client.classes() == {"one": 4}


def test_a_colleagues_classes_move_no_button(page, client):
    teach_colours(client, 2)
    add_unlabelled(client, green=6)
    page.goto("/#review/groups")
    chosen(page)
    buttons = [page.get_by_role("button", name=it, exact=True) for it in ("red", "Skip", "Undo")]
    places = [each.bounding_box() for each in buttons]
    client.learn(picture("grey"), "aardvark")
    client.delete_class("blue")
    expect(page.get_by_role("button", name="blue")).to_be_disabled()
    expect(page.get_by_role("button", name="aardvark")).to_be_visible()
    assert [each.bounding_box() for each in buttons] == places


def test_a_group_is_worked_from_the_keyboard_with_its_large_view(page, client):
    add_unlabelled(client, red=4)
    page.route("**/groups?*", in_groups(list(client.samples())))
    page.goto("/#review/groups")
    ids = chosen(page)
    page.locator(".tile").first.focus()
    for key in ("ArrowRight", "Space", "Tab", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("3 of 4")
    page.keyboard.press("Space")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.type("sun\n")
    says(page, "2 photos done")
    assert labels(client, ids) == ["sun", None, None, "sun"]


def test_a_letter_typed_as_the_large_view_closes_reaches_the_name(page, client):
    add_unlabelled(client, red=4)
    page.route("**/groups?*", in_groups(list(client.samples())))
    page.goto("/#review/groups")
    chosen(page)
    page.locator(".tile").first.focus()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    # The browser tells of the closing only later, and a key can come first.
    focused = page.get_by_role("dialog").evaluate(
        """dialog => {
            dialog.close();
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "s", bubbles: true }));
            return document.activeElement.tagName;
        }"""
    )
    assert focused == "INPUT"
