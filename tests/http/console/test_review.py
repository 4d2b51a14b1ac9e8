"""Labelling one photo at a time: alone, with others, and on a bad connection."""

import pytest
from playwright.sync_api import expect

from dualnet import Sample
from tests.http.console.support import (
    add_unlabelled,
    is_uncovered,
    labels,
    press,
    says,
    shown,
    teach_colours,
    until,
)
from tests.parts import part
from tests.support import picture


@pytest.fixture
def pool(client):
    teach_colours(client)
    return lambda count: list(add_unlabelled(client, green=count))


UNDO, SKIP = "Control+z", "ArrowRight"


def keys(page, *pressed):
    for each in pressed:
        page.keyboard.press(each)


def choice(page, number):
    return page.locator(".choice bdi").nth(number - 1).inner_text()


def test_the_queue_is_labelled_from_the_keyboard(page, client, pool):
    pool(3)
    page.goto("/#review")
    page.get_by_label("Your name").fill("Night shift")
    page.keyboard.press("Escape")
    first, second_choice = shown(page), choice(page, 2)
    keys(page, "1", "Enter", UNDO, "2")
    skipped = shown(page, after=first)
    says(page, f"1 photo labelled “{second_choice}”")
    keys(page, SKIP)
    last = shown(page, after=skipped)
    page.keyboard.type("/1 sun\n")
    says(page, "You skipped this before")
    says(page, "2 photos done")
    assert shown(page) == skipped
    assert labels(client, [first, skipped, last]) == [second_choice, None, "1 sun"]
    assert [(it.label, it.by) for it in client.sample(first).history] == [
        (second_choice, "Night shift")
    ]


def test_typing_is_never_taken_for_shortcuts(page, client, pool):
    pool(14)
    page.goto("/#review")
    held, done = [], [shown(page)]
    page.route("**/review?*", lambda route: held.append(route))
    for _ in range(11):
        keys(page, "1", "Enter")
        done.append(shown(page, after=done[-1]))
    keys(page, "1", "Enter")
    until(page, lambda: held)
    keys(page, UNDO)
    page.keyboard.type("al")
    with page.expect_response("**/claims/*"):
        page.unroute_all(behavior="ignoreErrors")
    page.keyboard.type("uminium\n", delay=20)
    says(page, "12 photos done")
    assert client.sample(done[-1]).label == "aluminium"
    assert None not in labels(client, done)


def test_a_name_needs_no_slash_and_none_of_it_is_a_command(page, client, pool):
    pool(5)
    page.goto("/#review")
    names, ids = ["utensil", "2x4", "scrap 1", "10mm", "2x4"], [None]
    for name in names:
        ids.append(shown(page, after=ids[-1]))
        page.keyboard.type(f"{name}\n")
    says(page, "5 photos done")
    assert [[it.label for it in client.sample(id).history] for id in ids[1:]] == [
        [it] for it in names
    ]


def test_a_digit_that_begins_a_class_is_no_shortcut(page, client, pool):
    client.learn(picture("grey"), "2x4")
    pool(1)
    page.goto("/#review")
    shown(page)
    keys(page, "2")
    expect(page.get_by_label("Class", exact=True)).to_have_value("2")


def test_a_name_is_not_given_to_a_photo_that_came_while_it_was_typed(page, client, pool):
    ids = pool(2)
    page.goto("/#review")
    first = shown(page)
    page.keyboard.type("cat")
    press(page, "Skip")
    shown(page, after=first)
    page.get_by_label("Class", exact=True).press("Enter")
    says(page, "The photo changed while you typed")
    assert labels(client, ids) == [None, None]


def test_a_double_click_labels_one_photo(page, client, pool):
    ids = pool(3)
    page.goto("/#review")
    expect(page.locator(".upcoming img[src]")).to_have_count(2)
    shown(page)
    page.locator(".choice").first.dblclick(delay=200)
    says(page, "1 photo done")
    press(page, "Skip")
    says(page, "1 photo skipped")
    assert labels(client, ids).count(None) == 2


def test_a_photo_that_did_not_load_takes_no_label_and_loads_again(page, client, pool):
    ids = pool(2)
    page.route("**/image?*", lambda route: route.abort())
    page.goto("/#review")
    says(page, "Loading the photo")
    page.keyboard.type("1cat\n")
    page.unroute_all()
    expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 32)
    assert labels(client, ids) == [None, None]


@pytest.mark.parametrize("fault", ["cut", "hangs", "loses the answer"])
def test_unsaved_work_is_shown_guarded_and_retried(page, client, pool, fault):
    pool(3)
    page.goto("/#review")
    expect(page.locator(".upcoming img[src]")).to_have_count(2)
    is_mended = False

    def spoil(route):
        if is_mended:
            return route.continue_()
        if fault == "loses the answer":
            route.fetch()
        return None if fault == "hangs" else route.abort()

    page.route("**/labels?*", spoil)
    first, label = shown(page), choice(page, 1)
    keys(page, "1", "Enter")
    second = shown(page, after=first)
    keys(page, "1", "Enter", UNDO)
    says(page, "3 changes are not saved yet")
    expect(page.get_by_text("photo done")).to_have_count(0)
    assert all(is_uncovered(page.get_by_role("button", name=it)) for it in ("Skip", "Undo"))
    with page.expect_event("dialog") as warning:
        page.close(run_before_unload=True)
    warning.value.dismiss()

    is_mended = True
    expect(page.locator(".message")).to_have_count(0)
    says(page, "1 photo done")
    assert labels(client, [first, second]) == [label, None]
    assert not client.sample(first).confirmed


def test_two_people_get_different_photos(visit, client, pool):
    pool(20)
    ann, bob, late = visit(), visit(), visit()
    for page in (ann, bob):
        page.goto("/#review")
    batches = []
    for page in (ann, bob):
        shown(page)
        batches.append({it.get_attribute("data-id") for it in page.locator("img.sample").all()})
    assert sorted(map(len, batches)) == [8, 12]
    assert not set.intersection(*batches)
    late.goto("/#review")
    says(late, "Other people have the remaining photos")
    ann.goto("/#teach")
    assert shown(late) in batches[0]


def test_a_stale_label_or_undo_is_refused(page, client, pool):
    pool(3)
    page.goto("/#review")
    first = shown(page)
    client.label_all([first], "theirs", by="Day shift")
    keys(page, "1", "Enter")
    says(page, "now has the label 'theirs' from Day shift")
    keys(page, UNDO)
    says(page, "nothing to undo")

    second = shown(page, after=first)
    keys(page, "1", "Enter")
    says(page, "1 photo done")
    client.label(second, "corrected")
    keys(page, UNDO)
    says(page, "now has the label 'corrected'")
    press(page, "Go on")
    assert shown(page, after=second) != first
    assert labels(client, [first, second]) == ["theirs", "corrected"]


def test_a_renamed_class_is_not_made_again(page, client, pool):
    pool(2)
    page.goto("/#review")
    shown(page)
    page.route("**/status?*", lambda route: route.abort())
    says(page, "The service is not answering")
    client.rename_class("red", "crimson")
    page.locator(".choice", has_text="red").click()
    says(page, "The class 'red' is now called 'crimson'")
    page.unroute_all()
    expect(page.locator(".choice", has_text="crimson")).to_be_visible()
    expect(page.locator(".choice", has_text="red")).to_be_disabled()
    assert client.classes() == {"blue": 10, "crimson": 10}


def test_undo_reverses_a_skip_and_no_earlier_label(page, client, pool):
    pool(3)
    page.goto("/#review")
    first = shown(page)
    keys(page, "1", "Enter")
    second = shown(page, after=first)
    keys(page, SKIP, UNDO)
    assert shown(page) == second
    says(page, "1 photo done")
    assert client.sample(first).label


def test_a_suspect_is_kept_put_back_and_changed(page, client):
    teach_colours(client, 20)
    before = client.sample(client.learn(picture("red", 99), "blue").results[0].id)
    page.goto("/#review/suspects")
    expect(page.locator(".question h2")).to_have_text("Labelled blue, but it looks like red.")
    says(page, "1 photo left")
    keys(page, "1", "Enter")
    says(page, "No label looks wrong")
    assert client.sample(before.id).confirmed
    keys(page, UNDO)
    until(page, lambda: client.sample(before.id) == before)
    page.keyboard.press("2")
    says(page, "1 photo done")
    assert client.sample(before.id).label == "red"


def test_a_label_that_differs_only_by_case_gets_a_warning(page, client, pool):
    pool(1)
    page.goto("/#review")
    shown(page)
    page.keyboard.type("/Red\n")
    says(page, "'Red' and 'red' differ only by case")


def test_after_a_reload_a_lone_person_has_the_photos_again(page, client, pool):
    ids = pool(3)
    page.goto("/#review")
    shown(page)
    page.reload()
    expect(page.locator(".stage")).to_be_visible(timeout=15_000)  # A claim lasts 20 seconds.
    assert shown(page) in ids


def test_an_audit_hides_the_answer_and_counts_the_checks_down(project):
    client, page = project(target_error=0.1)
    teach_colours(client)
    colours = add_unlabelled(client, red=15, blue=15)
    page.goto("#overview")
    says(page, "No answer is accepted at 10% errors yet. That needs about 22 more checks.")
    page.get_by_role("link", name="Check random photos").click()
    id = None
    for left in range(22, 19, -1):
        says(page, f"{left} more checks needed")
        id = shown(page, after=id)
        expect(page.locator(".choice")).to_have_text(["1blue", "2red"])
        press(page, colours[id])
    until(page, lambda: client.audit().audits == 3)


def test_a_box_is_shown_in_its_surroundings(page, client):
    client.learn(Sample(part(0, "rust", at=(0.3, 0.5), flaw_side=40), box=(0.45, 0.45, 0.55, 0.55)))
    page.goto("/#review/unlabelled")
    beside_the_box = page.get_by_role("img", name="The box in its surroundings").evaluate(
        "it => [...it.getContext('2d').getImageData(20, it.height / 2, 1, 1).data]"
    )
    assert beside_the_box[0] > 2 * beside_the_box[1]
