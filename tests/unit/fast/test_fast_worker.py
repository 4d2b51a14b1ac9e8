"""What the fast learner's worker makes of its checkpoints, with its loops turned by hand."""

import pytest
import torch

from dualnet.files import model_folder
from dualnet.settings import Settings
from dualnet.stores.edits import Edits, Incoming
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from dualnet_fast.worker import FastWorker
from tests.support import TINY, picture


@pytest.fixture
def edits(redis):
    edits = Edits(redis, Bounds(labeled=9, unlabeled=9, classes=9))
    edits.add([Incoming(colour, colour, picture(colour), colour) for colour in ("red", "blue")])
    return edits


@pytest.fixture
def start(tmp_path, redis_url):
    def start():
        urls = {"redis_url": redis_url, "volatile_redis_url": redis_url}
        worker = FastWorker(model_folder.prepare(Settings(**TINY, **urls, data_dir=tmp_path)))
        worker.loops[0].turn()
        return worker

    yield start
    torch.set_num_threads(1)


def test_a_pin_whose_checkpoint_was_not_written_is_in_the_next(edits, start):
    start().close(keep=True)
    worker = start()
    next(worker.pin("current", after=0))
    worker.close(keep=True)
    resumed = start()
    resumed.close(keep=False)
    assert resumed.classifier.pinned


def test_an_old_copy_of_the_model_hears_of_deletions_whose_events_are_gone(redis, edits, start):
    start().close(keep=True)
    edits.delete("red")
    SampleStore(redis).trim_events(through=edits.last_event)
    resumed = start()
    resumed.close(keep=False)
    assert resumed.classifier.serving.classes == {"blue": 1}
