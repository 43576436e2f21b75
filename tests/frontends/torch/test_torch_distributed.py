"""Two hosts with plugins of different vendors train one network."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest


def succeeds(command):
    return subprocess.run(command, shell=True, capture_output=True, check=False).returncode == 0


@pytest.fixture
def hosts():
    """The first host's address, and for each the prefix of its commands and its interface."""
    names = [f"opdock-{os.getpid()}-{side}" for side in "ab"]
    steps = [f"ip netns add {name}" for name in names]
    steps.append(f"ip -n {names[0]} link add link0 type veth peer name link0 netns {names[1]}")
    for number, name in enumerate(names, 1):
        steps.append(f"ip -n {name} address add 192.0.2.{number}/24 dev link0")
        steps += [f"ip -n {name} link set {link} up" for link in ("link0", "lo")]
    if all(map(succeeds, steps)):
        yield "192.0.2.1", [(["ip", "netns", "exec", name], "link0") for name in names]
    else:
        yield "127.0.0.1", [([], "lo")] * 2
    for name in names:
        succeeds(f"ip netns delete {name}")


def test_two_hosts_reach_the_parameters_of_one_and_notice_a_death(open_device, hosts):
    open_device("gpusim")
    address, places = hosts
    print("the first host is", address)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    shared = os.environ | {"MASTER_ADDR": address, "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    script = [sys.executable, Path(__file__).with_name("torch_rank.py"), "cpu", "gpusim"]
    ranks = [
        subprocess.Popen(
            [*prefix, *script, "--then-die"],
            env=shared | {"RANK": str(rank), "GLOO_SOCKET_IFNAME": interface},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank, (prefix, interface) in enumerate(places)
    ]
    try:
        outputs = [each.communicate(timeout=300)[0].split() for each in ranks]
    finally:
        for each in ranks:
            each.kill()
    assert outputs == [["trained", "noticed"], ["trained"]]
    assert [each.returncode for each in ranks] == [0, -signal.SIGKILL]
