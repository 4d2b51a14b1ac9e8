"""Groups of unlabelled samples."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from dualnet.schemas.messages import Seen
from dualnet.stores.edits import Edits, Incoming
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from dualnet.stores.teacher import MOST_UNLABELED, TeacherStore
from dualnet_fast.monitoring.review import ReviewQueue
from dualnet_fast.monitoring.sorter import Sorter, cluster
from tests.support import load_pictures, save_timm
from tests.unit.support import make


@pytest.fixture
def pool(redis):
    def store(ids):
        Edits(redis, Bounds(unlabeled=10**6)).add([Incoming(id, id, id) for id in ids])

    index, samples, teacher = make().index, SampleStore(redis), TeacherStore(redis)
    sorter = Sorter(index, ReviewQueue(index, samples.images_of), samples, teacher)
    return SimpleNamespace(store=store, samples=samples, teacher=teacher, sorter=sorter)


def members(groups):
    return [set(each.ids) for each in groups.groups]


def test_a_cluster_lists_its_rows_from_the_centre_outwards():
    angles = torch.tensor([0.0, 0.1, 0.3, 2.0, 2.1, 2.3, 2.4, 2.19])
    found = cluster(torch.stack([angles.cos(), angles.sin()], dim=1), 2)
    assert sorted(found) == [[1, 0, 2], [7, 4, 5, 3, 6]]


@pytest.mark.parametrize("rows", [0, 1, 2, 30])
def test_every_row_is_in_one_cluster_even_if_all_are_the_same(rows):
    found = cluster(F.normalize(torch.ones(rows, 4)), 5)
    assert len(found) <= 5
    assert sorted(row for each in found for row in each) == list(range(rows))


def test_the_teacher_decides_unless_it_has_stopped_short(pool):
    pool.store(ids := [f"{colour}-{seed}" for seed in range(3) for colour in ("red", "blue")])
    by_seed = {
        Seen(at + 1, id): torch.eye(3)[int(id[-1])].half().numpy().tobytes()
        for at, id in enumerate(ids)
    }
    assert pool.sorter.groups(2, 60).model_dump() == {"groups": [], "waiting": 6}
    pool.teacher.put(dict(list(by_seed.items())[:4]))
    found = pool.sorter.groups(2, 60)
    assert (sorted(map(sorted, members(found))), found.waiting) == (
        [["blue-0", "red-0"], ["blue-1", "red-1"]],
        2,
    )

    pool.samples.pause_slow_learner(True)
    assert set(ids[::2]) in members(pool.sorter.groups(2, 60))
    pool.teacher.put(by_seed)
    assert set(ids[:2]) in members(pool.sorter.groups(3, 60))


def test_a_large_store_is_grouped_a_part_at_a_time(pool):
    pool.store([str(number) for number in range(MOST_UNLABELED + 100)])
    assert pool.sorter.groups(50, 0).waiting == MOST_UNLABELED


def test_a_transformer_groups_by_its_class_token(tmp_path):
    save_timm(tmp_path, "test_vit", img_size=32)
    network = make(backbone=str(tmp_path)).model.encoder.network
    pixels = load_pictures(["red-0", "blue-0"])
    _, token = network.backbone(network.backbone.normalize(network.hardware.images(pixels)))
    torch.testing.assert_close(network.class_token(network.embed(pixels)), F.normalize(token))
