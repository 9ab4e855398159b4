"""The main path of test_smoke.py, in Firefox."""

import pytest
from marionette_driver.keys import Keys

from tests.browser.driving import figures_of
from tests.browser.firefox import firefox_tab
from tests.browser.test_smoke import HEADINGS, SLIDER_MOVES
from tests.prepare import firefox_on_path

pytestmark = pytest.mark.skipif(
    not firefox_on_path(), reason="neither firefox nor firefox-esr is on PATH"
)


@pytest.fixture(scope="module")
def _firefox(tmp_path_factory):
    with firefox_tab(firefox_on_path(), tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def tab(_firefox):
    earlier = len(_firefox.problems)
    yield _firefox
    assert _firefox.problems[earlier:] == []


def expect_figures_of(tab, **options):
    for key, cells in figures_of(**options).items():
        tab.expect_texts(f"[data-row={key}] td[data-side]", cells)


def test_each_slider_changes_the_picture_and_the_link(tab, app):
    expect_figures_of(tab.visit(app.url))
    wanted = {}
    for _, option, value in SLIDER_MOVES:
        lane = tab.find(".lane.b .canvas")
        before = tab.driver.screenshot(lane, format="hash")
        tab.find(f"input[type=range][name={option}]").send_keys(Keys.ARROW_RIGHT)
        wanted[option] = value
        expect_figures_of(tab, **wanted)
        tab.expect_to_look_other_than(lane, before)
    tab.until(lambda: tab.driver.get_url() == f"{app.url}?slots=5&seed=5&chunk=256", "the link")
    tab.driver.refresh()
    expect_figures_of(tab.settled(), **wanted)


def test_playback_steps_and_plays_to_the_end(tab, app):
    tab.visit(app.url, "preset=six-requests").find("[data-scrub]").send_keys(Keys.HOME)
    tab.find("[data-nudge='1']").click()
    tab.expect_texts("[data-counters=a] [data-counter=steps]", ["1"])
    tab.find("[data-speed] [value='4']").click()
    tab.find("[data-play]").click()
    tab.expect_texts("[data-clock]", ["177 ms"])


def test_a_bad_link_is_explained_and_runs_with_the_default(tab, app):
    tab.visit(app.url, "slots=0&seed=7").expect_text(".refusal", "slots is '0'")
    expect_figures_of(tab, seed=7)


def test_every_view_opens(tab, app):
    tab.visit(app.url, "preset=six-requests")
    for view, heading in HEADINGS.items():
        tab.find(f"[data-view={view.lower()}]").click()
        tab.expect_text("h1", heading)
        assert tab.settled().texts(".refusal") == []
