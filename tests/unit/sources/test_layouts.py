"""Folders as people have them. Each is read right, or refused with the flag that settles it."""

import json
import shutil
import tarfile
import zipfile

import pytest

from dualnet.errors import InputError
from dualnet.sources import Hints, files, open_source
from tests.support import picture
from tests.unit.sources.support import labels_in, lay_out, packed

KINDS = ["folder", "zip", "gztar"]
CLASSES = {
    "a wrapper": ("d/pets/cat/1 d/pets/dog/2", "cat dog"),
    "one split": ("train/cat/1 train/dog/2", "cat dog"),
    "one split of one class": ("bottle/train/good/1", "good"),
    "a class named train": ("bus/1 train/2", "bus train"),
    "valid and invalid": ("invalid/june/1 valid/june/2", "invalid valid"),
    "tubes and trains": ("bullet_train/1 test_tube/2", "bullet_train test_tube"),
    "masks that are worn": ("mask/1 no_mask/2", "mask no_mask"),
    "one class": ("cat/1 cat/2", "cat cat"),
    "a folder of images": ("images/1 images/2", "- -"),
    "images in each class": ("cat/images/1 dog/images/2", "cat dog"),
    "marks": ("_unlabeled/1 cat/2 no_label/3 unknown/4", "- cat - unknown"),
    "a test folder in one class": ("cat/1 cat/test/2 dog/3", "cat cat dog"),
    "kinds of train": ("car/suv/1 train/diesel/2 train/steam/3", "car train train"),
    "numbers": ("0.0/1.png 0/2 007/3", "0 0 007"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", CLASSES)
def test_classes(tmp_path, case, kind):
    images, expected = CLASSES[case]
    found = labels_in(packed(lay_out(tmp_path / "set", images), kind))
    assert " ".join(found[each.removesuffix(".png")] or "-" for each in images.split()) == expected


@pytest.mark.parametrize("images", ["cat/2025/1 cat/2026-03/2", "cat/1 cat/june/2", "cat/june/1"])
def test_one_class_may_have_subfolders(tmp_path, images):
    assert set(labels_in(lay_out(tmp_path, images)).values()) == {"cat"}


SPLITS = {
    "Training/cat/1 Training/dog/2 Testing/cat/3": {
        "Training/cat/1": "cat",
        "Training/dog/2": "dog",
    },
    "train/1 valid/2": {"train/1": None},
    "train/good/1 test/crack/2 ground_truth/crack/2": {"train/good/1": "good"},
    "train/good/1 train/bad/2 extra/good/3": {"train/good/1": "good", "train/bad/2": "bad"},
    "seg_train/seg_train/sea/1 seg_test/seg_test/sea/2": {"seg_train/seg_train/sea/1": "sea"},
    "cat/train/1 cat/test/2 dog/train/3": {"cat/train/1": "cat", "dog/train/3": "dog"},
    "x/images/train2017/1 x/images/val2017/2 x/masks/val2017/2": {"x/images/train2017/1": None},
    "train_photos/cat/1 test_photos/cat/2": {"train_photos/cat/1": "cat"},
    "myTrain/cat/1 myTest/cat/2": {"myTrain/cat/1": "cat"},
    "train/cat/1 test/cat/2 docs/3 plots/4 samples/5": {"train/cat/1": "cat"},
    "train/train/1 train/bus/2 test/bus/3": {"train/train/1": "train", "train/bus/2": "bus"},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("images", SPLITS)
def test_splits_are_never_taken_for_classes(tmp_path, images, kind):
    path = packed(lay_out(tmp_path / "set", images), kind)
    with pytest.raises(InputError, match=r"has the splits .*--split"):
        open_source(path)
    with pytest.raises(InputError, match="not 'nope'"):
        open_source(path, Hints(split="nope"))
    assert labels_in(path, split="train") == SPLITS[images]


def test_doubts_are_settled_by_the_flag_that_they_name(tmp_path):
    lay_out(tmp_path, "a/pets/cover a/pets/cat/1 a/pets/dog/2 b/train/1 c/cat/1 c/dog/2")
    with pytest.raises(InputError, match=r"--depth 1\. .*--depth 2"):
        open_source(tmp_path / "a")
    assert open_source(tmp_path / "a", Hints(depth=1)).labels == ["pets"] * 3
    assert open_source(tmp_path / "a", Hints(depth=2)).labels == ["cat", None, "dog"]
    with pytest.raises(InputError, match="--depth 1"):
        open_source(tmp_path / "b")
    assert open_source(tmp_path / "b", Hints(depth=1)).labels == ["train"]
    assert open_source(tmp_path / "b", Hints(unlabeled=True)).labels == [None]
    with pytest.raises(InputError, match="no split 'train'"):
        open_source(tmp_path / "c", Hints(split="train"))


@pytest.mark.parametrize("mirror", ["mask/cat/1", "pets/cat/1 pets/dog/2"])
def test_a_folder_that_repeats_its_siblings_is_no_class(tmp_path, mirror):
    assert labels_in(lay_out(tmp_path, f"cat/1 dog/2 {mirror}")) == {"cat/1": "cat", "dog/2": "dog"}


def test_a_container_of_classes_is_no_class_beside_other_folders(tmp_path):
    with pytest.raises(InputError, match="data holds the folders cat, dog"):
        open_source(lay_out(tmp_path, "data/cat/1 data/dog/2 docs/3"))


def test_a_second_level_that_may_be_the_classes_is_pointed_out(tmp_path):
    source = open_source(lay_out(tmp_path, "east/cat/1 east/dog/2 west/cat/3"))
    assert "--depth 2" in source.warnings[0]


ONE_HOT = "filename, cat, dog, Unlabeled\n1.png, 1, 0, 0\n2.png, 0, 1, 0\n"
BESIDE = {
    "metadata.csv": "file_name,label\nimages/1.png,cat\nimages/2.png,dog",
    "images/metadata.jsonl": '{"file_name": "1.png", "label": "cat"}\n\n'
    '{"file_name": "2.png", "label": ["dog"]}',
    "labels.json": json.dumps({"classes": ["dog", "cat"], "labels": {"1": 1, "2": 0}}),
    "answers.json": json.dumps({"1.png": "cat", "2.png": "dog"}),
    "details.json": json.dumps({"1.png": {"class": "cat"}, "2.png": {"class": "dog"}}),
    "pandas.json": json.dumps(
        {"file": {"0": "1.png", "1": "2.png"}, "labels": {"0": "cat", "1": "dog"}}
    ),
    "studio.csv": "image,choice\n/data/upload/7/0a1b2c3d-1.png,cat\n"
    "/data/local-files/?d=images%2F2.png,dog",
    "export.json": json.dumps(
        [{"image": "/data/images/1.png", "choice": "cat"}, {"image": "2.png", "choice": "dog"}]
    ),
    "images/_classes.csv": ONE_HOT,
    "notes/list.csv": "Foto;class\nC:\\me\\images\\1.PNG;cat\n2.png;dog",
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", BESIDE)
def test_a_table_beside_the_images_labels_them(tmp_path, name, kind):
    texts = {name: BESIDE[name], "dataset.json": '{"version": 1}'}
    path = packed(lay_out(tmp_path / "set", "images/1 images/2 images/3", texts), kind)
    assert labels_in(path) == {"images/1": "cat", "images/2": "dog", "images/3": None}


def test_a_contest_with_the_same_ids_in_both_splits(tmp_path):
    texts = {"train.csv": "id,label\n1,cat\n2,dog", "sample_submission.csv": "id,label\n1,cat"}
    lay_out(tmp_path, "train/1 train/002 test/1", texts)
    expected = {"train/1": "cat", "train/002": "dog"}
    assert labels_in(tmp_path, split="train") == labels_in(tmp_path / "train.csv") == expected
    assert labels_in(tmp_path, split="test") == {"test/1": None}


def test_each_split_may_have_its_table(tmp_path):
    texts = {"train/_classes.csv": ONE_HOT, "valid/_classes.csv": "filename,cat,dog\n1.png,0,1"}
    lay_out(tmp_path / "a", "train/1 train/2 valid/1", texts)
    assert labels_in(tmp_path / "a", split="val") == {"valid/1": "dog"}
    texts = {"train.csv": "file,label\n1.png,cat", "test.csv": "file,label\n2.png,dog"}
    lay_out(tmp_path / "b", "img/1 img/2", texts)
    with pytest.raises(InputError, match="splits test, train"):
        open_source(tmp_path / "b")
    assert labels_in(tmp_path / "b", split="train") == {"img/1": "cat"}


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"_classes.csv": "filename,cat,dog\n1.png,1,1"}, "line 2 has several labels: cat, dog"),
        ({"metadata.csv": "file,breed,age\n1.png,pug,3"}, "file, breed, age.*--label-column"),
        ({"metadata.csv": b"file,label\n1.png,caf\xe9"}, "not UTF-8"),
        ({"labels.csv": "file,label\nother.png,cat"}, "is named other.png"),
        ({"labels.csv": "1.png,cat"}, "needs a header"),
        ({"Sheet.xlsx": ""}, "CSV UTF-8"),
        ({"_annotations.coco.json": '{"images": [], "annotations": []}'}, "--unlabeled"),
        ({"default.txt": "1.png 0"}, "may hold labels"),
        ({"list.csv.gz": ""}, "Unpack it"),
        ({"a.json": '[{"data": {"image": "1.png"}, "annotations": []}]'}, "JSON-MIN"),
        ({"labels.json": '{"classes": {"0": "a"}, "labels": {"1": 0}}'}, "not a list of names"),
        ({"labels/1.txt": "0 0.5 0.5 1 1"}, "YOLO.*--boxes"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_labels_that_cannot_be_read_stop_it_unless_none_are_wanted(tmp_path, texts, cause):
    lay_out(tmp_path, "photos/1", texts)
    with pytest.raises(InputError, match=cause):
        open_source(tmp_path)
    assert labels_in(tmp_path, unlabeled=True) == {"photos/1": None}


@pytest.mark.parametrize(
    "texts",
    [
        {"id2label.json": '{"0": "kitten", "1": "puppy"}'},
        {"classes.csv": "id,label\n0,kitten\n1,puppy"},
        {"sums.json": json.dumps({"0.png": "a" * 32, "1.png": "b" * 32, "2.png": "c" * 32})},
    ],
    ids=lambda each: next(iter(each)),
)
def test_a_table_about_other_things_labels_no_image(tmp_path, texts):
    assert open_source(lay_out(tmp_path / "a", "cat/0 cat/1 dog/2", texts)).classes == [
        "cat",
        "dog",
    ]
    texts = texts | {"trainLabels.csv": "id,label\n0,dog\n1,dog\n2,cat"}
    assert open_source(lay_out(tmp_path / "b", "0 1 2", texts)).labels == ["dog", "dog", "cat"]


@pytest.mark.parametrize("texts", [{"notes.xlsx": ""}, {"log.csv": "file,operator\n1.png,B"}])
def test_one_class_stands_beside_notes(tmp_path, texts):
    source = open_source(lay_out(tmp_path, "good/1", texts))
    assert source.labels == ["good"]
    assert next(iter(texts)) in source.warnings[-1]


def test_one_table_does_not_hide_the_fault_of_another(tmp_path):
    texts = {"train.csv": "id,a,b\n1,1,0", "test.csv": "id,a,b\n2,1,1"}
    with pytest.raises(InputError, match="several labels"):
        open_source(lay_out(tmp_path, "1 2", texts))
    assert labels_in(tmp_path, split="train")["1"] == "a"


def test_a_table_decides_over_the_parts_of_a_download_but_not_over_classes(tmp_path):
    texts = {"list.csv": "file,label\n1.png,a\n2.png,a"}
    assert open_source(lay_out(tmp_path / "a", "images_1/1 images_2/2", texts)).classes == ["a"]
    with pytest.raises(InputError, match="different labels"):
        open_source(lay_out(tmp_path / "b", "fake_images/1 real_images/2", texts))


def test_class_folders_stand_unless_a_table_contradicts_them(tmp_path):
    expected = {"cat/1": "cat", "cat/2": "cat", "dog/3": "dog"}
    texts = {"boxes.csv": b"\xff", "list.csv": "file,label,lot\n1.png,0,A\n3.png,1,B"}
    texts["answers.csv"] = "name,label,confidence,unknown,model_version\ncat/1.png,dog,1,false,v1"
    lay_out(tmp_path, "cat/1 cat/2 dog/3", texts)
    assert labels_in(tmp_path) == expected
    assert [each.metadata for each in open_source(tmp_path)] == [{"lot": "A"}, None, {"lot": "B"}]
    (tmp_path / "list.csv").write_text("file,label\n1.png,young\n2.png,old")
    with pytest.raises(InputError, match=r"different labels.*--depth 1"):
        open_source(tmp_path)
    assert labels_in(tmp_path, depth=1) == expected
    assert labels_in(tmp_path, label_column="label")["cat/2"] == "old"


@pytest.mark.parametrize("kind", KINDS)
def test_other_files_are_passed_over_and_an_image_needs_no_suffix(tmp_path, kind):
    others = ["LICENSE", "data.yaml", "cat/1.png.xmp", "cat/1.svg"]
    texts = dict.fromkeys(others, "Permission") | {"dog/IMG_7": picture("red")}
    source = open_source(packed(lay_out(tmp_path / "set", "cat/1", texts), kind))
    assert sorted(each.file for each in source) == ["cat/1.png", "dog/IMG_7"]
    assert all(name in source.warnings[0] for name in others)


def test_links_in_a_tar_are_followed(tmp_path):
    root = lay_out(tmp_path / "set", "cat/1")
    (root / "cat" / "2.png").hardlink_to(root / "cat" / "1.png")
    (root / "cat" / "3.png").symlink_to("1.png")
    (root / "cat" / "4.png").symlink_to("/elsewhere.png")
    source = open_source(shutil.make_archive(root, "tar", root))
    assert [each.read() for each in source] == [b"cat/1.png"] * 3
    assert "4.png: It links to no file" in source.skipped[0]


def test_an_archive_that_is_too_large_is_refused_from_its_headers(tmp_path, monkeypatch):
    huge = tarfile.TarInfo("cat/1.png")
    huge.size = 2**40
    (tmp_path / "set.tar").write_bytes(huge.tobuf() + bytes(2048))
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for number in range(3):
            archive.writestr(f"cat/{number}.png", "")
    monkeypatch.setattr(files, "MOST_FILES", 2)
    for name in ("set.tar", "set.zip"):
        with pytest.raises(InputError, match="too large"):
            open_source(tmp_path / name)
