import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dualnet.errors import InputError
from dualnet.sources import Item, Source, open_source

EXPECTED = [("007", b"one"), ("café", b"two")]


def read(path):
    source = open_source(path)
    items = [(item.label, item.read()) for item in source]
    assert source.labels == [label for label, _ in items]
    return items


@pytest.fixture
def photos(tmp_path):
    files = {"007/a.JPG": b"one", "cafe\u0301/june/b.png": b"two", "007/.DS_Store": b""}
    files |= {"README.txt": b"", "__MACOSX/007/a.JPG": b"", "007/Thumbs.db": b""}
    for name, content in files.items():
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "photos"


def test_folder(photos):
    assert read(photos) == EXPECTED


@pytest.mark.parametrize("inside", [".", "photos"])
def test_zip_of_a_folder_or_of_its_contents(photos, tmp_path, inside):
    root = photos if inside == "." else tmp_path
    shutil.make_archive(tmp_path / "set", "zip", root, inside)
    assert read(tmp_path / "set.zip") == EXPECTED


def test_a_folder_of_splits_is_not_taken_for_classes(photos, tmp_path):
    photos.rename(tmp_path / "train")
    with pytest.raises(InputError, match="splits"):
        open_source(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "path,label\n007/a.JPG,007\ncafe\u0301/june/b.png,café\n",
        "\ufeffSet;\r\n\r\nLabel;File Name\r\n007;007\\a.JPG\r\n;\r\n café ;cafe\u0301/june/b.png",
        'image\tclass\tnote\n"007/a.JPG"\t007\t"a\nb"\ncafe\u0301/june/b.png\tcafé\n',
    ],
)
def test_csv_as_people_save_it(photos, text):
    (photos / "labels.csv").write_bytes(text.encode())
    assert read(photos / "labels.csv") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"007/a.JPG,007\n", "needs a header"),
        (b"path,label\n007/a.JPG,caf\xe9\n", "not UTF-8"),
        (b"path,label\n007/a.JPG,red, ripe\n", "line 2 has more cells"),
        (b'path,label\n007/a.JPG,"red\n007/b.JPG,blue\n', "open quote"),
        (b"path,label\n", "no images"),
    ],
)
def test_bad_csv_is_explained(photos, content, cause):
    (photos / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_source(photos / "labels.csv")


@pytest.mark.parametrize(
    ("labels", "names"), [(["007", "café", None], []), ([1, 0, -1], ["café", "007"])]
)
def test_parquet_with_text_or_numbered_labels(tmp_path, labels, names):
    images = [{"bytes": content, "path": None} for content in (b"one", b"two", b"three")]
    description = json.dumps({"info": {"features": {"label": {"names": names}}}})
    table = pa.table({"image": images, "label": labels}, metadata={"huggingface": description})
    pq.write_table(table, tmp_path / "set.parquet")
    assert read(tmp_path / "set.parquet") == [*EXPECTED, (None, b"three")]


@pytest.mark.parametrize("name", ["set.zip", "set.parquet", "set.xlsx"])
def test_a_file_of_the_wrong_kind_is_named(tmp_path, name):
    (tmp_path / name).write_text("hello")
    with pytest.raises(InputError, match=f"{name} is not a"):
        open_source(tmp_path / name)


@pytest.mark.parametrize(("size", "picked"), [(0, ""), (2, "01"), (7, "0135")])
def test_a_spread_reaches_the_end(size, picked):
    source = Source.of([Item(str(at), str(at), bytes) for at in range(size)])
    assert source.spread(4).labels == list(picked)
