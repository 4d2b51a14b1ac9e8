"""Tables as people have them. Each is read right, or refused with the flag that settles it."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dualnet.errors import InputError
from dualnet.sources import Hints, open_source
from dualnet.sources.csv_file import write_csv
from tests.unit.sources.support import labels_in, lay_out, packed

FORMATS = [".csv", ".tsv", ".json", ".jsonl", ".parquet"]


def table(folder, suffix, **columns):
    """Beside the images 1, 2 and 3, which lie in a subfolder."""
    path = lay_out(folder, "pics/1 pics/2 pics/3") / f"set{suffix}"
    rows = pa.table(columns).to_pylist()
    if suffix == ".parquet":
        pq.write_table(pa.table(columns), path)
    elif suffix.startswith(".json"):
        path.write_text(json.dumps(rows) if suffix == ".json" else "\n".join(map(json.dumps, rows)))
    else:
        with path.open("w", newline="") as file:
            lines = [columns, *(row.values() for row in rows)]
            csv.writer(file, delimiter="," if suffix == ".csv" else "\t").writerows(lines)
    return path


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"labels": ["a", "b", None]}, ["a", "b", None]),
        ({"Choice": ["['a']", "b", "[]"]}, ["a", "b", None]),
        ({"category": [0, 1, -1]}, ["0", "1", None]),
        ({"label": [-1, 1, 1]}, ["-1", "1", "1"]),
        ({"label": ["0.0", "0", "1,0"]}, ["0", "0", "1"]),
        ({"label": [0.0, 1.0, None]}, ["0", "1", None]),
        ({"label": ["1.0", "1.5", "nan"]}, ["1.0", "1.5", "nan"]),
        ({"label": ["a\xa0b", "a b", "a b\u200b"]}, ["a b"] * 3),
        ({"label": ["hot dog", "hot", "dog"]}, ["hot dog", "hot", "dog"]),
        ({"a": [1, 0, 0], "b": [0, 1, 0]}, ["a", "b", None]),
        ({"cap": [1, 0, 0], "label": [0, 1, 0], "neck": [0, 0, 1]}, ["cap", "label", "neck"]),
        ({"label": [1, 0, 0], "dark": [1, 0, 1], "odd": [0, 0, 0]}, ["1", "0", "0"]),
        ({"label": [-2, -1, 0]}, ["-2", "-1", "0"]),
        ({"label": ["1", "1,5", "5 mm"]}, ["1", "1,5", "5 mm"]),
        ({"width": [3, 4, 5]}, [None] * 3),
        ({}, [None] * 3),
    ],
    ids=str,
)
def test_labels(tmp_path, suffix, columns, expected):
    found = labels_in(table(tmp_path, suffix, image_id=[1, 2, 3], **columns))
    assert found == dict(zip(["pics/1", "pics/2", "pics/3"], expected, strict=True))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("columns", "cause", "hints", "settled"),
    [
        ({"breed": list("abc")}, "id, breed.*--label-column", {"label_column": "Breed"}, "abc"),
        (
            {"label": list("abc"), "split": ["train", "test", "train"]},
            "--split",
            {"split": "train"},
            "ac",
        ),
        (
            {"label": list("abc"), "Set": ["train", "test", "val"]},
            "--split",
            {"split": "all"},
            "abc",
        ),
        (
            {"label": list("abc"), "stage": ["train", "dev", "dev"]},
            "--split",
            {"split": "val"},
            "bc",
        ),
        (
            {"label": list("abc"), "is_valid": [False, True, False]},
            "--split",
            {"split": "val"},
            "b",
        ),
        (
            {"label": list("abc"), "tags": [["train"], ["test"], ["train"]]},
            "--split",
            {"split": "test"},
            "b",
        ),
        ({"target": ["0", "0 5", "1"]}, "several.*--literal", {"literal": True}, "00 51"),
        ({"label": ["a", "a,b", "c"]}, "several.*--literal", {"literal": True}, "aa,bc"),
        ({"label": ["a", "a|b", "c"]}, "several.*--literal", {"literal": True}, "aa|bc"),
        ({"tags": ["a", "b", "a b"]}, "several.*--literal", {"literal": True}, "aba b"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_doubts_are_settled_by_the_flag_that_they_name(
    tmp_path, suffix, columns, cause, hints, settled
):
    path = table(tmp_path, suffix, id=[1, 2, 3], **columns)
    with pytest.raises(InputError, match=cause):
        open_source(path)
    assert "".join(labels_in(path, **hints).values()) == settled


def test_marks_can_be_added_and_turned_off(tmp_path):
    path = table(tmp_path, ".csv", id=[1, 2, 3], label=["NA", "-1", "0"])
    assert any("--no-label=NA" in each for each in open_source(path).warnings)
    assert open_source(path, Hints(no_label=["NA"])).labels == [None, None, "0"]
    assert open_source(path, Hints(literal=True)).labels == ["NA", "-1", "0"]


def test_one_image_with_two_labels_is_refused_and_a_repeated_row_is_not(tmp_path):
    assert len(open_source(table(tmp_path, ".csv", id=[1, 1], label=["a", "a"]))) == 1
    assert open_source(table(tmp_path, ".csv", id=[1, 1], label=[None, "a"])).labels == ["a"]
    with pytest.raises(InputError, match=r"line 3 gives pics/1\.png the label 'b'"):
        open_source(table(tmp_path, ".csv", id=[1, 1], label=["a", "b"]))


def test_rows_with_no_image_are_explained(tmp_path):
    paths = ["1", "", "https://a.example/2.png", "other/2.png", "3.jpg"]
    source = open_source(table(tmp_path, ".csv", path=paths, label=list("abcde")))
    causes = ["line 3: It names no image", "URL", "is named other/2.png", "is named 3.jpg"]
    assert source.labels == ["a"]
    assert all(cause in each for cause, each in zip(causes, source.skipped, strict=True))
    with pytest.raises(InputError, match=r"URL.*--images"):
        open_source(table(tmp_path, ".csv", path=paths[2:3], label=["a"]))


def test_a_name_that_fits_two_files_needs_their_folder(tmp_path):
    path = table(lay_out(tmp_path, "small/1"), ".csv", path=["1.png"], label=["a"])
    with pytest.raises(InputError, match=r"pics/1\.png, small/1\.png.*--images"):
        open_source(path)
    assert labels_in(path, images=tmp_path / "small") == {"small/1": "a"}


@pytest.mark.parametrize(
    ("images", "name", "rows", "expected"),
    [
        ("1 2", "a.csv", "2.png,a\ntest/1.png,b", {"2": "a"}),
        ("train/1 test/2", "test.csv", "1,a\n2,b", {"test/2": "b"}),
        ("train/1 2", "test.csv", "1,a\n2,b", {"2": "b"}),
        ("a/1 a/2 b/1", "a.csv", "1.png,a\n1.png,b\n2.png,b", {"a/1": "a", "b/1": "b"}),
    ],
)
def test_a_missing_file_is_not_replaced_by_its_namesake(tmp_path, images, name, rows, expected):
    path = lay_out(tmp_path, images, {name: f"file,label\n{rows}"}) / name
    assert labels_in(path) == expected
    assert len(open_source(path).skipped) == 1


def test_a_hubs_table_is_read_by_its_usual_columns(tmp_path):
    features = {"boxes": {"feature": [{"dtype": "float32"}]}, "labels": {"names": ["a", "b"]}}
    columns = {
        "md5": [bytes(16)],
        "jpg": [b"1"],
        "category": ["x"],
        "labels": [1],
        "boxes": [[[0]]],
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    for name in ("train", "extra"):
        path = tmp_path / f"{name}-00000-of-00001.parquet"
        pq.write_table(pa.table(columns, metadata=metadata), path)
    with pytest.raises(InputError, match="splits extra, train"):
        open_source(tmp_path)
    with pytest.raises(InputError, match=r"--image-column.*--depth 1"):
        open_source(lay_out(tmp_path, "assets/2 figures/3"))
    assert labels_in(tmp_path, split="extra", image_column="jpg") == {"1": "b"}


@pytest.mark.parametrize("suffix", FORMATS)
def test_other_columns_are_kept(tmp_path, suffix):
    columns = {
        "file": ["1.png"],
        "id": ["007"],
        "label": ["a"],
        "lot": ["x, y"],
        "log": ["z" * 5000],
    }
    source = open_source(path := table(tmp_path, suffix, **columns))
    assert [each[3:7] for each in source] == [
        (None, None, "pics/1.png", {"id": "007", "lot": "x, y"})
    ]
    assert "Cells of log are not kept" in source.warnings[0]
    assert [each.id for each in open_source(path, Hints(id_column="id"))] == ["007"]


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar"])
def test_a_folder_of_shards_with_plain_bytes(tmp_path, kind):
    root = lay_out(tmp_path / "set", "preview", {"data/README.md": ""})
    for number, name in enumerate(["train-00000-of-00002", "train-00001-of-00002", "test-00000"]):
        shard = {"jpg": [b"%d" % number], "category": [name[:2]], "file_name": [f"{number}.jpg"]}
        pq.write_table(pa.table(shard), root / "data" / f"{name}.parquet")
    with pytest.raises(InputError, match="splits test, train"):
        open_source(path := packed(root, kind))
    assert labels_in(path, split="train") == {"0": "tr", "1": "tr"}
    assert [each.file for each in open_source(path, Hints(split="test"))] == ["2.jpg"]


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    labels = ["=1+1", "@猫", '-a, "b"']
    rows = [{"name": str(at), "label": it, "score": -1.5} for at, it in enumerate(labels, 1)]
    path = lay_out(tmp_path, "1 2 3") / "out.csv"
    write_csv(path, ["name", "label", "score"], rows)
    assert path.read_bytes().startswith(b"\xef\xbb\xbfname,label,score\r\n1,'=1+1,-1.5\r\n2,'@")
    assert open_source(path).labels == labels
