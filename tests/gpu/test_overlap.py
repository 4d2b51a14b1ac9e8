"""The host works ahead of the GPU. None of that needs a GPU to be right."""

import contextlib
import dataclasses
import threading
from unittest import mock

import pytest
import torch

from dualnet.model import graphs
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.training.loader import Loader
from dualnet_fast.training import learner as fast
from tests.support import CPU, ids_of, load_pictures, taught_learner, tiny

AHEAD = dataclasses.replace(CPU, loaders=3)


def test_a_loader_decodes_on_all_its_threads_unasked_and_keeps_the_order():
    all_at_work, ids = threading.Barrier(4, timeout=60), ids_of("red", "blue")

    def load(some):
        all_at_work.wait()
        return load_pictures(some)

    loading = Loader(load, AHEAD).start(ids)
    all_at_work.wait()
    assert loading().equal(load_pictures(ids))


def test_a_loaders_failure_reaches_the_step():
    with pytest.raises(ConnectionError):
        Loader(mock.Mock(side_effect=ConnectionError), AHEAD).start(["red-1"])()


@pytest.fixture
def learner():
    """It has 24 samples waiting, and notes each update and each start of loading."""
    recipe = tiny(fast_batch=4, replay_batch=4, rehearsals=0)
    learner = fast.FastLearner(DualNet(load_backbone(recipe), recipe, AHEAD), recipe, load_pictures)
    for id in ids_of("red", "green", "blue"):
        learner.learn(id, id.partition("-")[0])
    learner._update = mock.Mock(wraps=learner._update)
    learner._loader.start = mock.Mock(wraps=learner._loader.start)
    return learner


def plans_of(learner):
    return [each.args[0] for each in learner._update.call_args_list]


def test_each_steps_images_start_to_load_a_step_earlier(learner):
    for steps in range(1, 7):
        assert learner.step()
        assert learner._loader.start.call_count == steps + 1
    assert not learner.step()
    plans = plans_of(learner)
    assert sorted(it.id for plan in plans for it in plan.new) == sorted(
        ids_of("red", "green", "blue")
    )
    for plan in plans:
        assert plan.pixels().equal(load_pictures([it.id for it in plan.new + plan.replayed]))


@pytest.mark.parametrize("change", ["forget", "correct"])
@pytest.mark.parametrize("part", ["new", "replayed"])
def test_a_sample_that_changes_while_it_loads_is_not_trained_on_as_it_was(learner, change, part):
    assert all(learner.step() for _ in range(2))
    old = getattr(learner._next, part)[0]
    learner._update.reset_mock()
    learner.forget({old.id}) if change == "forget" else learner.learn(old.id, "grey")
    while learner.step():
        pass
    assert not any(old in plan.new + plan.replayed for plan in plans_of(learner))


def test_an_updates_logits_are_read_only_behind_the_next_pass(monkeypatch):
    learner, events = taught_learner(tiny(), CPU), []
    learner.state()
    learner.network.register_forward_hook(lambda *_: events.append("pass"))
    monkeypatch.setattr(
        fast, "fetch_later", lambda it: lambda: events.append("read") or it.detach()
    )
    assert learner.step()
    assert events == ["pass"]
    assert learner.step()
    assert events[:3] == ["pass", "pass", "read"]


def test_graphs_give_the_networks_features_for_any_number_of_images(monkeypatch):
    def record(forward, *_):
        """Like a graph, it reads and writes the memory that it was recorded with."""
        result = forward()
        return torch.no_grad()(lambda: result.copy_(forward()))

    monkeypatch.setattr(graphs, "record", record)
    for name in ("Stream", "current_stream", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, mock.Mock())
    monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
    recipe, pixels = tiny(), load_pictures(ids_of("red", "green", "blue"))
    network = DualNet(load_backbone(recipe), recipe, dataclasses.replace(CPU, batch=8)).eval()
    captured = graphs.Graphs(network, recipe.image_size)
    assert len(list(captured.capture())) == 4
    batches = pixels.split([1, 3, 20])
    features = torch.cat([captured.embed(each) for each in batches])
    torch.testing.assert_close(features, network.embed(pixels))
