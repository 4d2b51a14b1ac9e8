import pytest

from tests.http.support import service_here


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A module's tests share it, and must not count on what it holds."""
    limits = {"max_request_bytes": 1_000_000, "max_request_images": 50}
    limits["allowed_hosts"] = "other.example, allowed.example"
    with service_here(tmp_path_factory.mktemp("service"), **limits) as running:
        yield running
