import pytest

from dualnet.errors import InputError
from dualnet_bench.continual.campaign import plan_of
from dualnet_bench.continual.experiments import EXPERIMENTS
from dualnet_bench.continual.report import published
from dualnet_bench.continual.setups import Scale
from tests.bench.support import bench

QUOTED_ONLY = {"SG-F", "MNTDP", "LMC", "LMC(H)"}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_published_figure_has_a_run_or_is_only_quoted(name):
    grid = EXPERIMENTS[name].grid(Scale.paper)
    for column, rows in published(name).items():
        assert rows.keys() - grid[column].keys() <= QUOTED_ONLY
        assert {len(figures) for figures in rows.values()} == {len(EXPERIMENTS[name].measures)}


# Its DER++ has no slow rounds for n to change.
@pytest.mark.parametrize("name", sorted(EXPERIMENTS.keys() - {"towards-paper"}))
def test_each_cell_is_a_run_of_its_own(name):
    cells = [
        each for rows in EXPERIMENTS[name].grid(Scale.small).values() for each in rows.values()
    ]
    assert len({plan_of(setup, seed=0).name for setup in cells}) == len(cells)


def test_table_1_has_the_authors_settings():
    plan = plan_of(EXPERIMENTS["table1"].grid(Scale.paper)["Task-aware"]["DualNet++"], seed=0)
    recipe = plan.recipe
    assert (plan.stream.tasks, plan.stream.classes, plan.schedule.rounds) == (17, 85, 3)
    assert (recipe.width, recipe.image_size, recipe.memory_per_task) == (64, 84, 50)


@pytest.fixture
def experiment(root, tmp_path):
    tiny = "--set=width=4", "--set=slow_batch=4", "--per-class=5"
    return lambda *flags: bench("experiment", *flags, *tiny, f"--root={root}", f"--out={tmp_path}")


def row(text, column, title):
    lines = text.partition(f"## {column}")[2].splitlines()
    return next(line for line in lines if line.startswith(f"| {title} |")).split(" | ")[1:]


def test_tables_are_made_from_the_runs_files(experiment, tmp_path):
    printed = experiment("table1", "--column=task-aware", "--row=ER", "--seeds=2").stdout
    text = (tmp_path / "table1-small.md").read_text(encoding="utf-8")
    assert text.strip() == printed.strip() == experiment("table1", "--report-only").stdout.strip()
    seeds, acc, *_, published_acc, _, _ = row(text, "Task-aware", "ER")
    assert (seeds, " ± " in acc, published_acc) == ("2", True, "58.2")
    assert "Changed: width=4, slow_batch=4, per_class=5." in text
    assert row(text, "Task-free", "ER")[0] == "not run"
    assert (tmp_path / "table1-small.png").read_bytes().startswith(b"\x89PNG")


def test_a_method_that_we_lack_is_marked_as_quoted(experiment):
    text = experiment("table8", "--report-only").stdout
    assert row(text, "S−, task-aware", "MNTDP")[0] == "quoted only"


def test_figure_4_is_drawn(experiment, tmp_path):
    experiment("figure4", "--column=DualNet, task-free", "--row=n = 0", "--row=n = 1")
    assert (tmp_path / "figure4-small.png").read_bytes().startswith(b"\x89PNG")


def test_missing_data_is_reported_and_fails_the_command(experiment):
    ran = experiment("table2", "--scale=paper")
    assert (ran.exit_code, ran.stderr.count("imagenet has to be fetched")) == (1, 1)


def test_an_unknown_row_is_answered_with_the_known_ones(experiment):
    with pytest.raises(InputError, match=r"no row 'DER'\. There are: ER; ER-Aug"):
        experiment("table1", "--row=DER")
