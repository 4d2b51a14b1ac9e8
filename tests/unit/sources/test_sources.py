import json
import shutil
import tracemalloc
import zipfile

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


def test_a_zip_with_backslashes_and_any_script(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.ZIP", "w") as archive:
        archive.writestr("набор\\猫\\قطة.HEIC", b"one")
        archive.writestr("набор\\γάτα\\", b"")
        archive.writestr("__MACOSX/набор/猫/._قطة.HEIC", b"")
    assert read(tmp_path / "set.ZIP") == [("猫", b"one")]


def test_a_link_that_leads_back_up_is_not_followed(photos):
    (photos / "007" / "all").symlink_to(photos)
    assert read(photos) == EXPECTED


def test_a_large_source_takes_little_memory(tmp_path):
    for number in range(10_000):
        (tmp_path / f"IMG_{number}.JPG").touch()
    rows = (f"IMG_{number}.JPG,class {number % 9}" for number in range(10_000))
    (tmp_path / "set.csv").write_text("\n".join(["path,label", *rows]))
    tracemalloc.start()
    source = open_source(tmp_path / "set.csv")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held / len(source) < 300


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


@pytest.mark.parametrize(("on_disk", "typed"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_csv_finds_a_file_however_its_accents_are_spelled(tmp_path, on_disk, typed):
    (tmp_path / f"{on_disk}.png").write_bytes(b"one")
    (tmp_path / "set.csv").write_text(f"path,label\n{typed}.png,a", encoding="utf-8")
    assert [item.read() for item in open_source(tmp_path / "set.csv")] == [b"one"]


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


def parquet(tmp_path, labels, names):
    images = [{"bytes": content, "path": None} for content in (b"one", b"two", b"three")]
    description = json.dumps({"info": {"features": {"label": {"names": names}}}})
    table = pa.table({"image": images, "label": labels}, metadata={"huggingface": description})
    pq.write_table(table, tmp_path / "set.parquet")
    return tmp_path / "set.parquet"


@pytest.mark.parametrize(
    "labels", [["007", "café", None], [1, 0, -1], [1.0, 0.0, float("nan")]], ids=str
)
def test_parquet_with_text_or_numbered_labels(tmp_path, labels):
    assert read(parquet(tmp_path, labels, ["café", "007"])) == [*EXPECTED, (None, b"three")]


@pytest.mark.parametrize(
    ("labels", "cause"), [([0, 1, 2], "label 2, but no name"), ([[0], [1], [0, 1]], "several")]
)
def test_parquet_labels_that_name_no_one_class_are_refused(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        open_source(parquet(tmp_path, labels, ["café", "007"]))


@pytest.mark.parametrize("name", ["set.zip", "set.parquet", "set.xlsx", "set.tar.gz", "set.json"])
def test_a_file_of_the_wrong_kind_is_named(tmp_path, name):
    (tmp_path / name).write_text("hello")
    with pytest.raises(InputError, match=f"{name} is not a"):
        open_source(tmp_path / name)


@pytest.mark.parametrize(("size", "picked"), [(0, ""), (2, "01"), (7, "0135")])
def test_a_spread_reaches_the_end(size, picked):
    source = Source.of([Item(str(at), str(at), bytes) for at in range(size)])
    assert source.spread(4).labels == list(picked)


def test_in_a_zip_only_the_names_of_classes_must_be_utf8(tmp_path):
    file = tmp_path / "from windows.zip"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("dog/m?de.jpg", "tired")
    file.write_bytes(file.read_bytes().replace(b"m?de", "müde".encode("cp437")))
    assert [(item.label, item.read()) for item in open_source(file)] == [("dog", b"tired")]
    file.write_bytes(file.read_bytes().replace(b"dog/", "dög/".encode("cp437")))
    with pytest.raises(InputError, match="not UTF-8"):
        open_source(file)


def test_a_huge_stray_file_is_not_read(tmp_path):
    with (tmp_path / "scan.tif").open("wb") as file:
        file.truncate(2**33)
    [item] = open_source(tmp_path)
    with pytest.raises(OSError, match="8192 MiB"):
        item.read()
