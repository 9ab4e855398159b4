"""An exported file: from disk with no network, and live under a real Pyodide on loopback."""

import shutil

import pytest
from playwright.sync_api import expect

from batchlab.app.cli import main
from tests import servers
from tests.browser.driving import (
    counter,
    download,
    expect_figures_of,
    row,
    settled,
    slider,
    type_into,
    visit,
    with_local_python,
)
from tests.prepare import NODE_MODULES


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(NODE_MODULES / "pyodide", folder / "pyodide")
    with servers.static_site(folder) as url:

        def export(name, *flags):
            assert main(["export", str(folder / name), "--runtime", "pyodide", *flags]) == 0
            return url + name

        yield export


def test_from_disk_it_plays_and_says_why_its_sliders_do_not(page, tmp_path):
    file = tmp_path / "figure.html"
    main(["export", str(file), "--preset", "six-requests"])
    visit(page, file.as_uri())
    expect_figures_of(page, preset="six-requests")
    page.get_by_role("radio", name="steps").check()
    expect(row(page, "Mean latency, steps")).to_have_text(["10.5", "7.0"])
    page.get_by_role("button", name="light and dark").click()
    expect(settled(page).locator(".batchlab")).to_have_attribute("data-theme", "dark")
    assert page.problems == []

    slider(page, "Slots").press("ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("could not be loaded")
    expect(slider(page, "Slots")).to_have_value("4")
    page.get_by_role("button", name="Step back").click()
    expect(counter(page, "a", "step")).to_have_text("21")
    assert page.problems[0].endswith("/pyodide.mjs")
    page.problems.clear()


def test_its_sliders_run_core_under_pyodide(page, site):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    visit(page, site("live.html", "--seed", "9"))
    assert not any("pyodide" in url for url in fetched)
    slider(page, "Slots").press("ArrowRight")
    expect_figures_of(page, seed=9, slots=5)
    page.get_by_label("Preset").select_option("chat")
    expect_figures_of(page, seed=9, preset="chat")
    type_into(page, "slots", "0")
    expect(page.get_by_role("alert")).to_contain_text("Slots is '0'")


def test_a_trace_goes_with_it(page, site, tmp_path):
    trace = tmp_path / "a<script>.csv"
    trace.write_text("arrival_ms,prompt_tokens,output_tokens\n0,200,5\n1,20,9\n2,30,2\n")
    visit(page, site("trace.html", "--trace", str(trace)))
    assert str(tmp_path) not in page.content()
    slider(page, "Slots").press("Home")
    expect_figures_of(page, trace=str(trace), slots=1)


@pytest.mark.parametrize(
    ("flags", "query"),
    [(("--embed", "--controls", "chunk,gpu"), ""), ((), "embed=1&controls=chunk,gpu")],
)
def test_embed_and_controls_hold(page, site, flags, query):
    visit(page, site("embed.html", *flags), query)
    expect(page.locator(".masthead")).to_be_hidden()
    expect(page.locator(".control:visible > label")).to_have_text(["Prefill chunk", "GPU"])


def test_scenes_are_live_too(page, site):
    visit(page, site("exercise.html", "--scene", "exercise-chunk"))
    type_into(page, "chunk", "153")
    page.get_by_role("button", name="Check my answer").click()
    expect(page.get_by_text("Right: 153")).to_be_visible()
    visit(page, site("engine.html", "--scene", "engine"))
    page.get_by_role("button", name="Reveal the result").click()
    page.get_by_role("button", name="Step forward").click()
    expect(page.locator(".headline")).to_contain_text("Step 9 packs")


def test_without_python_the_overview_and_the_timelines_stay_together(page, tmp_path):
    file = tmp_path / "figure.html"
    main(["export", str(file), "--requests", "1500", "--rate", "10"])
    window = visit(page, file.as_uri()).locator(".window")
    before = window.get_attribute("style")
    page.get_by_role("button", name="Zoom in").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be loaded")
    expect(window).to_have_attribute("style", before)
    page.get_by_role("button", name="Whole run").click()
    expect(page.locator(".overview")).to_contain_text("showing 0.00 s to 150 s")
    expect(counter(page, "a", "done")).to_have_text("1,500/1,500")
    page.problems.clear()


def test_a_misspelt_look_is_named_and_hides_nothing(page, site):
    visit(page, site("looks.html"), "controls=slot&theme=pink")
    expect(page.get_by_role("alert")).to_contain_text("controls names 'slot'")
    expect(page.get_by_role("alert")).to_contain_text("theme is 'pink'")
    expect(slider(page, "Slots")).to_be_visible()


def test_a_long_run_steps_and_inspect_is_live(page, site, app, tmp_path):
    visit(page, site("long.html", "--preset", "backlog"))
    slider(page, "Time").press("Home")
    page.get_by_role("button", name="Step forward").click()
    expect(counter(page, "a", "step")).to_have_text("1")

    visit(page, app.url, "view=inspect&preset=six-requests&step=2")
    saved = download(page, "HTML").read_text("utf-8")
    url = site("inspect.html")
    page.route(url, lambda route: route.fulfill(body=saved, content_type="text/html"))
    visit(with_local_python(page), url).get_by_role("button", name="Step forward").click()
    expect(page.locator(".decisions")).to_contain_text("E was admitted to slot 0")
    expect(page.get_by_text("has token ids only until")).to_be_visible()
