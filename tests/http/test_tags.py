"""A project whose images have any number of classes."""

import csv
import itertools
import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import dualnet
from dualnet import Client, Sample
from dualnet.client.tags import score_tag, score_tags
from dualnet.errors import ServiceError
from dualnet.sources import Hints, open_source
from tests.http.support import service_here
from tests.service.support import dualnet as command
from tests.service.support import empty
from tests.support import encode, eventually

TAGS = "red", "green", "blue"
SETS = [list(it) for size in range(4) for it in itertools.combinations(TAGS, size)]


def lit(tags, seed):
    levels = [200 if each in tags else 40 for each in TAGS]
    return encode(
        np.random.default_rng(seed).normal(levels, 20, (32, 32, 3)).clip(0, 255).astype(np.uint8)
    )


def tagged(seeds, sets=SETS, known=TAGS):
    return [
        Sample(
            lit(tags, seed),
            labels=[it for it in tags if it in known],
            id=f"{'+'.join(tags)} {seed}",
        )
        for seed in seeds
        for tags in sets
    ]


def said(model, tags):
    return sorted(each.label for each in model.predict(lit(tags, 99)).tags)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with service_here(tmp_path_factory.mktemp("tags"), multi_label=True) as running:
        yield running


@pytest.fixture
def taught(client):
    empty(client)
    client.learn(tagged(range(5)))
    client.wait()
    return client


def test_each_tag_is_answered_counted_and_listed(taught):
    assert [said(taught, each) for each in SETS] == list(map(sorted, SETS))
    answer = taught.predict(lit([], 99), top_k=1)
    assert (answer.label, answer.tags, len(answer.top)) == (None, [], 3)
    assert taught.classes() == taught.status().classes == dict.fromkeys(sorted(TAGS), 20)
    reds = list(taught.samples("red"))
    assert (len(reds), reds[0].labels, reds[0].label) == (20, sorted(TAGS), "blue, green, red")
    assert taught.sample("0").labels == []
    quality = taught.quality()
    assert (quality.tags.macro_f1 > 0.95, [*quality.per_class]) == (True, sorted(TAGS))
    assert score_tags([(it, taught.predict(lit(it, 98))) for it in SETS]).macro_f1 == 1
    assert eventually(lambda: (status := taught.status()).fast.steps and status.slow.steps)


def test_a_late_tag_does_not_take_earlier_images_for_counter_examples(client):
    empty(client)
    client.learn(tagged(range(6), known=TAGS[:2]))
    client.learn(tagged(range(10, 12), [it for it in SETS if "blue" in it]))
    assert [said(client, each) for each in SETS] == list(map(sorted, SETS))


def test_tags_are_corrected_undone_renamed_and_deleted_one_by_one(taught):
    change = taught.label_all(["red 0"], ["green", "red"], if_label=["red"]).change
    assert [each.labels for each in taught.sample("red 0").history] == [["red"], ["green", "red"]]
    taught.undo(change)
    assert taught.sample("red 0").labels == ["red"]
    assert taught.rename_class("red", "warm") == 20
    assert said(taught, ["red", "blue"]) == ["blue", "warm"]
    taught.rename_class("green", "blue", change="merge")
    assert taught.classes() == {"blue": 30, "warm": 20}
    taught.undo("merge")
    taught.delete_class("blue")
    assert (taught.classes(), taught.status().stream.labeled) == ({"green": 20, "warm": 20}, 35)


def test_a_list_of_names_in_place_of_a_label_is_tags(client):
    empty(client)
    sent = client.learn(lit(TAGS, 0), ["red", "blue"]).results
    sent += client.learn(
        [lit(TAGS, seed) for seed in range(1, 5)], [{"a"}, ["b"], [], None]
    ).results
    assert [client.sample(it.id).labels for it in sent] == [["blue", "red"], ["a"], ["b"], [], None]


def test_the_history_keeps_all_the_tags_of_an_answer(taught):
    id = taught.predict(lit(TAGS[:2], 97), store=True).id
    taught.rename_class("green", "leaf")
    for tag, expected in [("red", [["leaf", "red"]]), ("leaf", [["leaf", "red"]]), ("blue", [])]:
        assert [sorted(it.labels) for it in taught.history.list(label=tag, id=id)] == expected


def test_a_task_has_only_its_tags_and_a_look_alike_tag_is_pointed_out(taught):
    [result] = taught.learn(lit(["red"], 96), ["Blue", "red"], task="a").results
    assert "'Blue' and 'blue' differ only by case" in result.warning
    assert {it.label for it in taught.predict(lit(TAGS, 99), task="a").top} == {"Blue", "red"}


def test_an_old_name_does_not_come_back_from_a_set_that_no_sample_has(client):
    empty(client)
    client.learn(tagged([0], [["red"], ["blue"], list(TAGS)]))
    client.add_tests(tagged([1], [["red", "blue"]]))
    change = client.label_all([id := "red+green+blue 0"], ["green"]).change
    client.rename_class("red", "Ä")
    client.rename_class("green", "Z")
    assert client.test_classes() == {"blue": 1, "Ä": 1}
    client.delete_class("blue")
    client.undo(change)
    assert client.sample(id).labels == ["Z", "Ä"]
    assert client.label_all([id], ["Z"], if_label=["Ä", "Z"]).changed == 1
    client.clear_tests()


def test_a_wrong_set_is_a_suspect(taught):
    taught.label("red+blue 1", ["green"])
    [first] = taught.suspects(1)
    assert (first.id, first.labels, first.suggested_labels) == (
        "red+blue 1",
        ["green"],
        ["blue", "red"],
    )


def test_an_onnx_export_has_the_tags(taught, tmp_path):
    assert command("export", "model", tmp_path / "m.onnx", DUALNET_URL=taught.url).returncode == 0
    model = dualnet.load_model(tmp_path / "m.onnx")
    assert [said(model, each) for each in SETS] == list(map(sorted, SETS))
    assert model.predict_boxes(lit(TAGS[:2], 99), [(0, 0, 1, 1)]).counts == {"green": 1, "red": 1}


def test_what_has_no_meaning_says_so(service, client):
    with pytest.raises(ServiceError, match="neither inspection nor tags"):
        client.predict(lit([], 0), careful=True)
    client.projects.create("single", multi_label=False)
    with (
        Client(service.url, project="single") as single,
        pytest.raises(ServiceError, match="multi_label = true"),
    ):
        single.learn(tagged([0])[-1])


def test_average_precision_is_scikit_learns():
    chance = np.random.default_rng(0)
    truths, chances = chance.random(50) < 0.3, chance.integers(0, 9, 50)
    assert score_tag(truths, chances, truths).average_precision == pytest.approx(
        average_precision_score(truths, chances)
    )


def write_table(folder, seeds):
    folder.mkdir()
    lines = ["file,tags"]
    for seed, (at, tags) in itertools.product(seeds, enumerate(SETS[1:])):
        (folder / f"{seed}-{at}.png").write_bytes(lit(tags, seed))
        lines.append(f"{seed}-{at}.png,{';'.join(tags)}")
    (folder / "set.csv").write_text("\n".join(lines))
    return folder / "set.csv"


def test_tags_come_and_go_through_the_commands(taught, tmp_path):
    def run(*words):
        done = command(*words, DUALNET_URL=taught.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read(path):
        return [each.labels for each in open_source(path, Hints(multi_label=True))]

    table = write_table(folder := tmp_path / "set", [50])
    assert "Found 7 images in 3 classes" in run("send", table, "--dry-run")
    scores = json.loads(run("evaluate", table, "--json"))
    assert [scores[it] for it in ("mean_average_precision", "macro_f1", "accuracy")] == [1, 1, 1]

    run("predict", table, "--one-hot", "--csv", folder / "a.csv", "--parquet", folder / "a.parquet")
    assert read(folder / "a.csv") == read(folder / "a.parquet") == read(table)
    first, *_ = csv.DictReader((folder / "a.csv").read_text().splitlines())
    assert [first[each] for each in TAGS] == ["1", "0", "0"]

    empty(taught)
    assert run("send", table) == "7 accepted, 0 duplicate, 0 skipped\n"
    assert "labelled (no tags)" in run("label", "--file", folder / "50-0.png", "--no-tags")
    run("label", "--file", folder / "50-1.png", "a, b", "red")
    expected = [[], ["a, b", "red"], *read(table)[2:]]
    for what, name, *flags in [
        ("data", "b.parquet"),
        ("labels", "b.json"),
        ("labels", "b.csv", "--one-hot"),
    ]:
        run("export", what, folder / name, *flags)
        assert read(folder / name) == expected
