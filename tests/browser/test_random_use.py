"""A seeded walk over each view: every kind of control in a random order, among random keys."""

import random

import pytest
from playwright.sync_api import expect

from tests.browser.driving import expect_figures_of, query_of, settled, visit, with_local_python
from tests.browser.states import (
    CONTROLS,
    IS_IN_REACH,
    KIND_OF,
    LAYOUTS,
    STATES,
    close_dialogs,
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
PLACE_ON = """(element, [across, down]) => {
  element.scrollIntoView({ block: "center", inline: "center" });
  const { x, y, width, height } = element.getClientRects()[0] ?? {};
  return width ? [x + across * width, y + down * height] : null;
}"""
CHOOSE = """(menu, chance) => {
  const choices = menu.querySelectorAll("option:enabled");
  choices[Math.floor(chance * choices.length)].selected = true;
  menu.dispatchEvent(new Event("change", { bubbles: true }));
}"""
GIVE_A_FILE = """(input, text) => {
  if (!input.isConnected) return;
  const chosen = new DataTransfer();
  chosen.items.add(new File([text], "a"));
  input.files = chosen.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
}"""


def point_at(page, element, draw):
    """Clicks somewhere on it, and gives whether it was there to be clicked."""
    place = element.evaluate(PLACE_ON, [draw.uniform(0.3, 0.7), draw.uniform(0.3, 0.7)])
    if place:
        page.mouse.click(*place)
    return bool(place)


def use(page, kind, draw):
    """Gives whether such a control was in reach.

    It acts as a hand does, at once. Playwright's own actions wait until a control is ready, and one
    that is given up on may still land later, in the middle of something else.
    """
    control = page.evaluate_handle(ONE_OF_KIND, [kind, draw.random()]).as_element()
    if not control:
        return False
    match kind.split()[0]:
        case "text" | "textarea":
            control.evaluate("(field) => { field.focus(); field.select(); }")
            page.keyboard.press("Delete")
            page.keyboard.insert_text(draw.choice(TYPED))
            page.keyboard.press("Enter")
        case "select-one":
            control.evaluate(CHOOSE, draw.random())
        case "file":
            control.evaluate(GIVE_A_FILE, draw.choice(TYPED))
            page.wait_for_function("(input) => !input.files.length", arg=control)  # It was read.
        case _:
            return point_at(page, control, draw)
    return True


def stray(page, draw):
    if draw.random() < 0.7:
        page.keyboard.press(draw.choice(KEYS))
    elif figures := page.query_selector_all(".overlay:visible"):
        point_at(page, draw.choice(figures), draw)


def walk(page, state, own, shared, draw):
    """It waits for no picture. For an own kind that goes out of reach, it returns to the state."""
    left = draw.sample(own + shared, len(own + shared))
    while True:
        for kind in list(left):
            if use(page, kind, draw):
                left.remove(kind)
                stray(page, draw)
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

    close_dialogs(page)
    link = settled(page).get_by_role("link", name="Compare", exact=True)
    link.click()
    if (remove_the_trace := settled(page).locator("[data-forget]")).is_visible():
        remove_the_trace.click()
    expect(settled(page).locator(".compare")).to_be_visible()
    expect(page).to_have_url(link.evaluate("link => link.href"))
    expect_figures_of(page, **query_of(settled(page)))
    assert "Traceback" not in app.log
