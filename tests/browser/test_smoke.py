"""The main path, under each way of serving the page."""

import re

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.driving import (
    counter,
    download,
    expect_figures_of,
    expect_nothing_to_stick_out,
    query_of,
    settled,
    slider,
    upload,
    visit,
)

# A slider, its option, and its value after one step to the right.
SLIDER_MOVES = (("Slots", "slots", 5), ("Traffic seed", "seed", 5), ("Prefill chunk", "chunk", 256))
HEADINGS = {
    "Lesson": "still blank",
    "Explore": "One run may be luck",
    "Inspect": "of continuous batching",
    "Lab": "Batch continuously",
    "Quiz": "What differs",
    "Compare": "these 6 requests",
}


@pytest.fixture(
    scope="module", params=["batchlab_serve", "its_panel_app", "panel_serve", "panel_asgi"]
)
def url(request):
    if request.param == "batchlab_serve":
        yield request.getfixturevalue("app").url
    elif request.param == "its_panel_app":
        yield request.getfixturevalue("app").url + "app"
    else:
        with getattr(servers, request.param)() as server:
            yield server.url
            assert "Traceback" not in server.log


def test_each_slider_changes_the_picture_and_the_link(page, url):
    visit(page, url)
    expect_figures_of(page)
    wanted = {}
    for name, option, value in SLIDER_MOVES:
        lane = page.locator(".lane.b .figure")
        before, paints = lane.screenshot(), lane.get_attribute("data-paints")
        slider(page, name).press("ArrowRight")
        wanted[option] = str(value)
        expect_figures_of(page, **wanted)
        expect(lane).not_to_have_attribute("data-paints", paints)
        assert lane.screenshot() != before
        assert query_of(settled(page)) == wanted

    page.reload()
    expect_figures_of(settled(page), **wanted)
    expect(slider(page, "Prefill chunk")).to_have_attribute("aria-valuetext", "256")


def test_playing_sends_nothing_to_the_server(page, url):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", sent.append))
    visit(page, url, "preset=six-requests")
    before = len(sent)
    page.get_by_label("Speed").select_option("0.25")
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(counter(page, "a", "done")).not_to_have_text("6/6")
    page.get_by_label("Speed").select_option("4")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(counter(page, "a", "done")).to_have_text("6/6")
    assert 0 < before == len(sent)


def test_a_bad_link_is_explained_and_runs_with_the_default(page, url):
    visit(page, url, "slots=0&seed=7&chunk=1&chunk=2&gpu=<img src=x>&theme=pink&utm_source=mail")
    alert = page.get_by_role("alert")
    for words in ("slots is '0'", "chunk is given twice", "<img src=x>", "theme is 'pink'"):
        expect(alert).to_contain_text(words)
    expect(alert).not_to_contain_text("utm_source")
    expect_figures_of(page, seed=7)
    assert query_of(page) == {"seed": "7"}


def test_too_large_a_run_gets_the_command_line(page, url):
    visit(page, url, "requests=500000&slots=64")
    expect(page.get_by_role("alert")).to_contain_text("Lower Requests under More")
    expect_figures_of(page)


def test_a_file_goes_up_and_one_comes_down(page, url):
    upload(visit(page, url), "two.csv", b"prompt_tokens,output_tokens\n10,5\n20,9\n")
    expect(page.locator("h1")).to_contain_text(re.compile(r"\b2 requests"))
    assert len(download(settled(page), "CSV").read_text("utf-8").splitlines()) == 1 + 2


def test_every_view_opens(page, url):
    visit(page, url, "preset=six-requests")
    for view, heading in HEADINGS.items():
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
        expect_nothing_to_stick_out(settled(page), view)
