"""A program written against a release keeps working."""

import importlib

from tests.released.surface import released, surface

MODULE = "module "


def test_all_that_was_released_is_still_offered():
    missing = released() - surface()
    assert sorted(line for line in missing if not line.startswith(MODULE)) == []


def test_every_released_module_can_be_imported():
    names = [line.removeprefix(MODULE) for line in released() if line.startswith(MODULE)]
    assert "dualnet.bulk" in names
    assert all(importlib.import_module(name).__doc__ for name in names)
