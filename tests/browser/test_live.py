"""Live as a class uses it: the projector and phones at once, by touch."""

import os
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.driving import settled
from tests.browser.test_accessibility import SMALL_TARGETS, violations

ROOM = os.environ | {"BATCHLAB_ROOM": "192.0.2.1:5006"}  # Only shown: nothing is sent there.
# At this speed no answer ends by itself while a test looks at it.
CRAWLING = ("--slowdown", 1000, "--batching", "static", "--slots", 2)

PAINTED = """(canvas) => new Set(new Uint32Array(canvas.getContext("2d")
  .getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size"""


@pytest.fixture
def live(browser):
    """Starts a server. Pages are closed before it stops, since they would try to reconnect."""

    @contextmanager
    def start(*flags, **settings):
        with servers.batchlab_live(*flags, **settings) as server:
            yield server
            for page in (page for context in browser.contexts for page in context.pages):
                page.close()
            assert "Traceback" not in server.log, server.log

    return start


def open_projector(new_page, server):
    page = new_page(has_touch=True)
    page.goto(re.search(r"http\S+key=\w+", server.log)[0])
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def open_phone(new_page, server, width=360):
    page = new_page(width, 640, has_touch=True, is_mobile=True)
    page.goto(f"{server.url}join")
    expect(page.get_by_role("button", name="An essay")).to_be_enabled()
    return page


def tap(page, name):
    page.get_by_role("button", name=name).tap()


def test_a_class_plays_two_rounds_and_opens_one_in_compare(new_page, live, tmp_path):
    with live(*CRAWLING, env=ROOM) as server:
        projector = open_projector(new_page, server)
        phones = otter, fox, owl = [open_phone(new_page, server) for _ in range(3)]
        assert "key" not in projector.url
        expect(projector.locator(".join")).to_contain_text("192.0.2.1:5006/join 3 phones connected")
        colours = projector.locator("canvas").evaluate(PAINTED)

        tap(projector, "Start round")
        expect(projector.locator(".no-rounds")).to_be_hidden()
        tap(otter, "An essay")
        expect(otter.locator(".status")).to_contain_text("You have slot 0.")
        tap(fox, "A quick question")
        expect(fox.locator(".status")).to_have_text("You are number 1 in the queue.")
        tap(owl, "A huge document")
        expect(projector.locator(".queue li")).to_have_text(["Coral Fox", "Gold Owl"])
        expect(projector.locator(".present li")).to_contain_text(["Blue Otter", "idle"])
        projector.wait_for_function(f"({PAINTED})(document.querySelector('canvas')) > {colours}")
        size = "(words) => parseFloat(getComputedStyle(words).fontSize)"
        assert projector.locator(".present p").first.evaluate(size) >= 24
        owl.reload()
        expect(owl.locator("h1")).to_have_text("You are Gold Owl")
        expect(owl.locator(".status")).to_have_text("You are number 2 in the queue.")
        expect(owl.get_by_role("button", name="An essay")).to_be_disabled()
        for page in (projector, owl):
            assert (violations(page), page.evaluate(SMALL_TARGETS)) == ([], [])
            expect(page.locator("html")).to_have_js_property(
                "scrollHeight", page.viewport_size["height"]
            )

        projector.get_by_label("Speed").select_option("2")
        for phone in phones:
            expect(phone.locator(".status")).to_have_text("Done. Ask again if you like.")
        expect(fox.locator(".wait")).to_contain_text("You waited for Blue Otter’s essay.")
        tap(projector, "End round")
        projector.get_by_label("Continuous", exact=True).tap()
        expect(projector.locator("h1")).to_contain_text("Continuous batching")
        tap(projector, "Start round")
        expect(projector.locator("article")).to_have_count(2)
        tap(fox, "An essay")
        expect(fox.locator(".wait")).to_contain_text("You waited for no one else.")
        expect(fox.locator(".earlier")).to_be_visible()
        tap(projector, "End round")

        projector.reload()
        expect(projector.locator("article h2 span")).to_have_text(
            ["Round 1: static", "Round 2: continuous"]
        )
        with projector.expect_download() as saving:
            projector.get_by_role("link", name="Save trace").first.tap()
        saving.value.save_as(trace := tmp_path / saving.value.suggested_filename)
        assert (trace.name, trace.read_text().count("\n")) == ("round-1.csv", 4)
        projector.get_by_role("link", name="Open in Compare").first.tap()
        expect(settled(projector).locator(".lane").first).to_be_visible()
        assert "Coral+Fox" in projector.url.replace("%20", "+")
        projector.go_back()
        expect(projector.locator("article")).to_have_count(2)
        expect(projector.get_by_label("Slots", exact=True).last).to_have_value("2")


def test_a_long_round_of_made_up_traffic_opens_in_compare_as_a_trace(new_page, live):
    with live("--slowdown", 0.1, "--requests", 80) as server:
        projector = open_projector(new_page, server)
        expect(projector.locator(".join")).to_contain_text("Only this computer can join.")
        tap(projector, "Start round")
        tap(projector, "Add made-up traffic")
        expect(projector.locator("article")).to_contain_text("80 requests · ")
        tap(projector, "End round")
        projector.get_by_role("link", name="Open in Compare").tap()
        for _ in range(2):
            expect(projector.locator(".batchlab")).to_contain_text("round-1.csv")
            projector.reload()
        projector.get_by_role("link", name="Live").tap()
        expect(projector.locator("article")).to_have_count(1)


def test_only_the_key_unlocks_another_browser(new_page, live):
    with live(env=ROOM) as server:
        other, phone = new_page(), new_page(360, 640)
        phone.goto(server.url)
        expect(phone).to_have_url(f"{server.url}join")
        other.goto(server.url)
        expect(other.locator("h1")).to_contain_text("Continuous batching")
        other.get_by_role("button", name="Enlarge the QR code").click()
        other.locator("#large-code").click()
        for key, is_right in (("guess", False), (re.search(r"key=(\w+)", server.log)[1], True)):
            expect(other.get_by_role("button", name="Start round")).to_have_count(0)
            other.get_by_label("enter the key").fill(key)
            other.keyboard.press("Enter")
            expect(other.get_by_text("not this server’s key")).to_have_count(int(not is_right))
        other.get_by_role("button", name="Start round").click()
        expect(other.locator("article")).to_contain_text("Recording")


def test_a_phone_finds_a_server_that_was_started_again(new_page, live):
    port, width = servers.free_port(), 320
    with servers.batchlab_live(port=port) as server:
        phone = open_phone(new_page, server, width)
    expect(phone.get_by_text("The connection is lost.")).to_be_visible()
    with live("--slowdown", 1, port=port):
        expect(phone.get_by_text("The connection is lost.")).to_be_hidden()
        tap(phone, "A quick question")
        expect(phone.locator(".wait")).to_contain_text("Your first word took")
        expect(phone.locator("html")).to_have_js_property("scrollWidth", width)
    phone.problems[:] = [each for each in phone.problems if "WebSocket connection" not in each]
