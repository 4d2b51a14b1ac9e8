import httpx
import pytest

from dualnet import Client
from dualnet_cli.launch.temporary_service import service_in
from tests.service.support import WITH_DASHBOARD


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """Shared, as Ray is slow to start. Tests must not count on what it holds."""
    limits = {"DUALNET_MAX_REQUEST_BYTES": "1000000", "DUALNET_MAX_REQUEST_IMAGES": "50"}
    limits["DUALNET_ALLOWED_HOSTS"] = "other.example, allowed.example"
    with service_in(tmp_path_factory.mktemp("service"), **WITH_DASHBOARD, **limits) as running:
        yield running


@pytest.fixture
def client(service):
    with Client(service.url) as connected:
        yield connected


@pytest.fixture
def http(service):
    with httpx.Client(base_url=service.url, timeout=60) as connected:
        yield connected
