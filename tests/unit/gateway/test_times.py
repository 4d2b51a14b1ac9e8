from datetime import UTC, datetime

import pytest
from pydantic import TypeAdapter, ValidationError

from dualnet_gateway.http.values import Time

read = TypeAdapter(Time).validate_python


@pytest.mark.parametrize(
    "time",
    ["20270103", 20270103, "2027", "270103", "2027010312", "202701031200", "20270103.5", "-1"],
)
def test_digits_that_may_be_a_date_are_refused(time):
    with pytest.raises(ValidationError, match="may be a date"):
        read(time)


@pytest.mark.parametrize("time", ["1798934400", 1798934400.0, "1798934400000", "2027-01-03T00:00Z"])
def test_seconds_since_1970_and_iso_times_are_read(time):
    assert read(time) == datetime(2027, 1, 3, tzinfo=UTC)
