import pytest

from dualnet_cli.ray_cluster import gpus_for_each


@pytest.mark.parametrize(("available", "each"), [(0, 0), (1, 0.5), (2, 1), (8, 1)])
def test_learners_have_a_gpu_each_or_share_one(available, each):
    assert gpus_for_each(available) == each
