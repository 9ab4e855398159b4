import pytest
from playwright.sync_api import expect

from batchlab.app.cli import main
from tests.browser.driving import expect_nothing_to_stick_out, visit, with_local_python
from tests.browser.states import LAYOUTS, STATES, enter, kinds_brought_by, kinds_in_reach
from tests.prepare import NODE_MODULES

SCREENS = ((360, "dark"), (1280, "light"))
AXE_SETTINGS = {"rules": {"target-size": {"enabled": True}}, "resultTypes": ["violations"]}

VIOLATIONS = """async (settings) => (await axe.run(settings)).violations
  .map(({ id, impact, nodes }) => [id, impact, nodes.map((node) => node.html)])"""

SMALL_TARGETS = """() => [...document.querySelectorAll("button, input, select, summary, nav a")]
  .filter((e) => e.checkVisibility({ visibilityProperty: true }) && !e.matches(".unseen"))
  .map((e) => (e.type === "checkbox" ? e.closest("label") : e))
  .filter((e) => Math.min(e.offsetWidth, e.offsetHeight) < 24).map((e) => e.outerHTML)"""

FOCUSED = """() => { const e = document.activeElement; return [
  e.ariaLabel ?? e.labels?.[0]?.textContent ?? e.textContent, getComputedStyle(e).outlineStyle] }"""


def violations(page):
    if not page.evaluate("'axe' in window"):
        page.add_script_tag(path=NODE_MODULES / "axe-core" / "axe.min.js")
    return page.evaluate(VIOLATIONS, AXE_SETTINGS)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_control_of_a_view_passes_axe_and_fits_its_screen(new_page, app, layout):
    page = with_local_python(new_page(1280, 740, reduced_motion="reduce"))
    unchecked = kinds_brought_by(visit(page, app.url, "view=quiz"), layout)
    for state in STATES[layout]:
        unchecked -= kinds_in_reach(enter(page, state))
        for width, scheme in SCREENS:
            page.set_viewport_size({"width": width, "height": 740})
            page.emulate_media(color_scheme=scheme)
            expect(page.locator(".batchlab")).to_have_css("color-scheme", scheme)
            where = f"?{state.query} at {width} px"
            assert violations(page) == [], where
            assert page.evaluate(SMALL_TARGETS) == [], where
            expect(page.locator("html"), where).to_have_js_property("scrollWidth", width)
            expect_nothing_to_stick_out(page, where)
    assert not unchecked, "No state in states.py shows these controls."


@pytest.mark.parametrize("flags", [(), ("--embed", "--scene", "fixed-batches", "--theme", "dark")])
def test_an_export_passes_axe(page, tmp_path, flags):
    main(["export", str(tmp_path / "figure.html"), *flags])
    assert violations(visit(page, (tmp_path / "figure.html").as_uri())) == []


def test_the_keyboard_reaches_every_control_with_a_visible_focus(page, app):
    visit(page, app.url)
    reached = []
    while "Details" not in reached:
        page.keyboard.press("Tab")
        name, outline = page.evaluate(FOCUSED)
        assert outline == "solid", name
        reached.append(name)
        assert len(reached) < 40
    assert {"Slots", "Traffic seed", "Prefill chunk", "Preset", "Play", "Time", "Speed"} <= set(
        reached
    )
