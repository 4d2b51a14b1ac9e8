import copy
import json
import zipfile
from functools import partial

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional as F

from dualnet.errors import DualnetError
from dualnet.files import state_file
from dualnet.rules import Ewc, LearnedOptimizer, Rule, UpdatePredictor, learned
from dualnet.rules.importance import fisher_probe, mean_squared_gradients
from dualnet.rules.predictor import KIND, SHIPPED

with torch.random.fork_rng(devices=[]):
    RECURRENT = partial(LearnedOptimizer, predictor=UpdatePredictor(recurrent=True))
RULES = [Rule, partial(Ewc, strength=50), LearnedOptimizer, RECURRENT]


class Motley(nn.Module):
    """A weight of each awkward kind."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 6, 3, bias=False).to(memory_format=torch.channels_last)
        self.norm, self.head = nn.BatchNorm2d(6), nn.Linear(6, 4)
        self.scalar = nn.Parameter(torch.tensor(1.0))
        self.unused, self.empty = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(0))
        self.norm.bias.requires_grad = False

    def forward(self, images):
        maps = self.norm(self.convolution(images)).relu()
        return self.scalar * self.head(maps.mean(dim=(2, 3))) + self.empty.sum()


def batch(seed, dtype=torch.float32):
    draws = torch.Generator().manual_seed(seed)
    return torch.randn(8, 3, 5, 5, generator=draws).to(dtype), torch.randint(
        4, (8,), generator=draws
    )


def loss_of(model, seed):
    images, targets = batch(seed, model.scalar.dtype)
    return F.cross_entropy(model(images), targets)


def train(model, optimizer, seeds, scale=1):
    for seed in seeds:
        optimizer.zero_grad()
        (scale * loss_of(model, seed)).backward()
        optimizer.step()


def two_tasks(model, optimizer, scale=1):
    train(model, optimizer, range(3))
    optimizer.end_task(scale * loss_of(model, seed) for seed in range(3))
    train(model, optimizer, range(3, 6), scale)
    return model.state_dict()


@pytest.mark.parametrize("make", RULES)
def test_the_first_task_is_adams(make):
    model = Motley()
    twin = copy.deepcopy(model)
    train(model, make(model.parameters(), lr=0.01), range(3))
    train(twin, torch.optim.Adam(twin.parameters(), lr=0.01), range(3))
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("decay", "expected"), [(1, 5 + 4), (0.5, 2.5 + 4), (0, 4)])
def test_importance_is_carried_over_all_tasks(decay, expected):
    weight = nn.Parameter(torch.zeros(1))
    rule = Rule([weight], decay=decay)
    rule.end_task(slope * weight.sum() for slope in (1, -3))
    weight.data += 7
    with torch.no_grad():
        rule.end_task(2 * weight.sum() for _ in range(1))
    assert rule.state[weight] == {"importance": expected, "anchor": 7}
    with pytest.raises(ValueError, match="at least one batch"):
        rule.end_task([])


@pytest.mark.parametrize(("temperature", "p"), [(1, [0.8, 0.2, 0]), (2, [2 / 3, 1 / 3, 0])])
def test_a_probe_measures_the_fisher_information(temperature, p):
    logits = torch.tensor([4.0, 1, 0]).log().requires_grad_()
    probes = (fisher_probe(logits.expand(4, 3), temperature) for _ in range(2000))
    [measured] = mean_squared_gradients(probes, [logits])
    assert measured.tolist() == pytest.approx([each * (1 - each) for each in p], rel=0.1)


def test_ewc_descends_its_penalty():
    weight = nn.Parameter(torch.tensor([1.0, 1.0]))
    rule = Ewc([weight], lr=0.01, strength=10, plain=torch.optim.SGD)
    rule.end_task([2 * weight[0]])
    weight.data += 0.5
    rule.step(lambda: weight.sum().backward())
    assert weight.tolist() == pytest.approx([1.5 - 0.01 * (1 + 10 * 4 * 0.5), 1.5 - 0.01])


def test_a_learned_step_is_the_rate_times_the_predictors_output():
    predictor = UpdatePredictor(paper=True)
    nn.init.zeros_(predictor.last.weight)
    nn.init.constant_(predictor.last.bias, 3)
    fast, slow, still = (nn.Parameter(torch.ones(2)) for _ in range(3))
    groups = [{"params": [fast]}, {"params": [still], "lr": 0}]
    rule = LearnedOptimizer(groups, lr=0.1, predictor=predictor)
    rule.end_task([fast.sum()])
    rule.add_param_group({"params": [slow], "lr": 0.01})
    rule.step(lambda: (fast + slow + still).sum().backward())
    assert torch.cat([fast, slow, still]).tolist() == pytest.approx(
        [0.7] * 2 + [0.97] * 2 + [1] * 2
    )


@pytest.mark.parametrize("make", [LearnedOptimizer, RECURRENT])
def test_chunks_are_bounded_and_change_nothing(monkeypatch, make):
    model, sizes = Motley(), []
    twin = copy.deepcopy(model)
    whole = two_tasks(model, make(model.parameters()))
    monkeypatch.setattr(learned, "CPU_CHUNK", 7)
    rule = make(twin.parameters())
    step = rule.make
    rule.make = lambda move: sizes.append(move.inputs.shape[1]) or step(move)
    torch.testing.assert_close(two_tasks(twin, rule), whole)
    assert max(sizes) <= 7
    assert sum(sizes) == 3 * sum(w.numel() for w in twin.parameters() if w.grad is not None)
    assert (twin.unused.tolist(), twin.norm.bias.any()) == ([1, 1], False)


def test_a_predictor_that_is_made_recurrent_steps_as_before_and_forgets_its_state_with_the_task():
    model = Motley()
    twin = copy.deepcopy(model)
    rule = LearnedOptimizer(twin.parameters(), predictor=UpdatePredictor.load().made_recurrent())
    expected = two_tasks(model, LearnedOptimizer(model.parameters()))
    torch.testing.assert_close(two_tasks(twin, rule), expected)
    assert rule.state[twin.head.weight]["recurrent 0"].all()
    rule.end_task([loss_of(twin, 0)])
    assert rule.state[twin.head.weight].keys() == {"importance", "anchor"}


@pytest.mark.parametrize("make", [LearnedOptimizer, RECURRENT])
def test_the_scale_of_the_loss_does_not_matter(make):
    model = Motley().double()
    twin = copy.deepcopy(model)
    scaled = two_tasks(twin, make(twin.parameters()), scale=1024)
    torch.testing.assert_close(scaled, two_tasks(model, make(model.parameters())))


def test_a_task_with_no_gradient_leaves_the_steps_finite():
    model = Motley()
    weights = two_tasks(model, LearnedOptimizer(model.parameters()), scale=0)
    assert all(each.isfinite().all() for each in weights.values())


@pytest.mark.parametrize("make", RULES)
@pytest.mark.parametrize("tasks_ended", [0, 2])
def test_a_saved_rule_goes_on_exactly(make, tasks_ended, tmp_path):
    model = Motley()
    rule = make(model.parameters(), lr=0.01)
    for _ in range(tasks_ended):
        two_tasks(model, rule)
    train(model, rule, range(2))
    rule.save(tmp_path / "rule.safetensors")
    twin = copy.deepcopy(model)
    resumed = make(twin.parameters())
    resumed.load(tmp_path / "rule.safetensors")
    for each in ((model, rule), (twin, resumed)):
        torch.optim.lr_scheduler.ConstantLR(each[1], factor=0.5)
        train(*each, range(6, 9))
    torch.testing.assert_close(twin.state_dict(), model.state_dict())
    assert resumed.tasks_ended == tasks_ended


@pytest.mark.parametrize("make", RULES)
def test_a_deep_copy_goes_on_exactly(make):
    model = Motley()
    two_tasks(model, rule := make(model.parameters()))
    torch.optim.lr_scheduler.ConstantLR(rule, factor=0.5)
    twin, copied = copy.deepcopy((model, rule))
    assert copied.plain.param_groups is copied.param_groups
    torch.testing.assert_close(two_tasks(twin, copied), two_tasks(model, rule))


def test_the_state_of_another_rule_or_model_is_refused(tmp_path):
    Ewc(nn.Linear(2, 3).parameters(), strength=1).save(tmp_path / "rule")
    with pytest.raises(DualnetError, match="not a saved LearnedOptimizer"):
        LearnedOptimizer(nn.Linear(2, 3).parameters()).load(tmp_path / "rule")
    with pytest.raises(DualnetError, match="a model with other weights"):
        Ewc(nn.Linear(3, 2).parameters(), strength=1).load(tmp_path / "rule")


def test_importance_adds_up_in_half_precision_and_must_be_finite():
    weight = nn.Parameter(torch.ones(1, dtype=torch.bfloat16))
    rule = Rule([weight])
    rule.end_task(16 * weight.sum() for _ in range(1000))
    with pytest.raises(DualnetError, match="not finite"):
        rule.end_task([torch.nan * weight.sum()])
    assert (rule.state[weight]["importance"], rule.tasks_ended) == (256, 1)


def test_anchors_follow_another_learners_updates():
    weight = nn.Parameter(torch.ones(1))
    rule = Rule([weight])
    rule.end_task([weight.sum()])
    weight.data += 2
    with rule.anchors_following():
        weight.data += 10
    assert (weight, rule.state[weight]["anchor"]) == (13, 11)


def test_a_predictor_of_an_earlier_format_loads_whole(tmp_path, pytestconfig):
    earlier = pytestconfig.rootpath / "tests" / "stored" / "format-2" / "predictor.safetensors"
    UpdatePredictor.load(earlier).save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == SHIPPED.read_bytes()


def test_the_shipped_predictor_is_small_and_survives_a_copy(tmp_path):
    UpdatePredictor.load().save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == SHIPPED.read_bytes()
    assert SHIPPED.stat().st_size < 10_000


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", "as torch.save writes it")


def newer(file):
    safetensors.torch.save_file({}, file, {KIND: json.dumps({"format": 99})})


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda file: None, "Cannot read .* No such file"),
        (lambda file: file.mkdir(), "Cannot read .* Is a directory"),
        (lambda file: file.touch(), "damaged, or is not a dualnet update predictor"),
        (lambda file: file.write_bytes(SHIPPED.read_bytes()[:-9]), "damaged"),
        (lambda file: file.write_text("version https://git-lfs.github.com/spec/v1"), "is not a"),
        (zipped, "is not a dualnet update predictor in safetensors"),
        (lambda file: safetensors.torch.save_file({"w": torch.ones(1)}, file), "but not a dualnet"),
        (lambda file: Rule(Motley().parameters()).save(file), "but not a dualnet update predictor"),
        (lambda file: state_file.save(file, KIND, {"paper": True}), "does not have the layers"),
        (newer, "newer dualnet, in format 99"),
    ],
)
def test_a_bad_predictor_file_is_named(tmp_path, write, cause):
    write(tmp_path / "h.safetensors")
    with pytest.raises(DualnetError, match=cause) as caught:
        UpdatePredictor.load(tmp_path / "h.safetensors")
    assert "h.safetensors" in str(caught.value)


def test_no_flipped_bit_gives_another_predictor(tmp_path):
    whole, file, digests = SHIPPED.read_bytes(), tmp_path / "h", []
    for place in range(0, len(whole), 13):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :])
        try:
            digests.append(UpdatePredictor.load(file).digest())
        except DualnetError:
            continue
    assert set(digests) <= {UpdatePredictor.load().digest()}
