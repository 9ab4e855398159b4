"""Figures inside other people's pages."""

import re

import pytest
from playwright.sync_api import expect

from batchlab.app.cli import main
from tests import servers
from tests.browser.driving import expect_figures_of, settled, slider, visit

TALL = '<div style="height: 3000px"></div>'

OWN_PAGE = """
import panel as pn
from batchlab.app import Visualiser
from batchlab.core import Scenario

pn.extension()
first = Visualiser(preset="six-requests", controls=["slots"], css_classes=["first"])
outer = pn.widgets.IntInput(name="Outer", value=4)
second = Visualiser(Scenario(seed=7), slots=outer, css_classes=["second"])
button = pn.widgets.Button(name="Set")
button.on_click(lambda _: setattr(second, "scenario", Scenario(preset="long-prompt")))
said = pn.pane.Str(pn.bind(lambda scenario: f"slots are {scenario.slots}", first.param.scenario))
pn.Column(said, button, outer, first, second, sizing_mode="stretch_width").servable()
"""


def snippet_for(page, url, query):
    visit(page, url, query)
    page.get_by_role("button", name="Share").click()
    return page.get_by_label("Snippet for a course page").input_value()


@pytest.fixture
def course(tmp_path):
    with servers.static_site(tmp_path) as url:

        def publish(body):
            head = '<!DOCTYPE html><link rel="icon" href="data:,"><h1>Course</h1>'
            (tmp_path / "index.html").write_text(head + body + TALL, encoding="utf-8")
            return url

        yield publish


def test_two_snippets_fit_their_figures_and_leave_the_page_alone(page, app, course, tmp_path):
    snippet = snippet_for(page, app.url, "preset=six-requests")
    main(["export", str(tmp_path / "figure.html"), "--embed", "--scene", "fixed-batches"])
    exported = snippet.replace(snippet.split('src="')[1].split('"')[0], "figure.html")
    page.goto(url := course(snippet + exported))
    live, saved = (settled(page.frame_locator("iframe").nth(n)) for n in range(2))
    expect(live.locator(".masthead")).to_be_hidden()
    for number, frame in enumerate((live, saved)):
        height = frame.locator(".batchlab").evaluate(
            "e => Math.ceil(e.getBoundingClientRect().height)"
        )
        expect(page.locator("iframe").nth(number)).to_have_attribute("height", str(height))

    page.keyboard.press("Space")
    page.wait_for_function("scrollY > 300")
    expect(live.get_by_role("button", name="Play")).to_be_attached()
    slider(live, "Slots").press("ArrowLeft")
    expect_figures_of(live, preset="six-requests", slots=3)
    expect(slider(saved, "Slots")).to_have_value("4")
    live.locator(".overlay").first.hover()
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 200)
    page.wait_for_function("before => scrollY > before", arg=before)
    assert page.url == url


def test_without_its_script_the_snippet_still_shows_the_whole_figure(page, app, course):
    page.goto(course(snippet_for(page, app.url, "").split("<script>")[0]))
    frame = settled(page.frame_locator("iframe"))
    assert (
        frame.locator(".batchlab").bounding_box()["height"]
        <= page.locator("iframe").bounding_box()["height"]
    )


def test_the_manuals_sandbox_lets_the_quizs_links_and_a_download_work(page, app, course):
    manual = (servers.ROOT / "docs" / "embedding.md").read_text("utf-8")
    sandbox = re.search(r'sandbox="[^"]+"', manual)[0]
    frames = (
        f'<iframe {sandbox} src="{app.url}?embed=1&view={view}" width="100%" height="760"></iframe>'
        for view in ("quiz", "explore")
    )
    page.goto(course("".join(frames)))
    quiz, explore = (page.frame_locator("iframe").nth(n) for n in range(2))
    settled(quiz).locator("[data-choice]:visible").first.click()
    with page.expect_popup() as opened:
        quiz.get_by_role("link", name="See “").click()
    expect(opened.value).to_have_url(re.compile("view=lesson"))
    settled(opened.value).get_by_role("button", name="Share").click()
    opened.value.get_by_role("button", name="Close").click()  # A form, which a sandbox would block.
    expect(opened.value.get_by_role("dialog")).to_be_hidden()

    with page.expect_download() as download:
        explore.get_by_role("button", name="Download CSV").click()
    assert "speedup" in download.value.path().read_text("utf-8")


def test_visualisers_in_someones_own_panel_page(page, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_PAGE)
    with servers.panel_serve(target=tmp_path / "mine.py") as server:
        visit(page, server.url)
        first, second = page.locator(".first"), page.locator(".second")
        expect(first.get_by_role("slider", name="Traffic seed")).to_have_count(0)
        slider(first, "Slots").press("ArrowLeft")
        expect_figures_of(first, preset="six-requests", slots=3)
        expect(page.get_by_text("slots are 3")).to_be_visible()
        expect_figures_of(second, seed=7)
        page.get_by_role("textbox", name="Outer").press("ArrowUp")
        expect_figures_of(second, seed=7, slots=5)
        page.get_by_role("button", name="Set", exact=True).click()
        expect_figures_of(second, preset="long-prompt")
        assert page.url == server.url
        assert "Traceback" not in server.log
