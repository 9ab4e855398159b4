"""Where the server listens, and the names under which browsers may reach it."""

import errno
import ipaddress
import socket
from dataclasses import dataclass

from tornado.netutil import bind_sockets

from batchlab.app.server.interfaces import lan_addresses
from batchlab.core.errors import InputError, quoted


@dataclass(frozen=True)
class Site:
    sockets: list[socket.socket]
    port: int
    own_host: str  # For a browser on this machine.
    room_hosts: list[str]  # For other devices, the likeliest first. Empty if they cannot connect.

    @property
    def url(self) -> str:
        return f"http://{self.own_host}:{self.port}"

    @property
    def room_addresses(self) -> list[str]:
        return [f"{host}:{self.port}" for host in self.room_hosts]

    @property
    def origins(self) -> list[str]:
        """A page from any other origin may not open a websocket here, or post."""
        hosts = ["localhost", "127.0.0.1", self.own_host, *self.room_hosts]
        if self.room_hosts:
            name = socket.gethostname().lower()
            hosts += [name, name.removesuffix(".local") + ".local"]
        return [f"{host.lower()}:{self.port}" for host in dict.fromkeys(hosts)]


def listen(address: str, port: int) -> Site:
    """On IPv4 only, since Bokeh cannot list an IPv6 address as an origin."""
    try:
        sockets = bind_sockets(port, address, socket.AF_INET, backlog=512)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use, perhaps by another batchlab. Stop that, or add "
                f"--port {port % 65535 + 1}."
            ) from None
        unknown = isinstance(error, socket.gaierror | UnicodeError)
        why = "it is no IPv4 address or known name" if unknown else getattr(error, "strerror", "")
        raise InputError(
            f"Cannot listen on address {quoted(address)}, port {port}: {why}."
        ) from None
    bound, port = sockets[0].getsockname()[:2]
    ip = ipaddress.ip_address(bound)
    if ip.is_unspecified:
        return Site(sockets, port, "localhost", lan_addresses())
    if ip.is_loopback:
        return Site(sockets, port, "localhost" if bound == "127.0.0.1" else bound, [])
    return Site(sockets, port, address, [address])


def as_browsers_send(origins: list[str]) -> list[str]:
    """A browser leaves out HTTPS's port 443, and Bokeh takes an origin with no port for port 80."""
    lower = [origin.lower() for origin in origins]
    return lower + [each.removesuffix("443") + "80" for each in lower if each.endswith(":443")]
