"""The teacher in the running service. It is a small network with random weights."""

from unittest import mock

import pytest

from dualnet import Sample
from dualnet.names import digest_of
from dualnet.training.taught import is_spared
from dualnet_slow.distillation import Distillation
from dualnet_slow.learner import SlowLearner
from dualnet_slow.teacher import Teacher
from tests.http.support import Gate, client_here
from tests.support import eventually, picture, pictures, save_timm

COLOURS = "red", "green", "blue"


@pytest.fixture
def settings(tmp_path):
    save_timm(tmp_path / "teacher", "test_resnet")
    chosen = {"teacher": str(tmp_path / "teacher"), "teacher_image_size": 32}
    return chosen | {"slow_cpu_share": 0.5, "promotion_interval": 10**6}


def teach(client):
    for colour in COLOURS:
        client.learn(pictures(colour, 5) + pictures(colour, 10, start=5, labeled=False))


def test_each_image_is_seen_once_and_guesses_follow_the_store(tmp_path, settings):
    with client_here(tmp_path / "data", **settings) as client:
        teach(client)
        eventually(lambda: client.status().fast.guesses.count == 30)
        status = eventually(lambda: (it := client.status()).slow.teacher.seen == 45 and it)
        assert (status.slow.teacher.waiting, status.fast.guesses.followed) == (0, True)
        assert status.slow.steps
        assert status.classes == dict.fromkeys(COLOURS, 5)
        answer = client.predict(picture("red", 99))
        assert answer.label == "red"

    with (
        Gate(Teacher, "embed") as looks,
        client_here(tmp_path / "data", **settings) as client,
    ):
        assert client.predict(picture("red", 99)).revision == answer.revision
        for sample in pictures("red", 10, start=5):
            client.delete(digest_of(sample.image))
        eventually(lambda: client.status().fast.guesses.count == 20)
        eventually(lambda: client.status().slow.teacher.seen == 35)
        client.learn(picture("red", 98))
        assert [len(images) for _, images, *_ in eventually(lambda: looks.calls)] == [1]
        looks.open()


def test_the_service_works_while_the_teacher_loads_and_says_why_it_cannot(tmp_path, settings):
    (tmp_path / "teacher" / "model.safetensors").unlink()
    with Gate(Teacher, "__init__") as loading, client_here(tmp_path / "data", **settings) as client:
        teach(client)
        eventually(lambda: loading.calls)
        steps = client.status().slow.steps
        eventually(lambda: client.status().slow.steps > steps)
        assert client.predict(picture("red", 99)).label == "red"
        loading.open()
        [warning] = eventually(lambda: client.status().warnings)
        assert "teacher cannot work" in warning
        assert "lacks model.safetensors" in warning


def test_training_gets_the_teachers_features_of_all_but_the_images_that_test_it(tmp_path, settings):
    with (
        Gate(Distillation, "loss") as steps,
        client_here(tmp_path / "data", **settings) as client,
    ):
        steps.open()
        client.pause()
        teach(client)
        client.wait()
        client.resume()
        pool = {each.id for each in client.samples() if each.label is None}
        trained = {
            digest_of(picture(colour)) for colour in COLOURS
        }  # The other labels are held out.
        expected = {id for id in pool | trained if not is_spared(id)}

        def distilled():
            return {each.id for *_, targets in steps.calls[:] for each in targets.values()}

        assert eventually(lambda: distilled() >= expected and distilled()) == expected
        assert len(expected) < len(pool | trained)


def test_other_weights_in_the_teachers_folder_replace_all_that_it_taught(tmp_path, settings):
    def widths(targets):
        return {len(each.feature) for each in targets.values()}

    with client_here(tmp_path / "data", **settings) as client:
        teach(client)
        eventually(lambda: client.status().slow.teacher.seen == 45)
    save_timm(tmp_path / "teacher", "test_convnext")
    with Gate(Distillation, "loss") as steps, client_here(tmp_path / "data", **settings) as client:
        steps.open()
        pull, _, old = eventually(lambda: [it for it in steps.calls[:] if it[-1]])[0]
        [width] = widths(old)
        client.learn(picture("red", 98))
        eventually(lambda: (it := steps.calls[-1][-1]) and width not in widths(it))
        assert width not in {len(theirs) for _, theirs in list(pull._pairs.values())}


def test_the_slow_learner_hears_which_classes_it_may_distort(tmp_path, settings):
    alike = [Sample(picture("grey", seed), ("odd", "even")[seed % 2]) for seed in range(48)]
    with (
        client_here(tmp_path / "data", backbone=settings["teacher"], teacher="") as client,
        mock.patch.object(SlowLearner, "step", autospec=True, side_effect=SlowLearner.step) as step,
    ):
        client.learn(alike + pictures("red", 12))
        eventually(lambda: step.called and step.call_args.args[0].distortable == {"red"})
