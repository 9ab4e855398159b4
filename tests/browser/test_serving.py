"""A room's page: plain Panel as the manual starts it, lost connections, and privacy."""

import os
import re
import shlex
import socket
import threading
from contextlib import closing, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from batchlab.app.export.images import launch
from batchlab.app.visit import room
from tests import servers
from tests.browser.driving import expect_figures_of, query_of, replies_to, settled, slider, visit

LOST = "The connection to the server is lost"


def panel_as_documented(port):
    """The manual's line, on loopback, with room.test standing for the laptop's address."""
    manual = (servers.ROOT / "docs" / "serving.md").read_text("utf-8")
    line = re.search(r"^BATCHLAB_ROOM=.*", manual, re.M)[0]
    line = line.replace("192.168.1.20", "room.test").replace("5006", str(port))
    variable, program, *words = shlex.split(line)
    return servers.running(
        [servers.BIN / program, *words, "--address", "127.0.0.1"],
        f"http://localhost:{port}/app",
        env=os.environ | dict([variable.split("=")]),
    )


def expect_lost(page):
    expect(page.locator("[data-status]")).to_contain_text(LOST)


def expect_back(page, **options):
    expect(page.locator("[data-status]")).to_be_empty()
    expect_figures_of(settled(page), **options)
    assert query_of(page) == {name: str(value) for name, value in options.items()}
    slider(page, "Traffic seed").press("ArrowRight")
    expect_figures_of(page, **options, seed=5)


class Relay:
    """Passes connections on to a port. After `go_silent`, those that are open carry nothing more
    and are never closed, which is how a socket looks after a sleep."""

    def __init__(self, target):
        self._target, self._sockets, self._silent = target, [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._websockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def go_silent(self):
        self._silent.update(self._websockets)

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and source not in self._silent:
                if data.startswith(b"GET /ws"):
                    self._websockets += [source, sink]
                sink.sendall(data)
            if source not in self._silent:
                sink.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="module")
def relayed():
    port = servers.free_port()
    relay = Relay(port)
    with servers.batchlab_serve("--allow-origin", f"localhost:{relay.port}", port=port) as server:
        yield SimpleNamespace(url=f"http://localhost:{relay.port}/", relay=relay, server=server)
    relay.close()


def test_plain_panel_serves_a_room_within_the_limits(browser, page):
    port = servers.free_port()
    in_the_room = f"http://room.test:{port}/app"
    rules = "--host-resolver-rules=MAP room.test 127.0.0.1, MAP * ~NOTFOUND"
    with (
        panel_as_documented(port) as server,
        launch(SimpleNamespace(chromium=browser.browser_type), rules) as phones,
    ):
        visit(page, server.url, "slots=8").get_by_role("button", name="Share").click()
        link = f"{in_the_room}?slots=8"
        expect(page.locator("#share-link")).to_have_value(link)
        expect(page.get_by_alt_text("QR code")).to_have_attribute("src", room.qr_code(link))

        phone = phones.new_page()
        phone.route(
            lambda url: not url.startswith(f"http://room.test:{port}/"), lambda r: r.abort()
        )
        expect_figures_of(visit(phone, link), slots=8)
        visit(phone, in_the_room, "requests=1000000")
        expect(phone.get_by_role("alert")).to_contain_text("Lower Requests under More")
        expect_figures_of(phone)
        assert "Traceback" not in server.log


@pytest.mark.parametrize("serve", [servers.batchlab_serve, panel_as_documented, servers.panel_asgi])
def test_the_page_comes_back_after_a_restart(page, serve):
    port = servers.free_port()
    with serve(port=port) as server:
        visit(page, server.url, "slots=7")
    expect_lost(page)
    slider(page, "Slots").press("ArrowRight")  # A change made meanwhile is kept too.
    with serve(port=port):
        expect_back(page, slots=8)
        page.goto("about:blank")
    page.problems[:] = [problem for problem in page.problems if not is_about_the_outage(problem)]


def is_about_the_outage(problem):
    return re.search(r"net::ERR_CONNECTION|not connected|Lost websocket", problem)


@pytest.mark.parametrize("path", ["", "app"])
def test_a_page_under_a_name_that_the_server_does_not_know_is_refused(page, app, path):
    with closing(Relay(urlsplit(app.url).port)) as relay:
        page.goto(f"http://localhost:{relay.port}/{path}")
        expect(page.get_by_role("alert")).to_contain_text("accepts only the addresses")
    page.problems[:] = [each for each in page.problems if not re.search("(?i)websocket", each)]


def test_a_change_over_a_dead_socket_is_noticed_and_kept(page, relayed):
    visit(page, relayed.url, "slots=7")
    relayed.relay.go_silent()
    slider(page, "Slots").press("ArrowRight")
    expect_lost(page)
    expect_back(page, slots=8)


def test_a_page_that_wakes_finds_its_dead_socket_untouched(page, relayed):
    visit(page, relayed.url, "slots=7")
    relayed.relay.go_silent()
    page.evaluate("() => { const now = Date.now; Date.now = () => now() + 3600e3; }")
    expect_lost(page)
    expect_back(page, slots=7)


def test_a_server_that_only_paused_is_not_reloaded(page, relayed):
    visit(page, relayed.url, "slots=7")
    loads = []
    page.on("load", loads.append)
    with servers.paused(servers.family(relayed.server.process)):
        slider(page, "Slots").press("ArrowRight")
        expect_lost(page)
    expect_back(page, slots=8)
    assert not loads


def test_nothing_of_one_visitor_shows_to_another(new_page, app):
    first, second = new_page(), new_page()
    received = replies_to(second)
    visit(second, app.url)
    visit(first, app.url, "slots=9")
    trace = b"prompt_tokens,output_tokens\n10,5\n20,9\n"
    file = {"name": "private.csv", "mimeType": "text/csv", "buffer": trace}
    first.locator("input[type=file]").set_input_files(file)
    expect(first.locator("h1")).to_contain_text(re.compile(r"\b2 requests"))
    expect(first.locator("body")).to_contain_text("Read 2 requests")

    slider(second, "Traffic seed").press("ArrowRight")
    expect_figures_of(second, seed=5)
    expect_figures_of(visit(second, first.url), slots=9)  # Not even through the first one's link.
    assert received
    assert "private.csv" not in str(received)
