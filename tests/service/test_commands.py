import json
import re

import pytest

from dualnet.runtime.ports import LOOPBACK, free_port, listen
from tests.service.support import VARIABLES, dualnet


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
