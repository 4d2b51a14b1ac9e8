import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from dualnet.rules import Ewc, LearnedOptimizer, Rotated, end_task_and_rotate

INPUTS = 12


def make_model():
    return nn.Sequential(Rotated(nn.Linear(INPUTS, 16)), nn.Tanh(), Rotated(nn.Linear(16, 3)))


def task(seed):
    """Inputs in a plane of their own, which every input takes part in."""
    draws = torch.Generator().manual_seed(seed)
    places = torch.randn(64, 2, generator=draws)
    return places @ torch.randn(2, INPUTS, generator=draws), places.argmax(dim=1)


def end(model, optimizer, inputs):
    end_task_and_rotate(model, optimizer, (optimizer.probe(model(inputs)) for _ in range(8)))


def fit(model, optimizer, inputs, targets):
    for _ in range(150):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs), targets)
        loss.backward()
        optimizer.step()
    return loss.item()


@pytest.mark.parametrize("kind", [Ewc, LearnedOptimizer])
def test_rotating_changes_no_output_and_anchors_the_turned_weights(kind):
    model, others = make_model(), torch.randn(5, 7, INPUTS)
    optimizer, before = kind(model.parameters(), strength=1), model(others)
    for seed in range(3):
        end(model, optimizer, task(seed)[0])
    torch.testing.assert_close(model(others), before)
    assert not torch.allclose(model[0].basis, torch.eye(INPUTS))
    assert all(torch.equal(optimizer.state[it]["anchor"], it) for it in model.parameters())


@pytest.mark.parametrize(("decay", "held"), [(1, [2, 4, 6]), (0, [2, 2, 2])])
def test_only_the_directions_that_tasks_took_are_important(decay, held):
    model = make_model()
    optimizer, counts = Ewc(model.parameters(), strength=1, decay=decay), []
    for seed in range(3):
        end(model, optimizer, task(seed)[0])
        importance = optimizer.state[model[0].layer.weight]["importance"]
        assert torch.equal(importance, importance[:1].expand_as(importance))
        counts.append(int((importance[0] > 1e-4 * importance.max()).sum()))
    assert counts == held


def test_rotating_keeps_the_total_importance():
    model = make_model()
    twin = copy.deepcopy(model)
    ours, theirs = (Ewc(each.parameters(), strength=1) for each in (model, twin))
    for inputs, _ in map(task, range(2)):
        end_task_and_rotate(model, ours, (model(inputs).sum() for _ in range(1)))
        theirs.end_task([twin(inputs).sum()])
    totals = [[each["importance"].sum() for each in it.state.values()] for it in (ours, theirs)]
    torch.testing.assert_close(*totals, rtol=1e-4, atol=0)


def test_rotated_ewc_learns_a_task_where_plain_ewc_of_its_strength_is_stuck():
    old, new = task(0), task(1)

    def losses(end_task):
        torch.manual_seed(0)
        model = make_model()
        optimizer = Ewc(model.parameters(), lr=0.01, strength=1e5, temperature=100)
        fit(model, optimizer, *old)
        end_task(model, optimizer, old[0])
        return fit(model, optimizer, *new), F.cross_entropy(model(old[0]), old[1]).item()

    def end_plainly(model, optimizer, inputs):
        optimizer.end_task(optimizer.probe(model(inputs)) for _ in range(8))

    assert max(losses(end)) < 0.15
    assert losses(end_plainly)[0] > 0.5


def test_frozen_and_unused_layers_stay_as_they_are():
    model = nn.ModuleDict({"used": make_model(), "unused": Rotated(nn.Linear(4, 4, bias=False))})
    model.used[0].requires_grad_(False)
    optimizer = Ewc(model.parameters(), strength=1)
    end_task_and_rotate(model, optimizer, (model.used(task(0)[0]).sum() for _ in range(1)))
    layers = *model.used[::2], model.unused
    assert [torch.equal(it.basis, torch.eye(len(it.basis))) for it in layers] == [True, False, True]


def test_a_saved_model_and_optimiser_go_on_alike(tmp_path):
    model, twin = make_model(), make_model()
    ours, theirs = (Ewc(each.parameters(), strength=10) for each in (model, twin))
    end(model, ours, task(0)[0])
    ours.save(tmp_path / "optimizer")
    twin.load_state_dict(model.state_dict())
    theirs.load(tmp_path / "optimizer")
    assert fit(model, ours, *task(1)) == fit(twin, theirs, *task(1))


def test_losses_that_were_computed_beforehand_are_refused():
    model = make_model()
    optimizer, outputs = Ewc(model.parameters(), strength=1), [model(task(0)[0])]
    with pytest.raises(ValueError, match="generator that runs the model"):
        end_task_and_rotate(model, optimizer, map(optimizer.probe, outputs))
    assert not optimizer.tasks_ended


def test_a_layer_that_is_frozen_later_keeps_its_basis():
    model = make_model()
    optimizer = Ewc(model.parameters(), strength=1, decay=0.5)
    end(model, optimizer, task(0)[0])
    basis = model[0].requires_grad_(False).basis.clone()
    end(model, optimizer, task(1)[0])
    assert torch.equal(model[0].basis, basis)


def test_a_compiled_model_is_rotated():
    model, inputs = make_model(), task(0)[0]
    compiled = torch.compile(model, backend="eager")
    compiled(inputs)
    end(compiled, Ewc(model.parameters(), strength=1), inputs)
    assert not torch.allclose(model[0].basis, torch.eye(INPUTS))


def test_a_turn_under_autocast_is_exact():
    model, inputs = make_model(), task(0)[0]
    before = model(inputs)
    with torch.autocast("cpu"):
        end(model, Ewc(model.parameters(), strength=1), inputs)
        torch.testing.assert_close(model(inputs).float(), before, atol=0.05, rtol=0)
    torch.testing.assert_close(model(inputs), before)


def test_a_model_in_float64_keeps_its_precision():
    model, inputs = make_model().double(), task(0)[0].double()
    before = model(inputs)
    end(model, Ewc(model.parameters(), strength=1), inputs)
    torch.testing.assert_close(model(inputs), before, atol=1e-12, rtol=0)
