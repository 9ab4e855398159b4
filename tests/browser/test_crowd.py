"""What a visitor sees on a slow network and on a busy server."""

import json
import sys
import zlib

import pytest
from playwright.sync_api import expect

from batchlab.core.presentation.settings import VIEWS
from tests import servers
from tests.browser.driving import (
    counter,
    expect_figures_of,
    figures_of,
    point_in,
    replies_to,
    settled,
    slider,
    visit,
)

BOKEH = "**/bokeh.min.js*"
ALWAYS_BEHIND = """
import sys
from batchlab.app.cli import main
from batchlab.app.workers.queues import WorkQueue
WorkQueue.is_behind = True
main(["serve", "--no-browser", "--port", sys.argv[1]])
"""


@pytest.fixture(scope="module")
def busy():
    port = servers.free_port()
    command = [sys.executable, "-c", ALWAYS_BEHIND, port]
    with servers.running(command, f"http://localhost:{port}/") as server:
        yield server.url
        assert "Traceback" not in server.log


def with_a_still_picture(page, app):
    replies = replies_to(page)
    page.mouse.move(0, 0)
    slider(visit(page, app.url), "Slots").press("ArrowRight")
    expect_figures_of(settled(page), slots=5)
    assert json.loads([each for each in replies if "picture" in each][-1]["picture"])["is_still"]
    return page


def test_after_a_moment_play_needs_nothing_of_the_server(page, app):
    replies = replies_to(page)
    with_a_still_picture(page, app)
    assert servers.eventually(lambda: page.evaluate("1") and "spare" in replies[-1])
    page.evaluate("WebSocket.prototype.send = () => console.error('It asked.'); 0")
    page.keyboard.press("Space")
    expect(page.locator(".lane.a .chip:visible").first).to_be_visible()
    expect_figures_of(page, slots=5)


def test_play_starts_though_the_server_is_behind_and_the_requests_join_in(page, app):
    held = []

    def relay(socket):
        def pass_on(frame):
            reply = json.loads(zlib.decompress(frame))
            if "spare" not in reply:
                (held.append if is_behind else socket.send)(frame)

        sockets.append(socket)
        socket.connect_to_server().on_message(pass_on)

    is_behind, sockets = False, []
    page.route_web_socket("**/ws", relay)
    slider(visit(page, app.url), "Slots").press("ArrowRight")
    expect_figures_of(settled(page), slots=5)
    is_behind = True
    page.keyboard.press("Space")
    page.get_by_role("button", name="Pause").click()
    expect(counter(page, "a", "done")).to_be_empty()
    paused_at = page.locator("[data-clock]").inner_text()
    assert servers.eventually(lambda: page.evaluate("1") and held)
    is_behind = False
    for frame in held:
        sockets[0].send(frame)
    expect(counter(page, "a", "done")).to_contain_text("/12")
    expect(page.locator(".lane.a .chip:visible").first).to_be_visible()
    expect(page.locator("[data-clock]")).to_have_text(paused_at)


def test_a_still_picture_plays_and_steps(page, app):
    with_a_still_picture(page, app).keyboard.press("Space")
    expect(page.locator(".lane.a .chip:visible").first).to_be_visible()
    with_a_still_picture(page, app).get_by_role("button", name="Step back").dispatch_event("click")
    expect(counter(page, "a", "done")).to_have_text("11/12")


def test_a_still_picture_answers_the_pointer_and_details(page, app):
    with_a_still_picture(page, app).mouse.move(*point_in(page, "a", 0.05, 0.07))
    expect(page.locator(".tip")).to_contain_text("Request A")
    was = figures_of()["duration"][0]
    expect(page.locator("[data-row=duration] td.a")).to_have_attribute("data-was", was)
    with_a_still_picture(page, app).get_by_role("button", name="Details").press("Enter")
    page.get_by_text("As a table").click()
    expect(page.locator(".as-table tbody tr")).to_have_count(12)


def test_a_still_picture_answers_a_tap(new_page, app):
    page = with_a_still_picture(new_page(has_touch=True), app)
    page.touchscreen.tap(*point_in(page, "a", 0.05, 0.07))
    expect(page.locator(".tip")).to_contain_text("Request A")


def test_play_pressed_with_a_slider_plays_the_new_picture(page, app):
    slider(visit(page, app.url), "Slots").evaluate("""(slider) => { slider.stepUp();
      slider.dispatchEvent(new Event("input", { bubbles: true }));
      document.querySelector("[data-play]").click(); }""")
    expect_figures_of(page, slots=5)
    expect(page.locator(".lane.a .chip:visible").first).to_be_visible()


def test_inspects_token_ids_follow_its_step(page, busy):
    visit(page, busy, "view=inspect&preset=six-requests")
    expect(page.locator("main")).to_contain_text("Every request gets exactly the tokens")
    expect(page.locator(".ragged .ids").first).not_to_contain_text("·")


def test_the_page_works_while_the_drawing_library_is_on_its_way(page, app):
    held = []
    page.route(BOKEH, lambda route: held.append(route))
    page.goto(app.url, wait_until="commit")
    slider(page, "Slots").press("ArrowRight")
    expect_figures_of(page, slots=5)
    said = "figure => getComputedStyle(figure, '::before').content"
    assert "Loading the drawing library" in page.locator(".lane.a .figure").evaluate(said)
    held[0].continue_()
    expect(settled(page).get_by_text("all done")).to_be_visible()


def test_a_failed_download_is_tried_again(page, app):
    page.route(BOKEH, lambda route: route.abort(), times=1)
    page.goto(app.url)
    expect(page.get_by_text("all done")).to_be_visible()
    page.problems[:] = [problem for problem in page.problems if "ERR_FAILED" not in problem]


def test_only_a_refused_socket_is_blamed_on_the_address(page, app):
    page.route_web_socket("**/ws", lambda socket: socket.close())
    page.goto(app.url)
    expect(page.get_by_role("alert")).to_contain_text("accepts only the addresses")


def test_changing_views_makes_no_more_plots(page, app):
    def plots_after_a_round():
        for view in (*list(VIEWS.values())[1:], "Compare"):
            link = page.get_by_role("link", name=view, exact=True)
            link.click()
            expect(link).to_have_attribute("aria-current", "page")
            expect(page.locator("progress:not([data-done])")).to_have_count(0)
            settled(page)
        return page.evaluate("Bokeh.documents.length")

    first = visit(page, app.url, "preset=six-requests").locator(".lane.b .figure").screenshot()
    assert 2 <= plots_after_a_round() == plots_after_a_round()
    page.mouse.move(0, 0)
    assert servers.eventually(lambda: page.locator(".lane.b .figure").screenshot() == first)
