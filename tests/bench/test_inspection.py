import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from typer.testing import CliRunner

from dualnet_cli.main import app
from tests.parts import flawed_parts, good_parts
from tests.service.support import VARIABLES
from tests.support import encode

SIZE = 392, 392


def write(path, samples):
    mask = np.zeros(SIZE, np.uint8)
    mask[225:245, :100] = 255  # Of the flaws, only those of seeds 0 and 1 lie on this.
    rows = [
        {
            "image": {"bytes": each.image, "path": f"{each.id}.jpg"},
            "label": each.label,
            "mask": None if each.label == "good" else {"bytes": encode(mask), "path": None},
        }
        for each in samples
    ]
    pq.write_table(pa.Table.from_pylist(rows), path)
    return str(path)


def test_it_scores_verdicts_and_places(tmp_path, monkeypatch):
    monkeypatch.setattr("dualnet_bench.inspection.TIMING_SECONDS", 0)
    train = write(tmp_path / "train.parquet", good_parts(8))
    test = write(tmp_path / "test.parquet", good_parts(2, start=50) + flawed_parts("rust", 6))
    arguments = ["bench", "inspection", train, test, "--draws=1", "--json"]
    report = json.loads(
        CliRunner().invoke(app, arguments, env=VARIABLES, catch_exceptions=False).stdout
    )
    assert [report[each] for each in ("good", "tested", "auroc", "recall")] == [8, 8, 1, 1]
    assert (report["peak_on_defect"], report["change_with_examples"]) == (2 / 6, 0)
