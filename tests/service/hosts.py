"""Machines for a test that has its `own_network`: namespaces on a bridge, with no route out."""

import subprocess

SUBNET = "10.77.0"


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def make_hosts(names, folder):
    addresses = {name: f"{SUBNET}.{number}" for number, name in enumerate(names, start=2)}
    lines = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in addresses.items())]
    (folder / "hosts").write_text("\n".join(lines) + "\n")
    shell(f"""
        mount --bind {folder}/hosts /etc/hosts
        mount -t tmpfs none /run
        mount -t tmpfs none /dev/shm
        ip link add hub up type bridge
        ip address add {SUBNET}.1/24 dev hub
    """)
    for name, address in addresses.items():
        shell(f"""
            ip netns add {name}
            ip link add {name} up master hub type veth peer name eth0 netns {name}
            ip -n {name} address add {address}/24 dev eth0
            ip -n {name} link set eth0 up
            ip -n {name} link set lo up
        """)
