import json

import pytest

from tests.released import seeded


def test_the_seeded_run_gives_the_recorded_result():
    recorded = json.loads(seeded.FILE.read_text())
    if seeded.arithmetic() != recorded["arithmetic"]:
        pytest.skip("This machine rounds differently. Record the run on it before your change.")
    assert seeded.run() == recorded["result"]
