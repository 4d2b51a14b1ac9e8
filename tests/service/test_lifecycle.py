"""Services of their own, from the first label to the stop."""

import os
import shutil
import signal
from pathlib import Path

import httpx
import psutil
import pytest

from dualnet import Client, Sample
from dualnet.errors import ServiceError, SetupError
from dualnet_cli.launch.temporary_service import service_in
from tests.service.support import VARIABLES, WITH_DASHBOARD, family, names, stop, survivors
from tests.support import eventually, picture, pictures

WIDER = VARIABLES | {"DUALNET_WIDTH": "12"}


def test_classes_come_over_time_and_survive_restarts(tmp_path):
    with service_in(tmp_path, **VARIABLES) as service, Client(service.url) as client:
        blank = client.predict(picture("red"))
        assert (blank.label, blank.unknown, blank.top) == (None, True, [])
        client.learn(pictures("red", 1))
        assert names(client, "red") == ("red",)
        for known in [("red", "green"), ("red", "green", "blue")]:
            for colour in known[-2:]:
                client.learn(pictures(colour, 20))
            client.wait()
            assert names(client, *known) == known
        client.learn(pictures("grey", 10, labeled=False))
        eventually(
            lambda: client.status().slow.fast_snapshot and client.status().fast.slow_snapshot
        )
        before = client.status()
        client.learn(pictures("yellow", 5))  # Acknowledged, and perhaps not yet learned.
        stop(service, signal.SIGTERM)

    classes = {"blue": 20, "green": 20, "red": 20, "yellow": 5}
    one_gpu = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}  # A logical one, for both to share.
    with service_in(tmp_path, **VARIABLES, **one_gpu) as service, Client(service.url) as client:
        resumed = client.status()
        assert ("cannot be used" in service.log) == (resumed.fast.device == "cpu")
        assert resumed.slow.steps >= before.slow.steps > 0
        assert resumed.fast.steps >= before.fast.steps > 0
        client.wait()
        status = client.status()
        assert (status.classes, status.stream.labeled, status.stream.unlabeled) == (classes, 65, 10)
        assert names(client, *classes) == tuple(classes)
        eventually(lambda: client.status().fast.slow_snapshot > resumed.fast.slow_snapshot)
        stop(service, signal.SIGINT, os.killpg)  # As Ctrl-C does.

    with pytest.raises(SetupError, match="was made with width=8"), service_in(tmp_path, **WIDER):
        pass


def assert_only_predicts(url, key):
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}) as http:
        assert http.post("/predict", content=picture("red")).is_success
        for path in (
            "/predict?store=true",
            "/predict?explain=true",
            "/stream",
            "/backup",
            "/embed",
        ):
            assert http.post(path, content=picture("red")).status_code == 403
        for path in ("/status", "/samples", "/metrics", "/model"):
            assert http.get(path).status_code == 403


def assert_kept_secret(service, secrets):
    processes = survivors(family(service.process))
    [scratch] = {each.environ().get("RAY_TMPDIR") for each in processes} - {None}
    rays = Path(scratch, "ray", "session_latest", "logs")
    logs = [file.read_text(errors="replace") for file in rays.rglob("*") if file.is_file()]
    assert len(logs) > 10
    arguments = [argument for process in processes for argument in process.cmdline()]
    text = "\n".join([service.log, *logs, *arguments])
    assert [secret for secret in secrets if secret in text] == []


def test_task_aware_paper_preset_with_one_given_redis_and_a_key(tmp_path, redis, redis_url):
    flags = ["--preset=paper", f"--redis-url={redis_url.get_secret_value()}"]
    variables = WITH_DASHBOARD | {"DUALNET_API_KEY": "sésame", "DUALNET_MAX_PENDING": "5"}
    variables |= {"DUALNET_TASK_AWARE": "true", "DUALNET_OBJECTIVE": "classification"}
    variables |= {"DUALNET_PREDICT_KEY": "on-the-line\n", "DUALNET_MAX_LABELED": "245"}
    with service_in(tmp_path, flags, **variables) as up, Client(up.url, "sésame") as client:
        assert httpx.get(f"{up.url}/readyz").status_code == 200
        with pytest.raises(ServiceError, match="API key"), Client(up.url, "other") as stranger:
            stranger.status()
        lessons = {"plain": ("red", "green"), "swapped": ("green", "red")}
        for task, labels in lessons.items():
            client.learn(
                [
                    Sample(picture(colour, seed), label, f"{task} {colour} {seed}", task)
                    for seed in range(60)
                    for colour, label in zip(lessons["plain"], labels, strict=True)
                ]
            )
            client.wait()
        assert client.status().fast.backlog == 0
        assert {task: names(client, "red", "green", task=task) for task in lessons} == lessons
        assert not (tmp_path / "redis").exists()
        assert_only_predicts(up.url, "on-the-line")

        fast_learner = client.status().fast.pid
        os.kill(fast_learner, signal.SIGSTOP)
        try:
            assert client.learn(pictures("blue", 5)).accepted == 5
            with pytest.raises(ServiceError) as refusal, Client(up.url, "sésame", 1) as hasty:
                hasty.learn(pictures("grey", 1))
            assert refusal.value.status == 429
            assert client.learn(pictures("grey", 1, labeled=False)).accepted == 1
        finally:
            os.kill(fast_learner, signal.SIGCONT)

        client.wait()
        assert "Raise max_labeled" in client.learn(pictures("grey", 1, start=5)).results[0].error
        assert "rejects new ones at 245" in client.status().warnings[0]
        eventually(lambda: "Samples are being rejected" in up.log)
        password = httpx.URL(redis_url.get_secret_value()).password
        token = (tmp_path / "ray" / ".ray" / "auth_token").read_text().strip()
        for learner in (client.status().slow, client.status().fast):
            assert not {"sésame", "on-the-line\n"} & {
                *psutil.Process(learner.pid).environ().values()
            }
        assert_kept_secret(up, ["sésame", "on-the-line", password, token])

    # Another model learns the stored samples, though Redis still has the old one's weights.
    shutil.rmtree(tmp_path / "model")
    variables = WIDER | {"DUALNET_UPDATE_RULE": "learned", "DUALNET_REPLAY_BATCH": "0"}
    variables |= {"DUALNET_FAST_OPTIMIZER": "adamw", "DUALNET_FAST_BACKBONE_RATE": "0.001"}
    with service_in(tmp_path, flags, **variables) as up, Client(up.url) as client:
        client.wait()
        eventually(lambda: "Task 2 has ended" in up.log)
        assert client.status().classes == {"blue": 5, "green": 120, "red": 120}
        eventually(lambda: client.status().fast.slow_snapshot)
        assert "Traceback" not in up.log
