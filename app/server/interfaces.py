"""Which of a laptop's addresses the phones in its room can reach."""

import re
import socket
from enum import IntEnum

import psutil

# The likeliest first. Windows translates its names, so a real network may well be UNKNOWN.
_Kind = IntEnum("_Kind", ["WIFI", "CABLE", "UNKNOWN", "SELF_ASSIGNED", "VIRTUAL"])

_WIFI_NAME = re.compile(r"wl|wi-?fi|wireless|en0$", re.IGNORECASE)  # en0 is a MacBook's.
_CABLE_NAME = re.compile(r"en[\dopsx]|eth", re.IGNORECASE)
_VIRTUAL_NAME = re.compile(
    r"vmnet|vbox|virtualbox|^vnic|^virbr|^bridge1\d\d"  # Virtual machines; Parallels has vnic.
    r"|^vethernet \((wsl|default switch|nat)"  # Another Hyper-V switch may carry the real network.
    r"|docker|podman|^br-|^lx[cd]br|^cni"  # Containers.
    r"|vpn|tun|^tap|^wg|^ppp|^ipsec|^gpd|tailscale|zerotier|^zt|^feth|nordlynx|warp",  # VPNs.
    re.IGNORECASE,
)
# Windows calls many a virtual adapter just "Ethernet 2". Its hardware address gives it away.
_VIRTUAL_MACS = (
    "0a:00:27",  # VirtualBox
    "00:05:9a:3c",  # Cisco AnyConnect
    "02:50:41",  # GlobalProtect
    "00:09:0f",  # FortiClient
    "00:ff",  # OpenVPN's TAP driver
)


def lan_addresses() -> list[str]:
    """This machine's IPv4 addresses, the likeliest for a room first.

    They are read from its interfaces, which sends nothing. The default route would be no guide,
    since a VPN takes it over.
    """
    up = {name for name, status in psutil.net_if_stats().items() if status.isup}
    found = []
    for name, entries in psutil.net_if_addrs().items():
        mac = next((each.address for each in entries if each.family == psutil.AF_LINK), "")
        for address in (each.address for each in entries if each.family == socket.AF_INET):
            if name in up and not address.startswith("127."):
                # In a network that it has made for its own guests, a computer takes number 1.
                found.append((_kind(name, mac, address), address.endswith(".1"), name, address))
    return [address for *_, address in sorted(found)]


def _kind(name: str, mac: str, address: str) -> _Kind:
    if _VIRTUAL_NAME.search(name) or mac.lower().replace("-", ":").startswith(_VIRTUAL_MACS):
        return _Kind.VIRTUAL
    if address.startswith("169.254."):
        return _Kind.SELF_ASSIGNED
    if _WIFI_NAME.match(name):
        return _Kind.WIFI
    return _Kind.CABLE if _CABLE_NAME.match(name) else _Kind.UNKNOWN
