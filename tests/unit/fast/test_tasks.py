import pytest
import torch

from dualnet.files.checkpoints import Checkpoints
from dualnet.model.head import Class
from dualnet.rules import UpdatePredictor
from dualnet_fast.training.open_task import WITNESSES
from tests.support import load_pictures
from tests.unit import support
from tests.unit.fast.test_fast_learner import make, teach

QUIET = {"replay_batch": 0, "fast_batch": 4, "width": 4, "fast_backbone_rate": 1e-3}
BOTH = pytest.mark.parametrize("rule", ["ewc", "learned"])


def ended_after_each_step(learner):
    return [learner.rule.tasks_ended for _ in iter(learner.step, False)]


def teach_two_tasks(learner, count=4):
    for task, colours in {"first": ("red", "green"), "second": ("blue", "grey")}.items():
        for colour in colours:
            teach(learner, colour, count, task)


def reloaded(learner, folder, **changes):
    Checkpoints(folder).save(learner.state())
    resumed = make(**QUIET | changes)
    resumed.restore(Checkpoints(folder).load())
    return resumed


@pytest.mark.parametrize(("rule", "ended"), [("plain", 0), ("ewc", 1), ("learned", 1)])
def test_a_task_ends_when_another_begins(rule, ended):
    learner = make(**QUIET, update_rule=rule, task_samples=2)
    teach_two_tasks(learner)
    assert ended_after_each_step(learner) == [0, 0, ended, ended]


def test_a_task_free_stream_is_cut_by_its_count_of_samples():
    learner = make(**QUIET, update_rule="ewc", task_samples=8)
    teach(learner, "red", 20)
    assert ended_after_each_step(learner) == [0, 0, 1, 1, 2]


def test_later_epochs_do_not_hide_the_end_of_a_task():
    learner = make(**QUIET, update_rule="ewc", task_samples=4, epochs=2)
    for colour, task in (("red", None), ("blue", "second")):
        teach(learner, colour, 4, task)
        assert ended_after_each_step(learner) == [bool(task)] * 2


def test_an_earlier_task_must_stay_a_while_to_be_back():
    learner = make(**QUIET | {"fast_batch": 16}, update_rule="ewc")
    for colour in ("red", "blue") * 3:
        teach(learner, colour, 2, task=colour)
        learner.step()
    assert learner.rule.tasks_ended == 1
    teach(learner, "red", 48, task="red")
    assert ended_after_each_step(learner) == [1, 1, 2]


def test_corrections_and_released_samples_end_no_task():
    classifier = support.make(**QUIET, update_rule="ewc", max_held_out=8, promotion_interval=999)
    for task, colours in {"first": ("red", "green"), "second": ("blue", "grey")}.items():
        for colour in colours:
            classifier.record(support.colours(colour, 40, task))
            support.settle(classifier)
    classifier.record(
        [each._replace(label="green") for each in support.colours("red", 40, "first")]
    )
    classifier.record(support.colours("yellow", 1, "second"))
    support.settle(classifier)
    assert (classifier.learner.backlog, classifier.learner.rule.tasks_ended) == (0, 1)


def test_tasks_that_arrive_mixed_are_learned_in_whole_batches():
    batches = []
    learner = make(
        lambda ids: batches.append(ids) or load_pictures(ids), **QUIET, update_rule="ewc"
    )
    for seed in range(4):
        for colour in ("red", "blue"):
            learner.learn(f"{colour}-{seed}", colour, task=colour)
    assert ended_after_each_step(learner) == [0, 1]
    assert [{id.split("-")[0] for id in each} for each in batches] == [{"red"}, {"red"}, {"blue"}]


def test_importance_is_measured_on_a_bounded_draw_of_samples_that_still_exist():
    loaded = []
    settings = QUIET | {"update_rule": "ewc", "fast_batch": 150}
    learner = make(lambda ids: loaded.extend(ids) or load_pictures(ids), **settings)
    teach(learner, "red", 300, "first")
    ended_after_each_step(learner)
    gone = {f"red-{seed}" for seed in range(100)}
    learner.forget(gone)
    teach(learner, "blue", 1, "second")
    loaded.clear()
    learner.step()
    assert WITNESSES - 100 < len(loaded) < WITNESSES
    assert gone.isdisjoint(loaded)


def test_an_outage_at_the_end_of_a_task_loses_nothing():
    def load(ids):
        if down:
            raise ConnectionError
        return load_pictures(ids)

    down, learner = False, make(load, **QUIET, update_rule="learned")
    teach_two_tasks(learner, 2)
    learner.step()
    down = True
    with pytest.raises(ConnectionError):
        learner.step()
    down = False
    assert (learner.network.training, ended_after_each_step(learner)) == (True, [1])


@pytest.mark.parametrize(
    ("rule", "setting", "weak", "strong"),
    [("ewc", "ewc_strength", 0, 1e9), ("learned", "learned_strength", 0.1, 20)],
)
def test_strength_holds_the_weights_near_those_of_the_first_task(rule, setting, weak, strong):
    def drift(strength):
        learner = make(**QUIET, update_rule=rule, **{setting: strength})
        teach_two_tasks(learner, 30)
        ended_after_each_step(learner)
        held = learner.rule.state.items()
        return sum((s["importance"] * (w - s["anchor"]) ** 2).sum() for w, s in held)

    assert drift(strong) < drift(weak) / 2


@BOTH
@pytest.mark.parametrize("steps", [1, 3])
def test_a_restart_goes_on_exactly(rule, steps, tmp_path):
    learner = make(**QUIET, update_rule=rule)
    teach_two_tasks(learner)
    for _ in range(steps):
        learner.step()
    resumed = reloaded(learner, tmp_path, update_rule=rule)
    for each in (learner, resumed):
        torch.manual_seed(1)
        assert ended_after_each_step(each)[-1] == 1
    torch.testing.assert_close(resumed.network.learned(), learner.network.learned())


def test_a_model_remembers_its_predictor_until_it_is_given_another(tmp_path):
    own, other = UpdatePredictor(), UpdatePredictor(paper=True)
    own.save(tmp_path / "own")
    other.save(tmp_path / "other")
    learner = make(**QUIET, update_rule="learned", update_predictor=tmp_path / "own")
    (tmp_path / "own").unlink()
    for file, expected in ((None, own), (tmp_path / "other", other)):
        resumed = reloaded(learner, tmp_path / "m", update_rule="learned", update_predictor=file)
        assert resumed.rule.predictor.digest() == expected.digest()


@pytest.mark.parametrize(
    ("old", "new"), [("plain", "learned"), ("learned", "ewc"), ("ewc", "plain")]
)
def test_the_rule_can_change_at_a_restart(old, new, tmp_path, caplog):
    learner = make(**QUIET, update_rule=old)
    teach_two_tasks(learner)
    ended_after_each_step(learner)
    resumed = reloaded(learner, tmp_path, update_rule=new)
    torch.testing.assert_close(resumed.network.learned(), learner.network.learned())
    assert (resumed.rule.tasks_ended, "is dropped" in caplog.text) == (0, old != "plain")
    teach(resumed, "yellow", 4, "third")
    assert ended_after_each_step(resumed) == [new != "plain"]


@BOTH
def test_no_rule_pulls_back_to_weights_that_were_rolled_back(rule):
    learner = make(**QUIET, update_rule=rule)
    untrained = learner.network.copy()
    teach_two_tasks(learner)
    ended_after_each_step(learner)
    learner.restart_from(untrained)
    held = learner.rule.state.items()
    assert all(torch.equal(weight, state["anchor"]) for weight, state in held)
    assert any(state["importance"].any() for _, state in held)
    assert {key for _, state in held for key in state} == {"importance", "anchor"}


@BOTH
def test_a_deleted_class_leaves_the_rule(rule):
    learner = make(**QUIET, update_rule=rule)
    teach_two_tasks(learner)
    ended_after_each_step(learner)
    learner.forget({f"red-{seed}" for seed in range(4)})
    learner.drop_classes_but({Class(colour) for colour in ("green", "blue", "grey")})
    teach(learner, "yellow", 4, "third")
    assert ended_after_each_step(learner) == [2]
    assert set(learner.rule.state) <= set(learner.network.parameters())
