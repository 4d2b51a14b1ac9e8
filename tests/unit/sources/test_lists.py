"""Several labels for an image: tags with `multi_label`, and otherwise a stop that names it."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dualnet.errors import InputError, SeveralLabelsError
from dualnet.sources import Hints, open_source
from tests.unit.sources.support import lay_out, packed
from tests.unit.sources.test_tables import FORMATS, table

PETS = [["cat", "dog"], ["cat"], ["dog"]]
NUMBERS = [["0", "1"], ["0"], ["1"]]
LISTS = [
    ({"labels": [["dog", "cat"], ["cat"], []]}, [["cat", "dog"], ["cat"], []]),
    ({"label": ["['cat' 'dog']", "['cat']", "['dog']"]}, PETS),
    ({"label": ["['cat'\n 'dog']", '["cat"]', None]}, [["cat", "dog"], ["cat"], None]),
    ({"label": ["('cat', 'dog')", "('cat',)", "{'dog'}"]}, PETS),
    ({"label": ["{cat,dog}", "{cat}", "{}"]}, [["cat", "dog"], ["cat"], []]),
    ({"label": ['c("cat", "dog")', "cat", "dog"]}, PETS),
    ({"label": ["[cat, dog]", "[cat]", "[dog]"]}, PETS),
    ({"label": ["[0, 1]", "[0]", "[1]"]}, NUMBERS),
    ({"label": ["[0 1]", "[0]", "[1]"]}, NUMBERS),
    ({"label": ["[1. 1. 0.]", "[1. 0. 0.]", "[0. 1. 0.]"]}, NUMBERS),
    ({"target": ["0 1", "0", "1"]}, NUMBERS),
    ({"label": ["cat;dog", "dog; fox;", "a, b"]}, [["cat", "dog"], ["dog", "fox"], ["a, b"]]),
    ({"label": ["cat|hot dog", "cat", "cat"]}, [["cat", "hot dog"], ["cat"], ["cat"]]),
    ({"label": ["cat, dog", "dog, fox", "hen"]}, [["cat", "dog"], ["dog", "fox"], ["hen"]]),
    ({"tags": ["cat dog", "cat", "dog"]}, PETS),
    ({"cat": [1, 1, 0], "dog": [1, 0, 0]}, [["cat", "dog"], ["cat"], []]),
    ({"cat": [True, True, None], "dog": [True, False, None]}, [["cat", "dog"], ["cat"], None]),
    (
        {"kind": ['{"choices": ["a", "b"]}', "a, b", None], "annotation_id": [5, 6, 7]},
        [["a", "b"], ["a, b"], []],
    ),
]


def tags_in(path, **hints):
    source = open_source(path, Hints(multi_label=True, **hints))
    assert source.labels == [each.label for each in source]
    return [each.labels for each in source]


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet"])
@pytest.mark.parametrize(("columns", "expected"), LISTS, ids=str)
def test_lists_are_tags_or_else_stop_it(tmp_path, suffix, columns, expected):
    path = table(tmp_path, suffix, id=[1, 2, 3], **columns)
    assert tags_in(path) == expected
    for source in (path, tmp_path):
        with pytest.raises(SeveralLabelsError, match="multi_label = true"):
            open_source(source)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "columns",
    [
        {"cat": ["x", "X", None], "dog": ["x", None, "x"]},
        {"cat": ["yes", "yes", "no"], "dog": ["yes", "no", "yes"]},
        {"cat": [1, 1, -1], "dog": [1, -1, 1]},
        {"cat": [1, 1, 0], "dog": [1, 0, 1], "owner": ["A", "B", "C"]},
        {"label": ["cat", "cat", "dog"], "tags": ["cat,dog", "cat", "dog,unlabeled"]},
    ],
    ids=str,
)
def test_other_ways_to_tick_a_tag(tmp_path, suffix, columns):
    assert tags_in(table(tmp_path, suffix, id=[1, 2, 3], **columns)) == PETS


@pytest.mark.parametrize(
    "names",
    [["Apple, scab", "Apple, sound", "Corn, sound"], ["[other]", "(none)", "[0, 5)"]],
    ids=str,
)
def test_names_that_only_resemble_lists_stay(tmp_path, names):
    assert open_source(table(tmp_path, ".csv", id=[1, 2, 3], label=names)).labels == names


def test_spaces_are_read_one_way_with_a_word_about_the_other(tmp_path):
    path = table(tmp_path, ".csv", id=[1, 2, 3], label=["scab rust", "scab", "rust"])
    assert "multi_label" in open_source(path).warnings[0]
    assert "--literal" in open_source(path, Hints(multi_label=True)).warnings[0]
    assert tags_in(path, literal=True) == [["scab rust"], ["scab"], ["rust"]]
    path = table(tmp_path, ".csv", id=[1, 2], label=["hot dog", "salad"])
    assert tags_in(path) == [["hot dog"], ["salad"]]


def test_an_open_quote_does_not_turn_rows_into_tags(tmp_path):
    lay_out(tmp_path, "1 2", {"set.csv": 'id,tags\n1,"cat;dog\n2,dog'})
    with pytest.raises(InputError, match="open quote"):
        tags_in(tmp_path / "set.csv")


def test_a_stray_cell_does_not_cost_a_whole_tag(tmp_path):
    path = table(tmp_path, ".csv", id=[1, 2, 3], a=[1, 0, 1], b=[0, 1, 1], c=["1", "#N/A", "0"])
    with pytest.raises(InputError, match="line 3 has '#n/a' in the column c"):
        tags_in(path)


def test_rows_add_up_unless_each_claims_to_be_whole(tmp_path):
    path = table(tmp_path, ".csv", id=[1, 2, 3, 1], label=["cat", "cat", "dog", "dog"])
    assert tags_in(path) == PETS
    with pytest.raises(InputError, match="'dog', and an earlier row 'cat, dog'"):
        tags_in(table(tmp_path, ".csv", id=[1, 1], label=["cat;dog", "dog"]))


@pytest.mark.parametrize("cells", [[[0, 1], [0], [1]], [[1, 1], [1, 0], [0, 1]]], ids=str)
def test_a_hubs_numbers_get_their_names(tmp_path, cells):
    features = {"labels": {"feature": {"names": ["cat", "dog"]}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    columns = {"image": [b"1", b"2", b"3"], "labels": cells}
    pq.write_table(pa.table(columns, metadata=metadata), path := tmp_path / "set.parquet")
    assert tags_in(path) == PETS
    source = open_source(path, Hints(multi_label=True))
    assert (source.classes, len(source.only(["dog"]))) == (["cat", "dog"], 2)


def test_label_studios_full_export(tmp_path):
    def done(*choices, **more):
        result = {"from_name": "seen", "type": "choices", "value": {"choices": choices}}
        return {"id": 1, "result": [result] if choices else [], **more}

    work = [[done("cat", "dog")], [done("dog", was_cancelled=True), done("cat")], [done()], []]
    tasks = [
        {"data": {"image": f"/data/upload/7/0a1b2c3d-{at}.png"}, "annotations": each}
        for at, each in enumerate(work, 1)
    ]
    path = lay_out(tmp_path, "1 2 3 4", {"project.json": json.dumps(tasks)}) / "project.json"
    assert tags_in(path) == [["cat", "dog"], ["cat"], [], None]
    path.write_text(json.dumps(tasks[1:]))
    assert open_source(path).labels == ["cat", None, None]


@pytest.mark.parametrize("kind", ["folder", "gztar"])
def test_an_image_in_two_folders_has_both_tags(tmp_path, kind):
    root = lay_out(tmp_path / "set", "cat/1 cat/2 dog/3 4", {"dog/copy.png": "cat/1.png"})
    assert sorted(tags_in(packed(root, kind)), key=str) == [None, *PETS]
