import contextlib
import json

import pytest
import torch

from dualnet.errors import DualnetError
from dualnet_bench.continual.campaign import plan_of
from dualnet_bench.continual.catalogue import Catalogue
from dualnet_bench.continual.methods import TASK_AWARE
from dualnet_bench.continual.plan import Method, Schedule, Stream
from dualnet_bench.continual.results import Shelf
from dualnet_bench.continual.run import run
from dualnet_bench.continual.setups import Setup, rate
from dualnet_bench.continual.student import Student
from tests.bench.support import bench, write_colours
from tests.support import TINY
from tests.unit.model.test_backbones import save_dinov2

SETUP = Setup(
    Stream(data="cifar100-20", tasks=2),
    Schedule(rounds=1),
    TINY | {"preset": "paper", "width": 4, "projector_warmup": 0, "updates_per_batch": 1},
)
FLAGS = ["--set=width=4", "--set=slow_batch=4", "--tasks=2"]


class StoppedError(Exception):
    pass


@pytest.fixture
def finish(root, tmp_path_factory, monkeypatch):
    """Runs a setup, and gives its result, its last weights and the turns that it took."""
    catalogue = Catalogue(root)
    students, build = [], Student.__init__

    def note(student, *arguments):
        build(student, *arguments)
        students.append(student)

    monkeypatch.setattr(Student, "__init__", note)

    def finish(setup, seed=0, out=None, stop_at=None):
        turns = []

        def advance(count):
            turns.append(count)
            if sum(turns) == stop_at:
                raise StoppedError

        shelf = Shelf(out or tmp_path_factory.mktemp("out"))
        result = run(
            plan_of(setup, seed), catalogue, shelf, lambda *_: contextlib.nullcontext(advance)
        )
        return result, students[-1].fast.average.learned(), len(turns) - 1

    return finish


@pytest.fixture(scope="module")
def dinov2(tmp_path_factory):
    save_dinov2(folder := tmp_path_factory.mktemp("dinov2"))
    return folder


def same(weights, others):
    return all(torch.equal(weights[name], others[name]) for name in weights)


@pytest.mark.parametrize(
    "setup",
    [
        SETUP.but(labeled=0.5, unlabeled_memory=15, objective="byol"),
        SETUP.but(task_aware=True, staleness=3),
        SETUP.but(preset="scratch"),
        SETUP.but(Method.derpp_aug),
        SETUP.but(Method.cls_er),
        SETUP.but(Method.ctn, task_aware=True),
        SETUP.but(Method.cassle),
        SETUP.but(Method.hat, task_aware=True, fast_optimizer="adamw"),
        SETUP.but(Method.ewc, task_aware=True, epochs=2, fast_optimizer="adamw"),
        SETUP.but(Method.er, update_rule="learned", fast_optimizer="adamw", **rate(1e-3)),
    ],
    ids=lambda setup: setup.method,
)
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(finish, tmp_path, setup):
    unbroken, weights, turns = finish(setup)
    with pytest.raises(StoppedError):
        finish(setup, out=tmp_path, stop_at=turns - 1)
    resumed, resumed_weights, resumed_turns = finish(setup, out=tmp_path)
    assert resumed_turns == turns / 2
    assert resumed.model_dump(exclude={"seconds"}) == unbroken.model_dump(exclude={"seconds"})
    assert same(weights, resumed_weights)


def test_the_seed_the_slow_learner_and_its_schedule_all_count(finish):
    _, weights, _ = finish(SETUP)
    assert not same(weights, finish(SETUP, seed=1)[1])
    for changes in ({"slow_rate": 1e-2}, {"staleness": 2}):
        assert not same(weights, finish(SETUP.but(**changes))[1])


QUICK = SETUP.but(data="mnist", backbone="mlp", width=32, flip=0, updates_per_batch=3)
QUICK = QUICK.but(fast_optimizer="adamw", **rate(3e-3))


NO_REPLAY = {Method.finetune, Method.ewc, Method.online_ewc, Method.cassle, Method.hat}


@pytest.mark.parametrize("method", sorted(set(Method) - NO_REPLAY))
def test_methods_keep_the_first_task(finish, method):
    setup = QUICK.but(method, task_aware=method in TASK_AWARE, gates="identity")
    result, _, _ = finish(setup.but(epochs=4, slow_rate=1e-5))
    assert min(result.matrix[-1]) > 30
    assert result.acc > 60


@pytest.mark.parametrize("method", [Method.dualnet_plus, Method.ctn, Method.cassle, Method.ewc])
def test_methods_run_on_the_default_kind_of_backbone(finish, dinov2, method):
    settings = {"backbone": str(dinov2), "image_size": 28, "slow_batch": 4, "rehearsals": 0}
    setup = Setup(SETUP.stream, Schedule(rounds=1), settings).but(method, per_class=8)
    if method in TASK_AWARE:
        setup = setup.but(task_aware=True, serving="latest")
    result, _, _ = finish(setup)
    assert (len(result.matrix[-1]), result.skipped) == (2, 0)
    assert result.flops


def test_finetuning_forgets(finish):
    result, _, _ = finish(QUICK.but(Method.finetune, epochs=4))
    assert result.la >= 90
    assert result.matrix[-1][0] < 30


@pytest.mark.parametrize(("method", "decay"), [(Method.ewc, 1), (Method.online_ewc, 0.9)])
def test_ewc_is_the_services_rule(method, decay):
    recipe = plan_of(QUICK.but(method, strength=7), seed=0).recipe
    assert (recipe.update_rule, recipe.ewc_strength, recipe.importance_decay) == ("ewc", 7, decay)


@pytest.mark.parametrize("labeled", [1, 0.5])
def test_matched_replay_spends_what_dualnet_does(finish, labeled):
    setup = SETUP.but(tasks=1, width=8, slow_batch=10, rounds=2, labeled=labeled)
    ours, matched = (
        finish(setup.but(each))[0].flops for each in (Method.dualnet, Method.er_matched)
    )
    assert matched == pytest.approx(ours, rel=0.1)


def test_no_sample_of_a_large_task_misses_its_epochs(finish):
    _, _, turns = finish(QUICK.but(Method.offline, epochs=2, max_backlog=5))
    assert turns == 2 * 120 / 10


def test_a_batch_is_predicted_before_it_is_learned(finish):
    result, _, _ = finish(QUICK.but(Method.er, tasks=4, fast_batch=30))
    assert (result.tested, result.test_then_train) == (120, 0)


def test_the_command_prints_json_and_notices_changed_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_colours(tmp_path / "my [set]" / "train", range(10))
    write_colours(tmp_path / "my [set]" / "test", range(100, 102))

    def ask(*flags):
        return bench("run", "--data=my [set]", "--memory=8", "--seed=3", *FLAGS, *flags).stdout

    first = json.loads(ask("--json"))
    assert all(isinstance(first[key], float) for key in ("acc", "fm", "bwt", "la"))
    recipe = first["plan"]["recipe"]
    assert (recipe["preset"], recipe["seed"], recipe["max_memory"]) == ("scratch", 3, 8)
    [file] = (tmp_path / "dualnet-bench" / "runs").glob("*.json")
    assert json.loads(file.read_text()) == first == json.loads(ask("--json"))
    assert f"ACC {first['acc']:.1f}" in ask()

    write_colours(tmp_path / "my [set]" / "train", [10])
    assert json.loads(ask("--json"))["tested"] == 44


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--data=nowhere"], "neither a path nor one of: cifar10"),
        (["--tasks=5"], "no more than the 4 classes"),
        (["--set=widht=4"], "Did you mean width"),
        (["--set=width"], "KEY=VALUE"),
        (["--set=width=0"], "width: .* greater than 0"),
        (["--labeled=10"], "a share"),
        (["--method=independent"], "--task-aware"),
        (["--method=ctn"], "--task-aware"),
        (["--method=ctn", "--task-aware", "--memory=8"], "5 samples a task"),
        (["--method=cassle", "--rounds=0"], "needs the slow learner"),
        (["--method=hat", "--task-aware", "--set=backbone=mlp"], "needs the backbone scratch"),
        (["--method=er", "--strength=1"], "only for derpp"),
        (["--method=ewc", "--strength=inf"], "finite"),
        ([f"--seed={10**30}"], "seed: .* less than"),
        (["--task-aware", "--memory=1"], "shared among the 2 tasks"),
        (["--data=ctrl-pl"], "leave out --tasks"),
    ],
)
def test_bad_flags_are_named(root, tmp_path, flags, cause):
    with pytest.raises(DualnetError, match=cause):
        bench("run", "--data=cifar100-20", f"--root={root}", f"--out={tmp_path}", *FLAGS, *flags)
