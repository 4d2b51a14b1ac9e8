"""Tells, inside a container, a request of Docker's host from one of another machine."""

import functools
import socket
from ipaddress import IPv4Network, ip_address

import psutil

DOCKER_DESKTOP = "192.168.65.1"
"""Its virtual machine gives this address to the requests of the Mac or PC."""


def is_on_dockers_host(address: str) -> bool:
    """The host and its containers have addresses in this container's networks.

    A packet that the host passes on from another machine keeps that machine's address.
    """
    try:
        return address == DOCKER_DESKTOP or any(ip_address(address) in it for it in _networks())
    except ValueError:
        return False


@functools.cache
def _networks() -> list[IPv4Network]:
    own = (each for addresses in psutil.net_if_addrs().values() for each in addresses)
    return [
        IPv4Network(f"{each.address}/{each.netmask}", strict=False)
        for each in own
        if each.family == socket.AF_INET
    ]
