"""The console on a service that has a teacher, which is small and has random weights."""

from datetime import datetime

import pytest
from playwright.sync_api import expect

from tests.http.console.support import (
    KEY,
    add_unlabelled,
    chosen,
    press,
    says,
    teach_colours,
    until,
)
from tests.http.support import service_here
from tests.support import picture, save_timm


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    save_timm(folder / "teacher", "test_resnet")
    teacher = {"teacher": str(folder / "teacher"), "teacher_image_size": 32}
    with service_here(folder / "data", api_key=KEY, target_error=0.1, **teacher) as running:
        yield running


def test_groups_by_the_teacher_are_named(page, client):
    colours = add_unlabelled(client, red=8, blue=8)
    until(page, lambda: client.status().slow.teacher.seen == 16)
    page.goto("/#review")
    ids = chosen(page)
    [colour] = {colours[id] for id in ids}
    page.keyboard.type(f"{colour}\n")
    says(page, "done")
    assert client.classes() == {colour: len(ids)}


def test_history_shows_new_answers_the_teachers_and_which_were_accepted(page, client):
    teach_colours(client)
    page.goto("/#history")
    says(page, "No answer was kept")
    image = picture("blue", 50)
    wrong = client.predict(image).model_copy(update={"label": "red", "unknown": False})
    id = client.history.keep(image, wrong, datetime.now()).id
    card = page.get_by_role("article")
    expect(card).to_contain_text("To check")
    until(page, lambda: [it.careful_label for it in client.history.list()] == ["blue"])
    page.reload()
    press(card, "It is blue")
    until(page, lambda: client.sample(id).label == "blue")
    client.predict(picture("red", 50), store=True)
    press(page, "Show 1 new answer")
    expect(card).to_have_count(2)
