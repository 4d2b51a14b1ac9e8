"""Labelling one photo at a time: alone, with others, and on a bad connection."""

import pytest
from playwright.sync_api import expect

from tests.http.console.support import add_unlabelled, labels, press, says, teach_colours, until
from tests.support import picture


@pytest.fixture
def pool(client):
    teach_colours(client)
    return lambda count: list(add_unlabelled(client, green=count))


def shown(page, after=None):
    stage = page.locator(f".stage:not([data-id='{after}'])")
    return stage.get_attribute("data-id")


def choice(page, number):
    return page.locator(".choice bdi").nth(number - 1).inner_text()


def test_the_queue_is_labelled_from_the_keyboard(page, client, pool):
    pool(3)
    page.goto("/#review")
    page.get_by_label("Your name").fill("Night shift")
    page.keyboard.press("Escape")
    first, second_choice = shown(page), choice(page, 2)
    page.keyboard.type("1u2")
    skipped = shown(page, after=first)
    page.keyboard.type("s")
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
        page.keyboard.press("1")
        done.append(shown(page, after=done[-1]))
    page.keyboard.press("1")
    until(page, lambda: held)
    page.keyboard.type("u/al")
    with page.expect_response("**/claims/*"):
        page.unroute_all(behavior="ignoreErrors")
    page.keyboard.type("uminium\n", delay=20)
    says(page, "12 photos done")
    assert client.sample(done[-1]).label == "aluminium"
    assert None not in labels(client, done)


def test_a_word_typed_outside_the_field_changes_no_label(page, client, pool):
    ids = pool(3)
    page.goto("/#review")
    first = shown(page)
    page.keyboard.press("1")
    shown(page, after=first)
    page.keyboard.type("aluminium 2\n")
    says(page, "Press / to type a class")
    says(page, "1 photo done")
    assert [id for id in ids if client.sample(id).label] == [first]


def test_a_name_is_not_given_to_a_photo_that_came_while_it_was_typed(page, client, pool):
    ids = pool(2)
    page.goto("/#review")
    first = shown(page)
    page.keyboard.type("/cat")
    client.delete(first)
    client.rename_class("red", "crimson")
    shown(page, after=first)
    page.keyboard.press("Enter")
    says(page, "The photo changed while you typed")
    assert labels(client, set(ids) - {first}) == [None]


def test_a_double_click_labels_one_photo(page, client, pool):
    ids = pool(3)
    page.goto("/#review")
    expect(page.locator(".upcoming img[src]")).to_have_count(2)
    page.locator(".choice").first.dblclick(delay=200)
    says(page, "1 photo done")
    press(page, "Skip")
    expect(page.locator(".toast.unsaved")).to_have_count(0)
    assert labels(client, ids).count(None) == 2


def test_a_photo_that_did_not_load_takes_no_label_and_loads_again(page, client, pool):
    ids = pool(2)
    page.route("**/image?*", lambda route: route.abort())
    page.goto("/#review")
    says(page, "Loading the photo")
    page.keyboard.type("1/cat\n")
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
    page.keyboard.press("1")
    second = shown(page, after=first)
    page.keyboard.type("1u")
    says(page, "3 changes are not saved yet")
    expect(page.get_by_text("photo done")).to_have_count(0)
    with page.expect_event("dialog") as warning:
        page.close(run_before_unload=True)
    warning.value.dismiss()

    is_mended = True
    expect(page.locator(".toast")).to_have_count(0)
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
        batches.append({it.get_attribute("title") for it in page.locator("img.sample").all()})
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
    page.keyboard.press("1")
    says(page, "now has the label 'theirs' from Day shift")
    page.keyboard.press("u")
    says(page, "nothing to undo")

    second = shown(page, after=first)
    page.keyboard.press("1")
    says(page, "1 photo done")
    client.label(second, "corrected")
    page.keyboard.press("u")
    says(page, "now has the label 'corrected'")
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
    assert client.classes() == {"blue": 10, "crimson": 10}


def test_undo_reverses_a_skip_and_no_earlier_label(page, client, pool):
    pool(3)
    page.goto("/#review")
    first = shown(page)
    page.keyboard.press("1")
    second = shown(page, after=first)
    page.keyboard.type("su")
    assert shown(page) == second
    says(page, "1 photo done")
    assert client.sample(first).label


def test_a_suspect_is_kept_put_back_and_changed(page, client):
    teach_colours(client, 20)
    before = client.sample(client.learn(picture("red", 99), "blue").results[0].id)
    page.goto("/#review/suspects")
    expect(page.locator("main h2")).to_have_text("Labelled blue, but it looks like red.")
    page.keyboard.press("1")
    says(page, "No label looks wrong")
    assert client.sample(before.id).confirmed
    page.keyboard.press("u")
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
