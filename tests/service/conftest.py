import contextlib
import socket

import pytest

from dualnet.runtime.ports import LOOPBACK
from dualnet_cli.launch.temporary_service import service_in
from tests.service.support import WITH_DASHBOARD

RAYS_AGENT_PORT = 52365


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Shared, as Ray is slow to start. Tests must not count on what it holds.

    It ends with its module, or its learners would take idle time from later services.
    """
    with socket.socket() as another_ray:
        with contextlib.suppress(OSError):  # A real one has it.
            another_ray.bind((LOOPBACK, RAYS_AGENT_PORT))
            another_ray.listen()
        with service_in(tmp_path_factory.mktemp("service"), **WITH_DASHBOARD) as running:
            yield running
