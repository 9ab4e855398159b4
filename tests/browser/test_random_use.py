"""A seeded walk over each view: every kind of control in a random order, among random keys."""

import random
from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect

from tests.browser.driving import expect_figures_of, query_of, settled, visit, with_local_python
from tests.browser.states import (
    CONTROLS,
    IS_IN_REACH,
    KIND_OF,
    LAYOUTS,
    STATES,
    enter,
    kinds_brought_by,
    kinds_in_reach,
)

SHARED_KINDS = 15  # In each view, besides its own, it tries so many that an earlier view has too.
KEYS = ("Space", "ArrowLeft", "ArrowRight", "PageUp", "PageDown", "Tab", "Escape", "Home", "End")
TYPED = ("0", "1", "3", "17", "40", "-2", "1e9", "0.5", "nan", "", "off", "<i>")
ONE_OF_KIND = f"""([kind, chance]) => {{
  const all = [...document.querySelectorAll("{CONTROLS}")].filter({IS_IN_REACH});
  const alike = all.filter((e) => ({KIND_OF})(e) === kind);
  return alike[Math.floor(chance * alike.length)];
}}"""


def point_at(page, element, draw):
    """Clicks somewhere on it."""
    element.scroll_into_view_if_needed()
    if box := element.bounding_box():
        x, y = draw.uniform(0.1, 0.9), draw.uniform(0.1, 0.9)
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])


def use(page, kind, draw):
    """Gives whether such a control was in reach, and stayed so while it was used."""
    control = page.evaluate_handle(ONE_OF_KIND, [kind, draw.random()]).as_element()
    if not control:
        return False
    with suppress(Error):
        match kind.split()[0]:
            case "text" | "textarea" if control.is_editable():
                control.fill(draw.choice(TYPED))
                control.press("Enter")
            case "select-one":
                choices = control.query_selector_all("option:enabled")
                control.select_option(element=draw.choice(choices))
            case "file":
                data = draw.choice(TYPED).encode()
                control.set_input_files({"name": "a", "mimeType": "text/plain", "buffer": data})
            case "range" | "div":
                point_at(page, control, draw)
            case _:
                control.click()
        return True
    return False


def stray(page, draw):
    if draw.random() < 0.7:
        page.keyboard.press(draw.choice(KEYS))
    elif figures := page.query_selector_all(".overlay:visible"):
        with suppress(Error):  # It went away.
            point_at(page, draw.choice(figures), draw)


def walk(page, state, own, shared, draw):
    """It waits for no reply. For an own kind that goes out of reach, it returns to the state."""
    left = draw.sample(own + shared, len(own + shared))
    while True:
        page.set_default_timeout(1000)
        for kind in list(left):
            if use(page, kind, draw):
                left.remove(kind)
                stray(page, draw)
        page.set_default_timeout(60_000)
        if not (left := [kind for kind in left if kind in own]):
            return
        kind = left.pop()
        assert use(enter(page, state), kind, draw), kind


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_use_of_every_control_leaves_no_error_and_the_right_figures(page, app, layout):
    draw = random.Random(layout)
    unused = kinds_brought_by(visit(with_local_python(page), app.url, "view=quiz"), layout)
    for state in STATES[layout]:
        in_reach = kinds_in_reach(enter(page, state))
        own, others = sorted(in_reach & unused), sorted(in_reach - unused)
        shared = draw.sample(others, min(len(others), SHARED_KINDS // len(STATES[layout])))
        walk(page, state, own, shared, draw)
        unused -= in_reach
    assert not unused, "No state in states.py shows these controls."

    page.keyboard.press("Escape")
    link = settled(page).get_by_role("link", name="Compare", exact=True)
    link.click()
    if (remove_the_trace := settled(page).locator("[data-forget]")).is_visible():
        remove_the_trace.click()
    expect(settled(page).locator(".compare")).to_be_visible()
    expect(page).to_have_url(link.evaluate("link => link.href"))
    expect_figures_of(page, **query_of(settled(page)))
    assert "Traceback" not in app.log
