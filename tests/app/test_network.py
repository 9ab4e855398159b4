"""Addresses and origins. Nothing here connects to anything."""

import socket
from types import SimpleNamespace

import psutil
import pytest

from batchlab.app.serving import network, room
from batchlab.core.errors import InputError


@pytest.fixture
def listen(monkeypatch):
    """On a laptop with Wi-Fi, Docker, a link-local address and an unplugged cable."""
    addresses = {
        "lo": "127.0.0.1",
        "docker0": "172.17.0.1",
        "en5": "169.254.3.4",
        "eth0": "10.0.0.9",
        "wlan0": "192.168.1.20",
    }
    entries = {n: [SimpleNamespace(family=socket.AF_INET, address=a)] for n, a in addresses.items()}
    entries["wlan0"].append(SimpleNamespace(family=socket.AF_INET6, address="fe80::1"))
    states = {name: SimpleNamespace(isup=name != "eth0") for name in addresses}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: entries)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
    monkeypatch.setattr(socket, "gethostname", lambda: "Laptop")

    def listen_and_close(address):
        site = network.listen(address, 0)
        for each in site.sockets:
            each.close()
        return site

    return listen_and_close


def test_loopback_has_no_room(listen):
    site = listen("127.0.0.1")
    assert site.room_hosts == []
    assert site.origins == [f"localhost:{site.port}", f"127.0.0.1:{site.port}"]


def test_a_room_is_at_the_machines_own_addresses_the_likeliest_first(listen):
    site = listen("0.0.0.0")
    assert site.room_hosts == ["192.168.1.20", "169.254.3.4", "172.17.0.1"]
    hosts = ["localhost", "127.0.0.1", *site.room_hosts, "laptop", "laptop.local"]
    assert site.origins == [f"{host}:{site.port}" for host in hosts]


@pytest.mark.parametrize("address", ["::1", "a" * 99])
def test_an_unusable_address_is_refused(address):
    with pytest.raises(InputError, match="no IPv4 address or known name"):
        network.listen(address, 0)


@pytest.mark.parametrize(
    ("link", "for_the_room"),
    [
        ("http://localhost:5006/a/?slots=8", "http://192.168.1.20:5006/a/?slots=8"),
        ("https://course.example.edu/?slots=8", "https://course.example.edu/?slots=8"),
    ],
)
def test_only_a_local_link_gets_the_rooms_address(monkeypatch, link, for_the_room):
    monkeypatch.setenv(room.ADDRESS_VARIABLE, "192.168.1.20:5006")
    assert room.for_the_room(link) == for_the_room


def test_a_link_too_long_to_scan_has_no_code():
    assert room.qr_code("http://a/").startswith("data:image/svg+xml")
    assert room.qr_code("http://a/" + "x" * room.LONGEST_QR_LINK) is None
