"""A class's sockets, within what macOS and Windows allow a program. All on loopback."""

import asyncio
import socket
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
from bokeh.settings import settings

from batchlab.app.server import connections
from benchmarks.visitor import Visitor
from tests import servers

pytestmark = pytest.mark.slow

CLASS = 100
AS_ON_WINDOWS = """
import sys
from batchlab.app.cli import main
from batchlab.app.server import connections
connections.ON_WINDOWS = True
main(["serve", "--no-browser", "--port", sys.argv[1]])
"""


@contextmanager
def limit_of_macos():
    """For the processes that start meanwhile. Windows has a limit of its own, on select()."""
    if sys.platform == "win32":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def on_windows():
    """Here too, it has the turnstile that it needs there."""
    port = servers.free_port()
    return servers.running([sys.executable, "-c", AS_ON_WINDOWS, port], f"http://localhost:{port}/")


@pytest.fixture(scope="module", params=[servers.batchlab_serve, on_windows, servers.panel_serve])
def server(request):
    with ExitStack() as stack:
        with limit_of_macos():
            server = stack.enter_context(request.param())
        yield server
        assert "Traceback" not in server.log, server.log[:5000]


def test_a_class_that_keeps_its_sockets_open_is_served(server):
    async def lesson():
        joining = (Visitor.join(server.url, scripts=True) for _ in range(CLASS))
        visitors = await asyncio.gather(*joining)
        try:
            # Inspect needs a new worker, and so further files.
            return await asyncio.gather(*(each.show(view="inspect") for each in visitors))
        finally:
            for each in visitors:
                each.leave()

    connections.raise_open_files_limit()  # This process holds the other ends.
    assert ["picture" in reply for reply in servers.run(lesson())] == [True] * CLASS


def test_an_idle_connection_is_closed_but_not_a_slow_download_or_a_websocket(server):
    if server.url.endswith("/app"):
        pytest.skip("Panel's own server keeps an idle connection for an hour")
    address = ("127.0.0.1", urlsplit(server.url).port)
    script = Path(settings.bokehjs_path(), "js", "bokeh.min.js").read_bytes()
    request = b"GET /static/js/bokeh.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    copies = 10  # More than the system's buffers hold, so that the server has to wait.

    def until_closed(connection):
        with connection, connection.makefile("rb") as stream:
            return stream.read()

    async def steps():
        visitor = await Visitor.join(server.url)
        slow, silent, idle = (socket.create_connection(address, timeout=120) for _ in range(3))
        slow.sendall(request * copies)
        idle.sendall(request)
        assert until_closed(idle).endswith(script)
        assert until_closed(silent) == b""
        assert until_closed(slow).count(script) == copies
        assert "picture" in await visitor.show()
        visitor.leave()

    servers.run(steps())


def test_past_the_turnstiles_limit_connections_wait_their_turn():
    closed = set()
    streams = [Mock(closed=lambda n=n: n in closed) for n in range(4)]

    async def steps():
        turnstile = connections.Turnstile(most=2)
        waits = [asyncio.create_task(turnstile.admit(stream)) for stream in streams]
        await waits[1]
        assert [wait.done() for wait in waits] == [True, True, False, False]
        closed.add(1)
        await waits[2]
        assert not waits[3].done()
        closed.add(0)
        await waits[3]

    servers.run(steps())


@pytest.mark.parametrize("asks", [True, False])
def test_a_busy_loop_does_not_make_a_connection_seem_silent(monkeypatch, asks):
    monkeypatch.setattr(connections, "IDLE_S", 3 * connections.LOOK_EVERY_S)

    async def steps():
        ours, theirs = socket.socketpair()
        with ours, theirs:
            waiting = asyncio.create_task(connections.is_asking(Mock(socket=ours)))
            await asyncio.sleep(0)
            time.sleep(2 * connections.IDLE_S)  # The loop is busy for longer than the timeout.
            await asyncio.sleep(connections.LOOK_EVERY_S / 10)
            theirs.sendall(b"GET" * asks)
            return await waiting

    assert servers.run(steps()) == asks


@pytest.mark.parametrize(
    ("soft", "hard", "asked"),
    [
        (256, "none", 10_240),
        (256, 4096, 4096),
        (256, 256, 0),
        (50_000, "none", 0),
        ("none", "none", 0),
    ],
)
def test_the_limit_is_never_lowered_and_a_refusal_is_borne(monkeypatch, soft, hard, asked):
    resource = pytest.importorskip("resource", reason="Windows has no limit on open files to raise")
    limits = [resource.RLIM_INFINITY if each == "none" else each for each in (soft, hard)]
    requests = []

    def refuse(_, wanted):
        requests.append(wanted)
        raise ValueError("current limit exceeds maximum limit")

    monkeypatch.setattr(resource, "getrlimit", lambda _: limits)
    monkeypatch.setattr(resource, "setrlimit", refuse)
    connections.raise_open_files_limit()
    assert requests == ([(asked, limits[1])] if asked else [])
