"""Nothing listens or connects off loopback."""

import socket
import subprocess
from pathlib import Path

import pytest

from dualnet import Client
from dualnet.runtime.ports import LOOPBACK
from dualnet_cli.launch.temporary_service import service_in
from tests.service.support import WITH_DASHBOARD, off_loopback
from tests.support import eventually, pictures


def unroutable_attempts():
    """The kernel counts each connect or send in this namespace that found no route."""
    names, values = map(str.split, Path("/proc/net/snmp").read_text().splitlines()[:2])
    count = int(values[names.index("OutNoRoutes")])
    if (six := Path("/proc/net/snmp6")).exists():
        count += int(dict(map(str.split, six.read_text().splitlines()))["Ip6OutNoRoutes"])
    return count


def test_every_socket_is_on_loopback(service):
    assert off_loopback(service.process) == []


@pytest.mark.own_network
def test_nothing_tries_to_leave_the_machine(tmp_path):
    # While loopback is down even it has no route, which shows that the count works.
    with pytest.raises(OSError, match="unreachable"):
        socket.create_connection((LOOPBACK, 9))
    assert unroutable_attempts() == 1
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    with service_in(tmp_path, **WITH_DASHBOARD) as service, Client(service.url) as client:
        client.learn(pictures("red", 20))
        eventually(lambda: client.status().fast.slow_snapshot >= 5)
        assert off_loopback(service.process) == []
    assert unroutable_attempts() == 1
