"""Folders that are no classes: masks, dates, cameras' cards and a hub's configurations."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dualnet.errors import InputError
from dualnet.sources import Hints, open_source
from tests.support import encode
from tests.unit.sources.support import labels_in, lay_out, packed

PHOTO = encode(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8))
MASK = encode(np.pad(np.full((10, 10), 255, np.uint8), 15))


def pictures(root, photos, masks=""):
    kinds = dict.fromkeys(photos.split(), PHOTO) | dict.fromkeys(masks.split(), MASK)
    return lay_out(root, "", {it if "." in it else f"{it}.png": its for it, its in kinds.items()})


@pytest.mark.parametrize("kind", ["folder", "zip"])
@pytest.mark.parametrize(
    "masks",
    ["MASK/2", "Mask/002_mask", "masks/a", "NG_mask/2", "GT/2", "NG/masks/2", "NG/2_mask", "NG/2"],
)
def test_masks_are_left_out_with_a_word(tmp_path, masks, kind):
    source = open_source(packed(pictures(tmp_path / "set", "OK/1 NG/2.jpg", masks), kind))
    assert sorted(each.file for each in source) == ["NG/2.jpg", "OK/1.png"]
    assert "Left out 1 masks" in source.warnings[0]


def test_a_depth_makes_a_class_of_a_folder_but_not_of_other_masks(tmp_path):
    pictures(tmp_path, "a/OK/1", "a/OK/1_mask a/MASK/1 masks/OK/1")
    assert [it.file for it in open_source(tmp_path, Hints(depth=2))] == [
        "a/MASK/1.png",
        "a/OK/1.png",
    ]


def test_photos_of_masks_and_labels_are_classes(tmp_path):
    source = open_source(pictures(tmp_path, "helmet/1 mask/1 label/1 label/1_label"))
    assert (source.labels, source.warnings) == (["helmet", "label", "label", "mask"], [])


def test_drawings_that_fit_no_image_stay_with_a_word(tmp_path):
    source = open_source(pictures(tmp_path, "helmet/1", "mask/2"))
    assert (source.classes, "look like masks" in source.warnings[0]) == (["helmet", "mask"], True)


@pytest.mark.parametrize(
    "folders",
    [
        "2026-03-01 2026-03-02",
        "2026-03-01",
        "2026/03/01 2026/03/02",
        "2025/12 2026/01",
        "2026/2026-03-01/14 2026/2026-03-01/15",
        "20260301_0800 20260301_0900",
        "01-03-2026 March_2026",
        "DCIM/100RECNX",
        "DCIM/100CANON DCIM/101CANON",
        "card/DCIM/100MEDIA",
        "DCIM",
        "100_BTCF 101_BTCF",
    ],
)
def test_dates_and_cards_leave_their_images_unlabelled(tmp_path, folders):
    source = open_source(lay_out(tmp_path, " ".join(f"{it}/1" for it in folders.split())))
    assert (source.classes, "are unlabelled" in source.warnings[-1]) == ([], True)
    assert open_source(tmp_path, Hints(depth=1)).classes


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        ("cat/1 2026-03-01/2", [None, "cat"]),
        ("2026-03-01/cat/1 2026-03-01/dog/2", ["cat", "dog"]),
        ("2024/0/1 2024/1/2", ["0", "1"]),
        ("20120301/1 48200417/2", ["20120301", "48200417"]),
        ("1920/1 450/2", ["1920", "450"]),
        ("cat/2026/03/01/1 cat/2026/03/02/2", ["cat", "cat"]),
    ],
)
def test_classes_among_dates(tmp_path, images, expected):
    assert open_source(lay_out(tmp_path, images)).labels == expected


@pytest.mark.parametrize(
    ("images", "flags"),
    [
        ("2019/1 2020/2", "--depth 1. Otherwise pass --unlabeled"),
        ("2026-03-01/cat/1 2026-03-02/dog/2", "subfolders are, pass --depth 2"),
        ("2026/03/01/cat/1 2026/03/02/dog/2", "subfolders are, pass --depth 4"),
    ],
)
def test_dates_that_may_be_or_hold_classes_stop_it(tmp_path, images, flags):
    with pytest.raises(InputError, match=flags):
        open_source(lay_out(tmp_path, images))


def test_a_table_labels_the_images_in_dated_folders(tmp_path):
    texts = {"list.csv": "file,label\n1.png,a\n2.png,a"}
    assert open_source(lay_out(tmp_path, "2026-03-01/1 2026-03-02/2", texts)).classes == ["a"]


@pytest.mark.parametrize(
    ("images", "hint"),
    [
        ("animals/cat/1 animals/dog/2 vehicles/bus/3", "--depth 2"),
        ("animals/cat/1 animals/dog/2 plants/3", "--depth 2"),
        ("animals/images/cat/1 vehicles/images/bus/2", "--depth 3"),
        ("north/DCIM/100RECNX/1 south/DCIM/100RECNX/2", "--unlabeled"),
    ],
)
def test_folders_within_classes_get_a_hint(tmp_path, images, hint):
    [warning] = open_source(lay_out(tmp_path, images)).warnings
    assert hint in warning


CARD = """---
configs:
- config_name: birds
  data_files:
  - {split: train, path: "data/birds-*"}
- config_name: fish
  data_files: data/fish-*
- config_name: absent
  data_dir: absent
---
"""


@pytest.mark.parametrize("kind", ["folder", "zip"])
@pytest.mark.parametrize(
    ("shard", "texts"),
    [
        ("{}/train-00000-of-00001", {}),
        ("data/{}/train/0000", {}),
        ("data/{}-0", {"README.md": CARD}),
    ],
)
def test_a_hubs_configurations_are_not_merged_unasked(tmp_path, shard, texts, kind):
    root = lay_out(tmp_path / "set", "", texts)
    for name in ("birds", "fish"):
        (path := root / f"{shard.format(name)}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"image": [name.encode()], "label": [0]}), path)
    with pytest.raises(InputError, match=r"configurations birds, fish\. .*--subset"):
        open_source(source := packed(root, kind))
    assert labels_in(source, subset="fish") == {"fish": "0"}
    assert len(labels_in(source, subset="all")) == 2


def test_a_configuration_may_be_folders_of_images(tmp_path):
    card = "---\nconfigs:\n- {config_name: a, data_dir: a}\n- {config_name: b, data_dir: b}\n---"
    lay_out(tmp_path, "a/cat/1 a/dog/2 b/fox/3 banner", {"README.md": card})
    assert labels_in(tmp_path, subset="a") == {"a/cat/1": "cat", "a/dog/2": "dog"}
