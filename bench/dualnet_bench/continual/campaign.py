"""An experiment's runs: which there are, carrying them out, and gathering their files."""

import itertools
import logging
from collections.abc import Collection, Iterator
from typing import Any

from filelock import Timeout

from dualnet.errors import InputError
from dualnet.recipe import Recipe
from dualnet_bench.continual.catalogue import Catalogue
from dualnet_bench.continual.datasets import MissingDataError
from dualnet_bench.continual.experiments import Grid
from dualnet_bench.continual.methods import make_plan
from dualnet_bench.continual.plan import Plan
from dualnet_bench.continual.results import Findings, Result, Shelf
from dualnet_bench.continual.run import Progress, run
from dualnet_bench.continual.setups import Setup

log = logging.getLogger(__name__)


def plan_of(setup: Setup, seed: int) -> Plan:
    recipe = Recipe.of(setup.settings | {"seed": seed})
    return make_plan(setup.stream, setup.method, recipe, setup.schedule, setup.strength)


def changed(grid: Grid, changes: dict[str, Any]) -> Grid:
    return {
        column: {row: setup.but(**changes) for row, setup in rows.items()}
        for column, rows in grid.items()
    }


def choose(grid: Grid, columns: Collection[str], rows: Collection[str]) -> list[Setup]:
    """All of either, if none is named."""
    columns = _named("column", columns, grid)
    rows = _named("row", rows, dict.fromkeys(row for column in columns for row in grid[column]))
    return [setup for column in columns for row, setup in grid[column].items() if row in rows]


def _named(kind: str, wanted: Collection[str], titles: Collection[str]) -> list[str]:
    def plain(title: str) -> str:
        return title.casefold().replace("−", "-")

    by_plain = {plain(title): title for title in titles}
    for name in wanted:
        if plain(name) not in by_plain:
            raise InputError(f"There is no {kind} {name!r}. There are: {'; '.join(titles)}")
    return [by_plain[plain(name)] for name in wanted or titles]


def carry_out(
    setups: list[Setup],
    seeds: int,
    catalogue: Catalogue,
    shelf: Shelf,
    progress: Progress,
    compile: bool = False,
) -> list[str]:
    """Processes that share a shelf share the work. Returns why any stream could not be run."""
    missing: dict[str, str] = {}
    plans = [plan_of(setup, seed) for seed in range(seeds) for setup in setups]
    for wait in (False, True):
        taken = []
        for plan in (each for each in plans if each.stream.data not in missing):
            try:
                result = run(plan, catalogue, shelf, progress, wait, compile)
                log.info("%s: ACC %.1f", plan.name, result.acc)
            except Timeout:
                taken.append(plan)
            except MissingDataError as error:
                missing[plan.stream.data] = str(error)
        plans = taken
    return list(dict.fromkeys(missing.values()))


def gather(grid: Grid, shelf: Shelf) -> Findings:
    def results(setup: Setup) -> Iterator[Result]:
        seeds = itertools.count()
        while result := shelf.load(plan_of(setup, next(seeds))):
            yield result

    return {
        column: {row: list(results(setup)) for row, setup in rows.items()}
        for column, rows in grid.items()
    }
