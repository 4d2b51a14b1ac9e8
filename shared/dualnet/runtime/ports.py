"""Claims ports, and says so plainly when that fails."""

import contextlib
import errno
import ipaddress
import random
import socket

from dualnet.errors import SetupError

LOOPBACK = "127.0.0.1"
SPARE = range(20_000, 30_000)
"""Above the ports of Ray's workers, and below those that the system hands to any new socket."""
TRIES = 20


def listen(host: str, port: int, flag: str = "--port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is taken. Choose another with {flag}.") from error
        raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
    # Connections inherit this. Without it, each reply on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def free_port(host: str = LOOPBACK, port: int = 0, flag: str = "--port") -> int:
    """Check that a port is free, or with 0, find one that stays so while a service starts."""
    for spare in () if port else random.SystemRandom().sample(SPARE, TRIES):
        with contextlib.suppress(SetupError):
            return free_port(host, spare)
    with listen(host, port, flag) as listener:
        return int(listener.getsockname()[1])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def url_of(host: str, port: int) -> str:
    host = LOOPBACK if host == "0.0.0.0" else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
