"""A program that follows a release's docs keeps working."""

from tests.released.surface import released, surface


def test_all_that_was_released_is_still_offered():
    assert sorted(released() - surface()) == []
