"""A project whose photos have any number of tags."""

import pytest
from playwright.sync_api import expect

from tests.browser import drop
from tests.http.console.support import chosen, press, says, shown, until
from tests.http.test_tags import lit, tagged


@pytest.fixture
def taught(project):
    client, page = project(multi_label=True)
    client.learn(tagged(range(4)))
    client.wait()
    return client, page


def test_a_drop_adds_a_tag_and_a_selection_has_its_tags_toggled(project):
    client, page = project(multi_label=True)
    both, one = lit(["red", "blue"], 0), lit(["red"], 0)
    page.goto("#teach")
    for tag, photos in {"red": [both, one], "blue": [both]}.items():
        page.get_by_label("Name of a new tag").fill(tag)
        drop(page.locator(".adder"), photos)
        says(page, f"added to “{tag}”")
    assert [each.labels for each in client.samples()] == [["red"], ["blue", "red"]]

    page.get_by_role("link", name="red", exact=True).click()
    expect(page.locator(".tile")).to_have_text(["red", "blue, red"])
    press(page, "All")
    press(page, "Tags…")
    page.get_by_label("A new tag").fill("warm")
    press(page, "Save")
    expect(page.locator(".tile")).to_have_text(["red, warm", "blue, red, warm"])
    press(page, "Undo")
    expect(page.locator(".tile")).to_have_text(["red", "blue, red"])
    press(page, "All")
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    says(page, "Deleted 2 photos")


def test_predict_shows_the_tags_and_teaches_the_toggled_ones(taught):
    client, page = taught
    page.goto("#predict")
    drop(page.locator(".stage"), [lit(["red", "blue"], 99)])
    expect(page.get_by_label("red", exact=True)).to_be_checked()
    page.get_by_label("blue", exact=True).uncheck()
    page.get_by_label("green", exact=True).check()
    press(page, "Teach these tags")
    says(page, "Saved with green, red")
    assert next(iter(client.samples())).labels == ["green", "red"]


def test_review_toggles_tags_one_by_one_in_groups_and_among_suspects(taught):
    client, page = taught
    id = client.learn(lit(["red", "blue"], 99)).results[0].id
    page.goto("#review/unlabelled")
    shown(page)
    ticked = page.locator(".choice[aria-pressed=true] bdi")
    assert sorted(ticked.all_inner_texts()) == ["blue", "red"]
    page.locator(".choice", has_text="blue").click()
    page.keyboard.type("dusk\n\n")
    says(page, "1 photo done")
    assert client.sample(id).labels == ["dusk", "red"]
    press(page, "Undo")
    until(page, lambda: client.sample(id).label is None)

    page.get_by_role("link", name="Groups").click()
    expect(page.locator(".tile")).to_have_count(1)
    assert chosen(page) == [id]
    page.keyboard.press("Enter")
    says(page, "Tick the tags that apply")
    assert client.sample(id).label is None
    press(page, "No tag applies")
    press(page, "Tag 1 photo")
    until(page, lambda: client.sample(id).labels == [])

    page.get_by_role("link", name="Maybe wrong").click()
    says(page, "Labelled No tags, but it looks like blue, red.")
    for tag in ("blue", "red"):
        page.locator(".choice", has_text=tag).click()
    press(page, "Save")
    until(page, lambda: client.sample(id).labels == ["blue", "red"])


def test_what_has_no_meaning_for_tags_says_so(taught):
    _, page = taught
    page.goto("#overview")
    says(page, "A confusion matrix has no meaning for tags")
    expect(page.locator(".bars a")).to_have_count(3)
    page.goto("#inspect")
    says(page, "Inspection has no meaning for tags")
