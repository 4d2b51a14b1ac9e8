"""Boxes as each format's tools write them."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from dualnet.errors import InputError
from dualnet.schemas import Prediction, Ranked
from dualnet.sources import Hints, open_source
from dualnet.sources.boxes import as_coco, as_megadetector
from tests.unit.sources.support import lay_out, packed

CAT, DOG = (0.1, 0.2, 0.5, 0.6), (0.5, 0.0, 1.0, 0.5)
BOTH = [("cat", CAT), ("dog", DOG)]
LINES = "0 0.3 0.4 0.4 0.4\r\n\r\n1 0.75 0.25 0.5 0.5\r\n"


def photo(orientation=1, format="JPEG"):
    """Stored as 200 by 100, and white within CAT."""
    image, exif = Image.new("RGB", (200, 100)), Image.Exif()
    image.paste("white", (20, 20, 100, 60))
    exif[274] = orientation
    image.save(file := io.BytesIO(), format, exif=exif)
    return file.getvalue()


def coco(*names, size=(200, 100), boxes=([20, 20, 80, 40], [100, 0, 100, 50]), **more):
    images = [
        {"id": at + 5, "file_name": name, "width": size[0], "height": size[1]}
        for at, name in enumerate(names)
    ]
    annotations = [
        {"id": 10 * at + n, "image_id": at + 5, "category_id": (3, 17)[n % 2], "bbox": box} | more
        for at in range(len(names))
        for n, box in enumerate(boxes)
    ]
    categories = [{"id": 0, "name": "pets"}, {"id": 17, "name": "dog"}, {"id": 3, "name": "cat"}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def voc(name="a.jpg", size=(200, 100)):
    def box(*corners):
        pairs = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        return f"<bndbox>{''.join(f'<{key}>{value}</{key}>' for key, value in pairs)}</bndbox>"

    return (
        f'<annotation verified="yes"><filename>{name}</filename>'
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><part><name>paw</name>{box(1, 1, 5, 5)}</part><name>cat</name>"
        f"{box(20, 20.0, 100, 60)}</object>"
        f"<object><name>dog</name>{box(100, 0, 200, 50)}</object></annotation>"
    )


def megadetector(name="a.jpg", **info):
    detections = [
        {"category": "1", "conf": 0.9, "bbox": [0.1, 0.2, 0.4, 0.4]},
        {"category": "2", "conf": 0.5, "bbox": [0.5, 0, 0.5, 0.5]},
        {"category": "1", "conf": 0.01, "bbox": [0, 0, 0.1, 0.1]},
    ]
    return {
        "images": [{"file": name, "detections": detections}, {"file": "b.jpg", "detections": []}],
        "detection_categories": {"1": "animal", "2": "person", "3": "vehicle"},
        "info": {"format_version": "1.4", **info},
    }


def boxes_in(path, **hints):
    source = open_source(path, Hints(boxes=True, **hints))
    assert source.labels == [each.label for each in source]
    return [(each.label, each.box) for each in source]


def written(root, files):
    return lay_out(root, "", {name: photo() if it is None else it for name, it in files.items()})


LAYOUTS = {
    "COCO": {"annotations/instances.json": coco("a.jpg"), "images/a.jpg": None},
    "COCO, from Label Studio": {"result.json": coco("images\\a.jpg"), "images/a.jpg": None},
    "COCO, with no sizes": {"x.json": coco("a.jpg", size=(0, 0)), "a.jpg": None},
    "Pascal VOC": {
        "VOC/Annotations/a.xml": voc("stale.jpg"),
        "VOC/JPEGImages/a.jpg": None,
        "VOC/SegmentationClass/a.png": None,
    },
    "Pascal VOC, from labelImg": {"a.xml": voc(size=(0, 0)), "a.jpg": None},
    "YOLO": {
        "data.yaml": "names:\n  0: cat\n  1: dog",
        "labels/a.txt": LINES,
        "images/a.jpg": None,
    },
    "YOLO, from labelImg": {"classes.txt": "cat\ndog\n", "a.txt": LINES, "a.jpg": None},
    "YOLO, outlines": {
        "obj.names": "cat\ndog",
        "a.txt": "0 0.1 0.2 0.5 0.3 0.2 0.6\n1 0.5 0 1 0 1 0.5 0.5 0.5",
        "a.jpg": None,
    },
    "YOLO, poses": {
        "data.yml": "names: [cat, dog]\nkpt_shape: [1, 3]",
        "a.txt": "0 0.3 0.4 0.4 0.4 0.9 0.9 2\n1 0.75 0.25 0.5 0.5 0 0 0",
        "a.jpg": None,
    },
}


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_box_is_an_item_and_without_the_flag_the_format_is_named(tmp_path, layout, kind):
    path = packed(written(tmp_path / "set", LAYOUTS[layout]), kind)
    assert boxes_in(path) == BOTH
    first, second = (each.read() for each in open_source(path, Hints(boxes=True)))
    assert first is second
    assert first == photo()
    message = f"{layout.split(',')[0]}'s format.*--boxes"
    with pytest.raises(InputError, match=message):
        open_source(path)
    assert "--boxes" in open_source(path, Hints(unlabeled=True)).warnings[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_file_of_annotations_may_be_the_source(tmp_path, layout):
    written(tmp_path, LAYOUTS[layout])
    for name in (each for each in LAYOUTS[layout] if each.endswith(("json", "ml", "a.txt"))):
        assert boxes_in(tmp_path / name) == BOTH
        with pytest.raises(InputError, match=f"{layout.split(',')[0]}'s format.*--boxes"):
            open_source(tmp_path / name)


def test_the_images_may_lie_elsewhere(tmp_path):
    written(tmp_path, {"run/labels/a.txt": "4 0.3 0.4 0.4 0.4 0.87", "photos/a.jpg": None})
    with pytest.raises(InputError, match="--images"):
        boxes_in(tmp_path / "run")
    [item] = open_source(tmp_path / "run", Hints(boxes=True, images=tmp_path / "photos"))
    assert (item.label, item.box, item.metadata["score"]) == ("4", CAT, 0.87)


def test_class_folders_stand_beside_boxes(tmp_path):
    written(tmp_path, {"cat/a.jpg": None, "cat/a.xml": voc(), "dog/b.jpg": None})
    assert open_source(tmp_path).labels == ["cat", "dog"]


SPLITS = {
    "COCO": {
        "annotations/instances_train2017.json": coco("a.jpg"),
        "annotations/instances_val2017.json": coco("b.jpg"),
        "annotations/captions_val2017.json": '{"images": [], "annotations": []}',
        "train2017/a.jpg": None,
        "val2017/b.jpg": None,
    },
    "Roboflow's YOLO": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['cat', 'dog']",
        **dict.fromkeys(["train/images/a.jpg", "valid/images/b.jpg"]),
        **dict.fromkeys(["train/labels/a.txt", "valid/labels/b.txt"], LINES),
    },
    "YOLO's lists": {
        "data.yaml": "path: /gone\ntrain: one.txt\nval: [two.txt]\nnames: [cat, dog]",
        "one.txt": "./images/a.jpg",
        "two.txt": "C:\\set\\images\\b.jpg",
        **dict.fromkeys(["images/a.jpg", "images/b.jpg"]),
        **dict.fromkeys(["labels/a.txt", "labels/b.txt"], LINES),
    },
    "Pascal VOC": {
        "ImageSets/Main/train.txt": "a\n",
        "ImageSets/Main/val.txt": "b\n",
        "ImageSets/Main/trainval.txt": "a\nb\n",
        "ImageSets/Main/cat_val.txt": "a -1\nb  1\n",
        **dict.fromkeys(["JPEGImages/a.jpg", "JPEGImages/b.jpg"]),
        **dict.fromkeys(["Annotations/a.xml", "Annotations/b.xml"], voc()),
    },
}


@pytest.mark.parametrize("layout", SPLITS)
def test_splits(tmp_path, layout):
    written(tmp_path, SPLITS[layout])
    with pytest.raises(InputError, match="--split"):
        boxes_in(tmp_path)
    for split, stems in {"train": "aa", "validation": "bb", "all": "aabb"}.items():
        source = open_source(tmp_path, Hints(boxes=True, split=split))
        assert "".join(each.file[-5] for each in source) == stems


def test_yaml_keeps_the_names_of_classes_as_text(tmp_path):
    written(tmp_path, {"data.yaml": "names: [no, 007]", "a.txt": LINES, "a.jpg": None})
    assert boxes_in(tmp_path) == [("no", CAT), ("007", DOG)]


def is_white_within(item):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(item.read())))
    return np.mean(image.crop(tuple(np.multiply(item.box, image.size * 2)))) > 240


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG"])
def test_boxes_of_a_tool_that_ignored_exif_are_turned_with_their_images(tmp_path, format):
    photos = {f"{each}.{format}": photo(each, format) for each in range(1, 9)}
    written(tmp_path, photos | {"x.json": coco(*photos, boxes=[[20, 20, 80, 40]])})
    assert list(map(is_white_within, open_source(tmp_path, Hints(boxes=True)))) == [True] * 8


def test_boxes_of_a_tool_that_followed_exif_stay(tmp_path):
    text = coco("a.jpg", size=(100, 200), boxes=[[40, 20, 40, 80]])
    [item] = open_source(written(tmp_path, {"a.jpg": photo(6), "x.json": text}), Hints(boxes=True))
    assert is_white_within(item)


def test_bad_boxes_are_named_and_one_that_overhangs_is_clipped(tmp_path):
    boxes = [[20, 20, 0, 40], [200, 0, 10, 10], [], [100, -5, 120, 55]]
    written(tmp_path, {"a.jpg": None, "x.json": coco("a.jpg", "gone.jpg", boxes=boxes)})
    source = open_source(tmp_path, Hints(boxes=True))
    assert [each.box for each in source] == [DOG]
    causes = (
        "named gone.jpg",
        "a.jpg, box 1: The box is empty",
        "box 2: The box is out",
        "3: It has",
    )
    assert all(cause in text for cause, text in zip(causes, source.skipped, strict=True))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.json": coco("a.jpg", iscrowd=1)}, "no box to take.*crowds"),
        ({"x.json": coco("a.jpg", category_id=9)}, "no category has the id 9"),
        ({"x.json": coco("a.jpg")[:-9]}, "x.json is not valid JSON"),
        ({"x.json": coco("a.jpg"), "y.json": coco("a.jpg")}, "Both x.json and y.json"),
        ({"x.json": '[{"image_id": 1, "bbox": [0, 0, 1, 1]}]'}, "bare list of results"),
        ({"a.xml": voc()[:-9]}, "a.xml is not valid XML"),
        ({"a.txt": LINES, "classes.txt": "cat"}, "class 1, and only 1"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_doubt_stops_it(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        boxes_in(written(tmp_path, files | {"a.jpg": None}))


def test_megadetector(tmp_path):
    results = megadetector("site 1\\a.jpg")
    results["images"].append({"file": "c.jpg", "failure": "Failure image access"})
    path = written(tmp_path, {"site 1/a.jpg": None, "md.json": json.dumps(results)}) / "md.json"
    assert boxes_in(path) == [(None, CAT), ("person", DOG)]
    assert boxes_in(path, literal=True, category=["animal"]) == [("animal", CAT)]
    assert len(boxes_in(path, min_score=0)) == 3
    assert "c.jpg: MegaDetector failed" in open_source(path, Hints(boxes=True)).skipped[0]
    with pytest.raises(InputError, match=r"MegaDetector's format.*--boxes"):
        open_source(path)

    results = megadetector(detector_metadata={"typical_detection_threshold": 0.8})
    results["classification_categories"] = {"0": "fox", "1": "cat"}
    results["images"][0]["detections"][0]["classifications"] = [["0", 0.1], ["1", 0.9]]
    path.write_text(json.dumps(results))
    assert boxes_in(path) == [("cat", CAT)]


def answered(source, *labels):
    def answer(label):
        return Prediction.of([Ranked(label=label, probability=0.75)], 0.5, model_version="v1")

    return dict(zip((each.name for each in source), map(answer, labels), strict=False))


@pytest.mark.parametrize("write", [as_coco, as_megadetector])
@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco("a.jpg")},
        {"a.xml": voc()},
        {"a.txt": LINES, "classes.txt": "cat\ndog"},
        {"a.json": json.dumps(megadetector())},
    ],
    ids=["COCO", "VOC", "YOLO", "MegaDetector"],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_written_boxes_read_back_with_the_new_classes(tmp_path, files, write, orientation):
    lay_out(tmp_path, "", files | {"a.jpg": photo(orientation)})
    source = open_source(tmp_path, Hints(boxes=True))
    (path := tmp_path / "out.json").write_text(json.dumps(write(source, answered(source, *"xy"))))
    assert boxes_in(path) == [(label, it.box) for label, it in zip("xy", source, strict=True)]


def test_coco_keeps_its_ids(tmp_path):
    lay_out(tmp_path, "", {"a.jpg": photo(), "a.json": coco("a.jpg", score=0.5)})
    source = open_source(tmp_path, Hints(boxes=True))
    written = as_coco(source, answered(source, "dog", "fox"))
    keys = "id", "image_id", "category_id", "score", "detector_score"
    found = [tuple(map(each.get, keys)) for each in written["annotations"]]
    assert found == [(0, 5, 17, 0.75, 0.5), (1, 5, 18, 0.75, 0.5)]
    assert written["categories"][-1] == {"id": 18, "name": "fox"}


def test_megadetectors_file_loses_nothing(tmp_path):
    content = megadetector(detector="md_v5a.0.0.pt")
    content["images"].append({"file": "c.jpg", "failure": "Cannot open", "detections": None})
    lay_out(tmp_path, "", {"a.jpg": photo(), "a.json": json.dumps(content)})
    source = open_source(tmp_path, Hints(boxes=True, category=["animal"]))
    written = as_megadetector(source, answered(source, "fox"))
    content["images"][0]["detections"][0] |= {"classifications": [["1", 0.75]], "unknown": False}
    content["info"]["classifier"] = "dualnet v1"
    assert written == content | {"classification_categories": {"1": "fox"}}
