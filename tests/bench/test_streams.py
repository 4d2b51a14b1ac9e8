import io
import random
import shutil
import struct
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow.parquet import write_table

from dualnet.errors import InputError
from dualnet_bench.continual import ctrl, datasets
from dualnet_bench.continual.catalogue import Catalogue
from dualnet_bench.continual.datasets import MissingDataError, open_dataset, open_splits
from dualnet_bench.continual.plan import Stream
from dualnet_bench.continual.streams import batches
from dualnet_bench.pictures import Picture
from tests.bench.support import FOUR, write, write_colours
from tests.support import encode, picture


def write_parquet(file, rows):
    images, labels = zip(*rows, strict=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_table(pa.table({"image": [{"bytes": each} for each in images], "label": labels}), file)


def split(stream, root, seed):
    return Catalogue(root).tasks(stream, seed)


def labels(pictures):
    return Counter(picture.label for picture in pictures)


def test_the_seed_orders_the_classes_and_tasks_share_none(root):
    stream = Stream(data="cifar100-20", tasks=3, per_class=7)
    orders = set()
    for seed in range(4):
        tasks = split(stream, root, seed)
        assert [len(labels(task.train)) for task in tasks] == [2, 1, 1]
        assert labels(each for task in tasks for each in task.train) == dict.fromkeys(FOUR, 7)
        assert all(labels(task.train).keys() == labels(task.test).keys() for task in tasks)
        orders.add(tasks[-1].train[0].label)
    assert len(orders) > 1


def test_validation_uses_neither_the_test_set_nor_an_image_twice(root):
    [plain], [tuning] = (
        split(Stream(data="cifar100-20", tasks=1, validation=flag), root, 0)
        for flag in (False, True)
    )
    train, held = ({picture.image for picture in part} for part in tuning)
    assert (len(train), len(held)) == (64, 16)
    assert train | held == {picture.image for picture in plain.train}


def test_a_share_of_each_class_keeps_its_label():
    pictures = [Picture(f"{label}{n}", label, b"") for label in "ab" for n in range(100)]
    dealt = batches(pictures, size=10, labeled=0.1, chance=random.Random(0))
    everything = [picture for batch in dealt for picture in batch]
    assert labels(everything) == {"a": 10, "b": 10, None: 180}
    assert len({picture.id for picture in everything}) == 200
    assert {labels(batch)[None] for batch in dealt} == {0, 10}
    assert None not in labels(dealt[-1])


def test_core50_is_tested_on_sessions_3_7_and_10(tmp_path):
    for session in range(1, 12):
        for thing in (1, 2, 10):
            name = f"s{session}/o{thing}/C_{session:02}_{thing:02}_000.png"
            write(tmp_path / "core50" / name, picture("red", session))
    train, test = open_dataset("core50", tmp_path)
    assert (len(train), train.classes) == (24, ["o1", "o10", "o2"])
    assert {item.read() for item in test} == {picture("red", session) for session in (3, 7, 10)}


def test_imagenet_is_tested_on_val_and_not_on_its_unlabelled_test_folder(tmp_path):
    folder, wnids = tmp_path / "imagenet", ["n01440764", "n01443537", "n01484850"]
    for wnid in wnids:
        for name in (f"train/{wnid}/{wnid}_1", f"train/{wnid}/{wnid}_2", f"val/{wnid}/val_1"):
            write(folder / f"{name}.JPEG", encode(Image.new("L", (50, 37)), "JPEG"))
    write(folder / "test" / "test_1.JPEG", encode(Image.new("L", (50, 37)), "JPEG"))
    tasks = split(Stream(data="imagenet", tasks=2, classes=2), tmp_path, seed=0)
    assert [(len(task.train), len(task.test)) for task in tasks] == [(2, 1)] * 2


def test_splits_may_be_of_any_kind_and_case(tmp_path):
    write_colours(tmp_path / "images", range(3))
    shutil.make_archive(tmp_path / "set" / "Train", "zip", tmp_path / "images")
    write_parquet(tmp_path / "set" / "test.parquet", [(picture("red"), "red")])
    write(tmp_path / "set" / "._test.parquet", b"litter")
    assert list(map(len, open_splits(tmp_path / "set"))) == [12, 1]
    assert list(map(len, open_splits(tmp_path / "images"))) == [8, 4]

    write(tmp_path / "set" / "test.csv", b"path,label")
    with pytest.raises(InputError, match=r"both test\.csv and test\.parquet"):
        open_splits(tmp_path / "set")


def test_a_class_with_no_test_images_is_named(tmp_path):
    write_colours(tmp_path / "train", range(2))
    write_colours(tmp_path / "test", range(2), FOUR[1:])
    with pytest.raises(InputError, match="class 'blue'"):
        split(Stream(data=str(tmp_path), tasks=2), None, seed=0)


def test_a_set_that_torchvision_has_cached_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.platformdirs, "user_cache_path", lambda _: tmp_path)
    for name, count in {"train": 3, "t10k": 2}.items():
        raw = tmp_path / "data" / "FashionMNIST" / "raw"
        header = struct.pack(">4I", 0x803, count, 28, 28)
        write(raw / f"{name}-images-idx3-ubyte", header + bytes([9]) * (count * 28 * 28))
        write(
            raw / f"{name}-labels-idx1-ubyte", struct.pack(">2I", 0x801, count) + b"\1\2\3"[:count]
        )
    train, test = open_dataset("fashion-mnist", None)
    assert (train.labels, len(test)) == (["Trouser", "Pullover", "Dress"], 2)
    assert Image.open(io.BytesIO(next(iter(test)).read())).getpixel((0, 0)) == 9


def test_a_subset_is_cut_from_the_shards_of_its_whole_set(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "snapshot_download", lambda *_, **__: tmp_path)
    for shard in ("train-0", "train-1", "validation-0"):
        rows = [(shard.encode(), label) for label in ("n00000000", "n01843383")]
        write_parquet(tmp_path / "data" / f"{shard}.parquet", rows)
    train, test = open_dataset("mini-imagenet-20", None)
    assert [item.read() for item in (*train, *test)] == [b"train-0", b"train-1", b"validation-0"]


def test_a_set_that_cannot_be_downloaded_says_where_to_put_it(tmp_path):
    with pytest.raises(MissingDataError, match="folder named core50"):
        open_dataset("core50", tmp_path)


@pytest.fixture(scope="module")
def ctrl_root(tmp_path_factory):
    """Each image is black but for two pixels, which spell its class and its number."""

    def rows(count):
        for label in range(10):
            for number in range(count):
                yield (
                    encode(np.array([[0, 255, label, *divmod(number, 256)]], np.uint8)),
                    str(label),
                )

    folder, sizes = tmp_path_factory.mktemp("ctrl"), {"cifar10": 660, "mnist": 608}
    for name in ("cifar10", "mnist", "dtd", "fashion-mnist", "svhn"):
        write_parquet(folder / name / "train.parquet", rows(sizes.get(name, 60)))
        write_parquet(folder / name / "test.parquet", rows(1))
    return folder


def pixel(picture, column):
    return Image.open(io.BytesIO(picture.image)).getpixel((column, 0))


def test_ctrl_out_ends_with_new_images_under_shifted_labels(ctrl_root):
    first, *middle, last = ctrl.tasks(Stream(data="ctrl-out"), ctrl_root)
    assert [len(task.train) for task in (first, *middle, last)] == [4000] + [400] * 5
    assert not {each.image for each in first.train} & {each.image for each in last.train}
    assert len(labels(each for task in (first, *middle, last) for each in task.train)) == 50
    for task, shift in [(first, 0), (last, 1)]:
        for each in task.train[::37] + task.test:
            assert each.label == f"cifar10/{(pixel(each, 2)[0] + shift) % 10}"


def test_ctrl_in_changes_the_background(ctrl_root):
    first, *_, last = ctrl.tasks(Stream(data="ctrl-in"), ctrl_root)
    assert (len(first.train), len(last.train)) == (4000, 50)
    for task, background in [(first, (255, 0, 0)), (last, (0, 0, 255))]:
        assert [pixel(task.test[0], column) for column in (0, 1)] == [background, (255, 255, 255)]
