"""What was stored opens whole in a later release."""

import io
import shutil
import zipfile
from collections import Counter
from datetime import datetime

import pytest
from PIL import Image

from dualnet import Client
from dualnet.files.formats import FORMAT
from dualnet.images import small_copy
from dualnet.schemas import Status
from dualnet.settings import Settings
from dualnet_cli.launch.restore import restore_backup
from tests.http.support import client_here
from tests.parts import part
from tests.service.support import names
from tests.stored.make import (
    BOX,
    CAMERA,
    CLEARED,
    CORRECTED,
    HERE,
    LINE,
    PART,
    PART_SIZE,
    PROJECT,
    PROJECT_KEY,
    SCENE,
    SMALLEST,
    TAGGED,
    TAUGHT,
)
from tests.support import picture


def from_data_folder(stored, home):
    """Returns the classes that came after the stored status."""
    shutil.unpack_archive(stored / "data-folder.zip", home)
    return {"blue": 4}


def from_backup(stored, home):
    restore_backup(stored / "backup.zip", Settings(data_dir=home))
    return {}


def assert_the_project_is_whole(url, format):
    with Client(url, PROJECT_KEY, project=PROJECT) as client:
        assert names(client, "yellow", "grey") == ("yellow", "grey")
        assert (client.status().pinned, client.settings()["max_classes"]) == (True, 7)
        assert client.settings()["smooth_positions"] == (format >= 4)
        assert client.classes() == {"grey": 5, "yellow": 5}
        assert client.projects.list()[1].has_key


def assert_the_line_is_whole(url):
    with Client(url, project=LINE) as client:
        [kept] = client.history.list(id=PART, heatmap=True)
        assert (kept.verdict, kept.score > 1, bool(kept.heatmap)) == ("fail", True, True)
        client.unpin()
        client.wait()
        client.download_model(pinned := io.BytesIO(), kept.revision)
        assert zipfile.is_zipfile(pinned)
        assert client.status().classes == {"good": 8}
        verdicts = client.predict([part(0, size=PART_SIZE), part(99, "rust", size=PART_SIZE)])
        assert [each.defect.verdict for each in verdicts] == ["pass", "fail"]
        assert client.original("good-0") == small_copy(part(0, size=PART_SIZE), 256)


def assert_the_tags_are_whole(url):
    with Client(url, project=TAGGED) as client:
        assert [each.labels for each in client.samples()] == [[], ["sea", "sky"], ["sky"]]
        assert (client.sample(SCENE.id).box, client.original(SCENE.id)) == (BOX, SCENE.image)
        assert {each.label for each in client.predict(picture("green")).tags} == {"sea", "sky"}


def assert_the_traces_are_whole(client):
    [kept] = client.history.list(source=CAMERA)
    assert client.original(kept.id) == picture("grey", 400)
    assert client.cameras.report(CAMERA, []).drawn == {"gate": BOX}
    assert [each.label for each in client.sample(CLEARED.id).history] == ["red", None]
    assert client.sample(CORRECTED.id).confirmed
    assert client.audit(1).audits == 1
    assert CLEARED.id not in {id for each in client.confident(0).groups for id in each.ids}


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
@pytest.mark.parametrize("bring", [from_data_folder, from_backup])
def test_every_format_opens_whole(tmp_path, format, bring):
    stored = HERE / f"format-{format}"
    then = Status.model_validate_json((stored / "status.json").read_bytes())
    classes = then.classes | bring(stored, tmp_path)
    with client_here(tmp_path, **TAUGHT if then.slow.teacher.name else SMALLEST) as client:
        resumed = client.status()
        assert resumed.slow.steps >= then.slow.steps > 0
        assert resumed.fast.steps >= then.fast.steps > 0
        client.wait()
        now = client.status()
        assert (now.classes, now.stream.unlabeled) == (classes, then.stream.unlabeled)
        assert (now.model_version, now.warnings) == (then.model_version, [])
        assert (now.pinned, now.slow.paused) == (then.pinned, then.slow.paused)
        assert now.slow.teacher.seen == then.slow.teacher.seen
        assert now.revision == then.revision or format < 3  # The pin has its guesses.
        assert client.settings()["smooth_positions"] == (format >= 4)
        client.projects.create("new")
        with Client(client.url, project="new") as new:
            assert new.settings()["smooth_positions"]
        client.projects.delete("new")
        client.unpin()
        assert names(client, *classes) == tuple(classes)
        known, stranger = client.predict([picture("red", 3), picture("yellow")])
        assert known.novelty < 1 < stranger.novelty
        assert names(client, "red", task=CORRECTED.task) == (CORRECTED.label,)
        sample, described = client.sample(CORRECTED.id), (CORRECTED.name, CORRECTED.metadata)
        assert (sample.name, sample.metadata) == (described if format >= 3 else (None, {}))
        assert client.test_classes() == ({"red": 1} if format >= 3 else {})
        assert "is trained on" in client.add_tests([CORRECTED]).results[0].error
        assert client.learn([CORRECTED._replace(label="red")]).accepted == 0
        [sample] = client.samples(metadata=CORRECTED.metadata)  # Sending again adds what it lacked.
        assert (sample.name, sample.metadata) == described

        assert Counter(each.label for each in client.samples()) == classes | {
            None: now.stream.unlabeled
        }
        if format >= 3 and bring is from_data_folder:
            assert_the_project_is_whole(client.url, format)
        if format >= 4 and bring is from_data_folder:
            assert_the_line_is_whole(client.url)
            assert_the_tags_are_whole(client.url)
        if format >= 4:
            assert_the_traces_are_whole(client)
        assert all(Image.open(io.BytesIO(client.original(it.id))).load() for it in client.samples())
        assert client.rename_class("red", "rouge") == classes["red"]
        since = datetime.now()
        client.label(CORRECTED.id, "lime")
        assert client.take_back(since, restore=True) == 1
        assert client.sample(CORRECTED.id).label == CORRECTED.label
        client.wait()
        assert names(client, "red") == ("rouge",)
