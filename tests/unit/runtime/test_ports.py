from dualnet.runtime import ports
from dualnet.runtime.ports import LOOPBACK, free_port, listen

FIRST_EPHEMERAL = 32768


def test_a_free_port_is_not_one_that_another_socket_may_be_given():
    assert max(free_port() for _ in range(20)) < FIRST_EPHEMERAL


def test_a_taken_port_is_passed_over(monkeypatch):
    with listen(LOOPBACK, taken := free_port()):
        monkeypatch.setattr(ports, "SPARE", [taken] * (ports.TRIES - 1) + [free := free_port()])
        assert free_port() == free
