"""Addresses and origins. Nothing here connects to anything."""

import socket
from types import SimpleNamespace

import psutil
import pytest

from batchlab.app.server import interfaces, network
from batchlab.app.visit import room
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


VIRTUAL = [  # A name, an address, and a hardware address where only that tells.
    ("VMware Network Adapter VMnet8", "192.168.17.1"),
    ("VirtualBox Host-Only Network", "192.168.56.1"),
    ("Ethernet 2", "192.168.56.1", "0A-00-27-00-00-0C"),
    ("Ethernet 3", "10.8.0.6", "00-05-9A-3C-7A-00"),
    ("Ethernet 4", "10.8.0.6", "02-50-41-00-00-01"),
    ("Ethernet 5", "10.8.0.6", "00-FF-27-78-AC-CC"),
    ("vEthernet (WSL (Hyper-V firewall))", "172.20.16.1"),
    ("vEthernet (Default Switch)", "172.28.0.1"),
    ("vEthernet (Lab)", "10.0.75.1"),
    ("Local Area Connection* 10", "192.168.137.1"),
    *((name, "10.211.55.2") for name in ("bridge100", "vnic0", "vmnet8", "vboxnet0", "virbr0")),
    *((name, "172.17.0.2") for name in ("docker0", "br-1f2e3d4c5b6a", "lxdbr0", "podman0")),
    *((name, "10.8.0.6") for name in ("utun4", "ipsec0", "ppp0", "tun0", "cscotun0", "wg0")),
    *((name, "10.8.0.6") for name in ("OpenVPN Wintun", "Tailscale", "NordLynx", "CloudflareWARP")),
]
REAL = [
    *("Wi-Fi", "WLAN", "Ethernet", "Ethernet 6", "Беспроводная сеть", "vEthernet (External)"),
    *("en0", "en7", "wlan0", "wlp0s20f3", "eth0", "enp3s0", "eno1"),
]


@pytest.fixture
def addresses_of(monkeypatch):
    def entries(address, mac="3C-22-FB-01-02-03"):
        families = {psutil.AF_LINK: mac, socket.AF_INET: address}
        return [SimpleNamespace(family=family, address=each) for family, each in families.items()]

    def read(*adapters):
        found = {name: entries(*rest) for name, *rest in adapters}
        states = dict.fromkeys(found, SimpleNamespace(isup=True))
        monkeypatch.setattr(psutil, "net_if_addrs", lambda: found)
        monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
        return interfaces.lan_addresses()

    return read


@pytest.mark.parametrize("virtual", VIRTUAL, ids=lambda adapter: adapter[0])
def test_any_real_network_comes_before_a_virtual_one(addresses_of, virtual):
    for name in REAL:
        assert addresses_of(virtual, (name, "192.168.200.20")) == ["192.168.200.20", virtual[1]]


@pytest.mark.parametrize(
    ("wifi", "cable"), [("Wi-Fi", "Ethernet"), ("en0", "en7"), ("wlo1", "eno1")]
)
def test_phones_are_likelier_on_the_wifi_than_on_a_cable_or_an_unknown_network(
    addresses_of, wifi, cable
):
    found = addresses_of(("Campus", "10.1.0.9"), (cable, "10.2.0.9"), (wifi, "10.3.7.1"))
    assert found == ["10.3.7.1", "10.2.0.9", "10.1.0.9"]


@pytest.mark.parametrize(("given", "chosen", "other"), [("", "a:1", "b:1"), ("b:1", "b:1", "a:1")])
def test_the_address_that_is_announced_is_the_one_that_share_gives(
    monkeypatch, given, chosen, other
):
    monkeypatch.setenv(room.ADDRESS_VARIABLE, given)
    first, second = room.announce(["a:1", "b:1"], "/lab/", "Share").splitlines()
    assert first.startswith(f"For the room:  {room.for_the_room('http://localhost:1/lab/')} ")
    assert chosen in first
    assert second.endswith(f"set BATCHLAB_ROOM to {other}.")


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
