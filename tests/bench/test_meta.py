import copy
import json

import pytest
import torch
from torch.func import functional_call
from torch.nn import functional as F
from typer.testing import CliRunner

from dualnet.errors import DualnetError
from dualnet.rules import LearnedOptimizer, UpdatePredictor
from dualnet.rules.predictor import INPUTS
from dualnet_bench.meta import course, methods, mnist, plan, training
from dualnet_bench.meta.plan import Kind, Method, Setting
from dualnet_bench.meta.problem import Curriculum, Examples, Regime, seed_with
from dualnet_cli.commands.demo import digits
from dualnet_cli.main import app
from tests.bench.support import bench, write

SHORT = Regime(batch=32, first_steps=5, steps=4, tapered=True, probes=2, probe_batch=8, checks=2)
LONG = SHORT._replace(first_steps=150, steps=100, probes=20, checks=20, strength=2)


def meta_train(*arguments):
    return CliRunner().invoke(app, ["meta-train", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    for number, item in enumerate(digits().at_most(20)):
        write(folder / item.label / f"{number}.png", item.read())
    return folder


@pytest.fixture(scope="module")
def handwriting():
    return mnist.read_training(digits())


@pytest.fixture
def small(monkeypatch, tmp_path):
    monkeypatch.setattr(mnist, "WIDTH", 8)
    monkeypatch.setattr(methods, "LEAST_IMM_STEPS", 1)
    monkeypatch.setattr(mnist, "REGIMES", dict.fromkeys(Kind, SHORT))
    monkeypatch.chdir(tmp_path)


def draw(handwriting, regime=SHORT, width=8):
    return mnist.make_problem(handwriting, mnist.draw_views(Kind.disjoint), width, regime)


def test_the_meta_gradient_is_that_of_the_joint_loss_through_one_update(handwriting, monkeypatch):
    monkeypatch.setattr(Examples, "draw", lambda examples, count: examples.at(torch.arange(count)))
    monkeypatch.setattr(training, "DRAWN_SHARE", 1e9)
    problem, predictor = draw(handwriting).fit_first_task(), UpdatePredictor.load()
    before = copy.deepcopy(problem.model)
    rule = problem.model.optimizer(LearnedOptimizer, predictor=predictor)
    moves = next(training.episode(problem, rule))
    ours = training.meta_gradient(predictor, moves)

    after = {
        name: weight - move.rate * predictor(move.inputs).view_as(weight)
        for (name, weight), move in zip(before.named_parameters(), moves, strict=True)
    }
    batches = (task.train.draw(SHORT.batch) for task in problem.tasks)
    loss = sum(F.cross_entropy(functional_call(before, after, x), y) for x, y in batches)
    expected = torch.autograd.grad(loss, list(predictor.parameters()))
    length = torch.nn.utils.get_total_norm(expected)
    torch.testing.assert_close(ours, [each / length for each in expected], atol=1e-4, rtol=0)


def test_the_recurrent_meta_gradient_flows_through_the_weights_and_the_state(
    handwriting, monkeypatch
):
    monkeypatch.setattr(Examples, "draw", lambda examples, count: examples.at(torch.arange(count)))
    monkeypatch.setattr(training, "DRAWN_SHARE", 1e9)
    problem, predictor = draw(handwriting).fit_first_task(), UpdatePredictor(recurrent=True)
    before = copy.deepcopy(problem.model)
    rule = problem.model.optimizer(LearnedOptimizer, predictor=predictor)
    steps = list(training.episode(problem, rule))
    ours = training.meta_gradient(predictor, *steps)

    weights, states, loss = dict(before.named_parameters()), {}, 0
    for moves in steps:
        for name, move in zip(weights, moves, strict=True):
            state = states.get(name, torch.zeros_like(move.inputs[INPUTS:]))
            update, states[name] = predictor.advance(torch.cat([move.inputs[:INPUTS], state]))
            weights[name] = weights[name] - move.rate * update.view_as(weights[name])
        batches = (task.train.draw(SHORT.batch) for task in problem.tasks)
        loss += sum(F.cross_entropy(functional_call(before, weights, x), y) for x, y in batches)
    torch.testing.assert_close(weights, dict(problem.model.named_parameters()))
    expected = torch.autograd.grad(loss, list(predictor.parameters()))
    length = torch.nn.utils.get_total_norm(expected)
    assert ours[-1].abs().min() > 0
    torch.testing.assert_close(ours, [each / length for each in expected], atol=1e-6, rtol=1e-2)


def test_a_saved_predictor_is_made_recurrent_and_measured(small, folder):
    UpdatePredictor.load().save("start")
    flags = "--mnist=shuffled", "--steps=4", "--task-steps=3", "--inits=1", "--unroll=2"
    meta_train(folder, *flags, "--start=start", "--recurrent", "--out=h")
    assert UpdatePredictor.load("h").first.weight[:, INPUTS:].any()
    ran = bench("meta", f"--data={folder}", "--predictor=h", "--problem=disjoint", "--json")
    assert 0 < json.loads(ran.stdout)["disjoint"] < 100
    with pytest.raises(DualnetError, match="Add --recurrent"):
        meta_train(folder, *flags, "--start=h")


def test_meta_training_teaches_a_predictor_to_learn_one_task_and_keep_another(handwriting):
    regime, predictor = LONG._replace(steps=40, checks=1), UpdatePredictor(paper=True)

    def two_permutations():
        return mnist.make_problem(handwriting, mnist.draw_views(Kind.shuffled)[:2], 32, regime)

    def make_rule(problem):
        return problem.model.optimizer(LearnedOptimizer, predictor=predictor, lr=3e-3, strength=0.5)

    def accuracies():
        problem = trial.copy()
        return course.learn(problem, make_rule(problem), 1, lambda: None)[-1].accuracies

    trial = two_permutations().fit_first_task()
    assert accuracies()[1] < 20
    training.train(predictor, Curriculum([two_permutations] * 2, []), make_rule, 100, lambda _: 0)
    old, new = accuracies()
    assert old > 55
    assert new > 25


def test_the_shipped_predictor_needs_its_inputs_to_keep_a_task(handwriting):
    fitted = draw(handwriting, LONG, width=64).fit_first_task()

    def at_the_end(method, setting):
        h = UpdatePredictor.load()
        [checks] = methods.lessons(fitted.copy(), method, setting, h, lambda: None)
        return min(checks[-1].accuracies)

    setting = Setting(2e-3, strength=1)
    assert at_the_end(Method.learned, setting) > 40
    assert at_the_end(Method.blind, setting) < 20
    assert at_the_end(Method.sgd_untuned, plan.UNTUNED) < 20


def test_a_task_stops_at_its_best_check(handwriting):
    problem = draw(handwriting, LONG, width=32).fit_first_task()
    [checks] = methods.lessons(problem, Method.sgd, Setting(0.02), None, lambda: None)
    assert [each.step for each in checks] == list(range(5, 101, 5))
    assert problem.validate(1) == course.best(checks).accuracies != checks[-1].accuracies


def test_moments_are_matched_by_share_and_precision():
    def average(precisions, share):
        learned = zip(torch.tensor([[0.0], [2], [10]]), torch.tensor(precisions), strict=True)
        return float(methods.average(list(learned), share))

    assert average([[1.0], [1], [1]], 0.5) == pytest.approx(0.25 * 2 + 0.5 * 10)
    assert average([[6.0], [2], [0]], 0.5) == pytest.approx(0.5)


@pytest.mark.parametrize("kind", Kind)
def test_tuned_methods_have_as_many_settings_as_each_other(kind):
    tuned = set(Method) - {Method.sgd_untuned}
    assert len({len(set(plan.grid(kind, method))) for method in tuned}) == 1


def test_tests_see_no_permutation_of_meta_training():
    def order(*purpose):
        seed_with(*purpose)
        return tuple(mnist.draw_views(Kind.disjoint)[0].order.tolist())

    orders = {order("meta-training", 0, 1), order("choosing", 0), order("instance", "disjoint", 0)}
    assert len(orders) == 3
    assert order("choosing", 0) in orders


def test_the_bench_prints_json_draws_and_resumes(small, folder, tmp_path):
    def ask(*flags):
        return json.loads(bench("meta", f"--data={folder}", "--json", *flags).stdout)

    first = ask("--seed=3")
    assert [(run["kind"], run["seed"], len(run["tested"])) for run in first["runs"]] == [
        ("disjoint", 3, 2),
        ("shuffled", 3, 3),
    ]
    assert first["shuffled"] == pytest.approx(sum(first["runs"][1]["tested"]) / 3)
    assert first == ask("--seed=3", "--out=elsewhere")
    assert {file.name for file in tmp_path.glob("dualnet-bench/*.png")} == {
        "meta-tasks.png",
        "meta-outputs.png",
    }

    files = {file: file.stat().st_mtime_ns for file in tmp_path.glob("dualnet-bench/runs/*.json")}
    flags = "--all", "--tune", "--problem=disjoint", "--seed=3"
    table = bench("meta", f"--data={folder}", *flags).stdout
    assert all(title in table for title in plan.TITLES.values())
    assert all(file.stat().st_mtime_ns == time for file, time in files.items())
    tuning = [json.loads(each.read_text()) for each in tmp_path.glob("*/runs/*tuning*.json")]
    assert {len(run["tested"]) for run in tuning} == {0}


def test_longer_tasks_are_runs_of_their_own(small, folder, tmp_path):
    flags = "meta", f"--data={folder}", "--problem=long", "--method=rotated-ewc"
    for steps in ([], ["--task-steps=6"]):
        bench(*flags, *steps)
    runs = [json.loads(each.read_text()) for each in tmp_path.glob("*/runs/*.json")]
    assert sorted(run["checks"][-1][0] for run in runs) == [2 * SHORT.steps, 2 * 6]


def test_rotation_lets_ewc_keep_old_digits_beside_new_ones(handwriting):
    fitted = draw(handwriting, LONG, width=64).fit_first_task()

    def accuracies(method):
        [checks] = methods.lessons(fitted.copy(), method, Setting(5e-3, 300), None, lambda: None)
        return checks[-1].accuracies

    assert min(accuracies(Method.rotated_ewc)) > min(accuracies(Method.ewc)) + 20


def test_the_best_initialisation_is_written_and_can_be_measured(small, folder, caplog):
    caplog.set_level("INFO")
    said = meta_train(folder, "--mnist=shuffled", "--steps=3", "--task-steps=2", "--paper").stdout
    scores = [float(each.split()[3].rstrip("%")) for each in caplog.messages]
    assert (len(scores), said.split()[2]) == (3, str(scores.index(max(scores)) + 1))
    assert UpdatePredictor.load("predictor.safetensors").paper
    flags = "--predictor=predictor.safetensors", "--problem=ten", "--json"
    [run] = json.loads(bench("meta", f"--data={folder}", *flags).stdout)["runs"]
    assert len(run["tested"]) == 10


def test_the_services_model_is_meta_trained_on_any_source(root, tmp_path):
    file, start = tmp_path / "h.safetensors", tmp_path / "start.safetensors"
    UpdatePredictor().save(start)
    flags = "--set=preset=scratch", "--set=width=4", "--steps=3", "--task-steps=2", "--inits=1"
    meta_train(root / "cifar100-20" / "train", f"--out={file}", f"--start={start}", *flags)
    before, after = (UpdatePredictor.load(each).first.weight for each in (start, file))
    assert 0 < (after - before).abs().max() < 0.04


@pytest.mark.parametrize(
    ("part", "flags", "cause"),
    [
        ("", ["--mnist=disjoint"], "ten classes of MNIST, and not 4"),
        ("red", [], "at least 4 classes"),
        ("", ["--out=nowhere/h"], "Cannot write nowhere/h"),
        ("", ["--recurrent", "--unroll=1"], "Raise --unroll"),
        ("", ["--start=h"], "Cannot read the dualnet update predictor h"),
    ],
)
def test_bad_input_to_meta_training_is_named(root, small, tmp_path, part, flags, cause):
    with pytest.raises(DualnetError, match=cause):
        meta_train(root / "cifar100-20" / "train" / part, *flags)
    assert not any(tmp_path.iterdir())
