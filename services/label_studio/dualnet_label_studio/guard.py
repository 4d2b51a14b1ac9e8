"""Settings that let Label Studio call a few private addresses, and still no others."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network

from dualnet.errors import InputError

RESERVED_V4 = """0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12
192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24
203.0.113.0/24 224.0.0.0/3"""
RESERVED_V6 = "::/3 2001::/23 2001:db8::/32 2002::/16 4000::/2 8000::/1"
"""All that is not global unicast, and the tunnels and examples within that."""


def settings_allowing(addresses: Sequence[str]) -> dict[str, str]:
    """Label Studio has only a list of banned networks, so this gives it one with holes."""
    banned = list(map(IPv4Network, RESERVED_V4.split()))
    for address in addresses:
        try:
            hole = IPv4Network(IPv4Address(address))
        except ValueError as error:
            raise InputError(
                f"Give an IPv4 address, such as 127.0.0.2, and not {address!r}."
            ) from error
        banned = [
            part
            for each in banned
            for part in (each.address_exclude(hole) if hole.subnet_of(each) else [each])
        ]
    return {
        "SSRF_PROTECTION_ENABLED": "true",
        "ML_BLOCK_LOCAL_IP": "true",
        "USE_DEFAULT_BANNED_SUBNETS": "false",
        "USER_ADDITIONAL_BANNED_SUBNETS": ",".join(
            [*map(str, sorted(banned)), *RESERVED_V6.split()]
        ),
    }
