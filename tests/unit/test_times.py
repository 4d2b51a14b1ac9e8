"""Spans of local time across a change of the clocks."""

import time
from datetime import UTC, datetime

import pytest

from dualnet.client.http import exact_span, span
from dualnet.errors import InputError

TWICE, NEVER = datetime(2026, 10, 25, 2, 30), datetime(2026, 3, 29, 2, 30)


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def test_a_list_takes_a_repeated_hour_both_times(caplog):
    ends = ["2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"]
    assert list(span(TWICE, TWICE).values()) == ends
    assert "came twice" in caplog.text


@pytest.mark.parametrize(("when", "cause"), [(TWICE, "came twice"), (NEVER, "was skipped")])
def test_a_change_needs_a_time_that_came_once(when, cause):
    with pytest.raises(InputError, match=f"{cause}.*Add its zone"):
        exact_span(when, None)


@pytest.mark.parametrize(
    ("when", "meant"),
    [
        (TWICE.replace(hour=3), "03:30:00+01:00"),
        (TWICE.replace(fold=1), "02:30:00+01:00"),
        (TWICE.replace(hour=0, tzinfo=UTC), "02:30:00+02:00"),
    ],
)
def test_any_other_time_is_exact(when, meant, caplog):
    assert (exact_span(None, when)["until"], caplog.text) == (f"2026-10-25T{meant}", "")
