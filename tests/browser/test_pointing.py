"""The pointer, a finger and the keys reach what is in sight, and only that."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import explored, point_in, seek, settled, visit


@pytest.fixture
def phone(new_page):
    return new_page(390, 844, has_touch=True, is_mobile=True)


def test_in_paused_playback_a_chip_or_an_answer_tells_its_own_story(page, app):
    seek(visit(page, app.url, "preset=twelve-requests&axis=steps"), 10)
    tip = page.locator(".tip")
    chips = page.locator(".chip:visible").all()
    assert {chip.get_attribute("data-state") for chip in chips} >= {"waiting", "generating"}
    for chip in chips:
        chip.hover()
        expect(tip).to_contain_text(f"Request {chip.inner_text()}\n")
    page.locator(".lane.a .seat").first.hover()
    expect(tip).to_contain_text("Request A\n")
    page.mouse.move(*point_in(page, "a", 0.9, 0.1))
    expect(tip).to_be_hidden()
    page.mouse.move(*point_in(page, "a", 0.1, 0.1))
    expect(tip).to_contain_text("Request A\n")


def tap_until_offered(phone, figure):
    """Taps across a figure until its tip offers to go further."""
    offer = phone.locator(".tip button")
    overlay = figure.locator(".overlay")
    overlay.scroll_into_view_if_needed()
    area = overlay.bounding_box()
    for x in range(8, int(area["width"]), 30):
        for y in range(8, int(area["height"]), 30):
            phone.touchscreen.tap(area["x"] + x, area["y"] + y)
            if offer.is_visible():
                return offer
    raise AssertionError("No tap led anywhere.")


@pytest.mark.parametrize(
    ("query", "chart", "opens"),
    [
        ("", "b", "inspect"),
        ("view=explore&requests=6", "heat", "compare"),
        ("view=explore&requests=6", "median", "compare"),
        ("view=explore&question=knee", "itl", "compare"),
        ("view=explore&question=spread&slots=2", "spread", "compare"),
        ("view=explore&question=chunk", "chunk", "compare"),
        ("view=explore&question=rate", "rate", "compare"),
        ("view=explore&question=capacity&output_mean=2", "capacity", "compare"),
        ("view=explore&question=roofline", "step_time", "inspect"),
        ("view=explore&question=drafts&output_mean=4", "drafts", "compare"),
        ("view=explore&question=router&preset=replicas", "prompts", "compare"),
        ("view=explore&question=split&replicas=2&output_mean=3", "split", "compare"),
        ("scene=limits&requests=12#result", "itl", "compare"),
    ],
)
def test_a_tap_tells_and_a_second_tap_opens(phone, app, query, chart, opens):
    (explored if "explore" in query else settled)(visit(phone, app.url, query))
    tap_until_offered(phone, phone.locator(f"[data-chart={chart}]")).tap()
    expect(phone.locator(f".{opens}")).to_be_visible()


@pytest.mark.parametrize("query", ["show=headline,table", "show=timelines", "scene=how-much"])
def test_keys_play_nothing_where_there_is_no_player(page, app, query):
    visit(page, app.url, query).evaluate("""addEventListener("keydown", (event) =>
      (window.taken ??= []).push(event.defaultPrevented))""")
    for key in ("Space", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.evaluate("taken") == [False, False]
    expect(page.locator(".player.midway")).to_have_count(0)
