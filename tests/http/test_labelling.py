"""Groups, similar samples and bulk labels, over HTTP and from the command line."""

import re

import pytest
from typer.testing import CliRunner

from dualnet.errors import ServiceError
from dualnet_cli.main import app
from tests.service.support import empty
from tests.support import eventually, picture, pictures


@pytest.fixture
def pool(client):
    """Ids by colour."""
    empty(client)
    sizes = {"red": 9, "blue": 6, "green": 3}
    return {
        colour: [each.id for each in client.learn(pictures(colour, size, labeled=False)).results]
        for colour, size in sizes.items()
    }


def test_groups_need_no_class_and_shrink_as_they_are_labelled(client, http, pool):
    eventually(lambda: not client.groups().waiting)
    reply = http.get("/groups", params={"limit": 3}).json()
    assert [(set(it.pop("ids")), it) for it in reply["groups"]] == [
        (set(ids), {"size": len(ids)}) for ids in pool.values()
    ]
    done = http.put("/labels", json={"ids": pool["red"], "label": "red"}).json()
    assert (done["changed"], done["refused"]) == (9, [])
    assert [each.size for each in client.groups(2).groups] == [6, 3]
    assert client.undo(done["change"]).changed == 9
    client.wait()
    assert client.status().classes == {}


def test_similar_samples_have_their_labels_of_now(client, http, pool):
    first, second, third = pool["green"]
    client.label(second, "green")
    found = eventually(lambda: not (it := client.similar(first, 2)).waiting and it)
    assert {each.id: each.label for each in found.samples} == {second: "green", third: None}
    assert client.similar(first, 1, unlabeled=True).samples[0].id == third
    assert http.get("/samples/none/similar").status_code == 404
    client.learn(picture("grey"), id="a/similar")
    assert client.sample("a/similar").id == "a/similar"


def test_nothing_is_confident_with_one_class(client, pool):
    client.label_all(pool["red"][1:], "red")
    client.wait()
    assert client.confident(0).groups == []


def test_a_refused_sample_does_not_fail_the_others(client, http, pool):
    first, second, _ = pool["green"]
    client.label_all([first], "lime", by="Day shift")
    done = client.label_all([first, second, "none"], "green", if_label=None)
    assert (done.changed, [each.id for each in done.refused]) == (1, [first, "none"])
    assert "the label 'lime' from Day shift" in done.refused[0].error
    with pytest.raises(ServiceError, match="No stored sample") as refusal:
        client.label_all(["none"], "green")
    assert refusal.value.status == 404
    for body, status in (({"if_label": None}, 409), ({"if_label": "lime"}, 200), ({}, 200)):
        assert http.put(f"/samples/{first}/label", json={"label": "x"} | body).status_code == status
    assert http.delete(f"/samples/{first}?if_label=").status_code == 409
    assert client.classes() == {"green": 1, "x": 1}


def test_the_command_undoes_a_take_back(service, client, pool):
    def run(*arguments):
        return (
            CliRunner()
            .invoke(app, [*arguments, "--url", service.url], catch_exceptions=False)
            .output
        )

    client.label_all(pool["blue"], "blue")
    change = re.search(r"dualnet undo (\w+)", run("take-back", "--since", "1h", "--yes"))[1]
    assert client.classes() == {}
    assert "Put 6 samples back" in run("undo", change)
    assert client.classes() == {"blue": 6}
