import json
import re

import pytest

from dualnet.runtime.ports import LOOPBACK, free_port, listen
from tests.service.support import VARIABLES, dualnet
from tests.support import picture


def write_folder(root, seeds):
    for colour in ("red", "blue"):
        (root / colour).mkdir(parents=True)
        for seed in seeds:
            (root / colour / f"{seed}.png").write_bytes(picture(colour, seed))
    return root


def test_send_evaluate_predict_and_status(service, client, tmp_path):
    def run(*arguments):
        return dualnet(
            *arguments, DUALNET_URL=service.url, http_proxy=f"http://{LOOPBACK}:{free_port()}"
        )

    train = write_folder(tmp_path / "train", range(2000, 2020))
    test = write_folder(tmp_path / "test", range(3000, 3005))
    for folder in (train, test):
        (folder / "red" / "broken.png").write_text("hello")

    (train / "red" / "huge.png").write_bytes(bytes(1_000_000))

    assert (
        run("send", train, "--only=blue", "--task=sky & sea").stdout
        == "20 accepted, 0 duplicate, 0 skipped\n"
    )
    sent = run("send", train, "--wait")
    assert (sent.returncode, sent.stdout) == (1, "20 accepted, 20 duplicate, 2 skipped\n")
    assert "broken.png: This is not an image" in sent.stderr
    assert "huge.png: The body exceeds" in sent.stderr
    before = json.loads(run("status", "--json").stdout)["stream"]
    assert before["pending"] == 0

    evaluation = json.loads(run("evaluate", test, "--json").stdout)
    assert (evaluation["accuracy"], evaluation["count"], len(evaluation["failures"])) == (1, 10, 1)
    assert evaluation["per_class"]["red"] == {"accuracy": 1, "count": 5}
    narrowed = json.loads(run("evaluate", test, "--json", "--task=sky & sea").stdout)
    assert narrowed["accuracy"] == 0.5
    predicted = run(
        "predict", test / "red/3000.png", "missing.png", test / "blue/3000.png", "--json"
    )
    assert [each["label"] for each in json.loads(predicted.stdout)] == ["red", "blue"]
    assert "missing.png" in predicted.stderr
    assert client.status().stream.model_dump() == before

    run("send", test, "--unlabeled")
    assert f"{before['labeled']} labelled, {before['unlabeled'] + 10} unlab" in run("status").stdout


def test_demo_with_the_default_backbone():
    demo = dualnet("demo", "--per-class=20")
    assert demo.returncode == 0, demo.stderr
    old, new = re.search(r"(\d+)% +(\d+)% .* 8, 9\n", demo.stdout).groups()
    assert min(int(old), int(new)) >= 60


def test_growth_is_reported_stage_by_stage():
    growth = dualnet("bench", "growth", "--samples=20", "--classes=2")
    stages = [json.loads(line) for line in growth.stdout.splitlines()]
    assert [stage["samples"] for stage in stages] == list(range(2, 21, 2)), growth.stderr
    *parts, whole = stages[-1]["megabytes"].values()
    assert 0 < min(parts) < sum(parts) < whole


def assert_one_line(result, cause):
    lines = result.stderr.splitlines()
    assert result.returncode == 1
    assert len(lines) == 1, result.stderr
    assert re.match(f"Error: .*{cause}", lines[0])


def up(folder, *flags, **variables):
    return dualnet(
        "up", f"--data-dir={folder}", "--port=0", "--dashboard-port=0", *flags, **variables
    )


@pytest.mark.parametrize("flag", ["--port", "--dashboard-port"])
def test_a_taken_port(tmp_path, flag):
    with listen(LOOPBACK, 0) as taken:
        port = taken.getsockname()[1]
        assert_one_line(up(tmp_path, f"{flag}={port}"), f"Port {port} is taken.* {flag}")


def test_an_unreachable_hub(tmp_path):
    nowhere = {"HF_ENDPOINT": f"http://{LOOPBACK}:{free_port()}", "HF_HOME": str(tmp_path / "hub")}
    assert_one_line(up(tmp_path, **nowhere), "Cannot download the backbone facebook/dinov2-small")


def test_an_unreachable_redis(tmp_path):
    result = up(tmp_path, f"--redis-url=redis://:secret@{LOOPBACK}:{free_port()}", **VARIABLES)
    assert_one_line(result, "Cannot use the Redis")
    assert "secret" not in result.stderr


def test_an_unreachable_ray_cluster(tmp_path):
    result = up(tmp_path, f"--ray-address={LOOPBACK}:{free_port()}", **VARIABLES)
    assert result.stderr.splitlines()[-1].startswith("Error: No Ray cluster answers")


def test_no_open_port_without_a_key_or_the_flag(tmp_path):
    assert_one_line(up(tmp_path, "--host=0.0.0.0"), "DUALNET_API_KEY, or pass --allow-keyless")


def test_a_data_folder_in_use(service):
    assert_one_line(up(service.folder), "Another dualnet is using")


def test_no_service():
    assert_one_line(dualnet("status", f"--url={LOOPBACK}:{free_port()}"), "dualnet up")
