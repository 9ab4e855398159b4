"""What the browser tests do to a page, by the roles and names that a user meets."""

import json
import zlib
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from batchlab.app.page.runtime import PUBLIC
from batchlab.core import Scenario, compare, words
from batchlab.core.inputs.options import OPTIONS
from tests.prepare import NODE_MODULES


def settled(page):
    """Waits until no picture is on its way and every figure on show has been painted."""
    page.locator(".view[aria-busy=true]").first.wait_for(state="detached")
    page.locator(".view[aria-busy=false]").first.wait_for(state="attached")
    page.locator(".figure:not(.blank, [data-paints]):visible").first.wait_for(state="detached")
    return page


def replies_to(page):
    """A list that gets each of the server's messages from now on, under `batchlab serve`."""
    replies = []

    def note(frame):
        replies.append(json.loads(zlib.decompress(frame)))

    page.on("websocket", lambda socket: socket.on("framereceived", note))
    return replies


def visit(page, url, query=""):
    page.goto(url + (query and f"?{query}"))
    return settled(page)


def with_local_python(page):
    """Answers the page's requests for the public Pyodide from the copy that the tests have."""
    folder = NODE_MODULES / "pyodide"
    page.route(PUBLIC + "*", lambda to: to.fulfill(path=folder / to.request.url.split("/")[-1]))
    return page


def query_of(page):
    """After a slider's move, the address is written only after the next frame."""
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    return dict(parse_qsl(urlsplit(page.url).query))


def slider(page, name):
    return page.get_by_role("slider", name=name, exact=True)


def type_into(page, name, text):
    field = box(page, name)
    field.fill(text)
    field.press("Enter")
    settled(page)


def box(page, name):
    return page.locator(f"input[type=text][name={name}]")


def upload(page, name, data):
    file = {"name": name, "mimeType": "text/csv", "buffer": data}
    page.locator("#trace").set_input_files(file)


def point_in(page, lane, x, y):
    area = page.locator(f".lane.{lane} .overlay").bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def download(page, name):
    """The file that a button in Share gives."""
    if not page.get_by_role("dialog").is_visible():
        page.get_by_role("button", name="Share", exact=True).click()
    with page.expect_download() as waiting:
        page.get_by_role("dialog").get_by_role("button", name=name).click()
    return waiting.value.path()


def row(page, name):
    """The two sides' cells of a row of the head-to-head table."""
    table = page.get_by_role("table", name="Head to head")
    named = table.locator(f"tbody tr:has(button:text-matches('^{name}'))")
    return named.locator("td.a, td.b")


def counter(page, side, name):
    return page.locator(f"[data-counters={side}] div", has_text=name).locator("dd").first


def figures_of(**options):
    """The two cells that the table should have in some of its rows, by the row's key."""
    scenario = Scenario(**{name: value for name, value in options.items() if name in OPTIONS})
    results = [side.result for side in compare(scenario).sides]
    durations = [result.duration_ms for result in results]
    cells = {"duration": list(map(words.like(durations), durations))}
    if scenario.has_own_sides:  # Then only the duration is sure to be among the rows.
        return cells
    return cells | {
        "steps": [words.whole(result.steps) for result in results],
        "slots": [words.percent(result.slot_utilization) for result in results],
    }


def expect_figures_of(page, **options):
    """The table agrees with `compare` for these options."""
    for key, cells in figures_of(**options).items():
        expect(page.locator(f"[data-row={key}] td[data-side]")).to_have_text(cells)


def seek(page, at):
    """Drags the scrubber to exactly this place."""
    slider(page, "Time").evaluate(
        "(scrubber, at) => { scrubber.value = at; scrubber.dispatchEvent(new Event('input')); }", at
    )


def explored(page):
    """Waits until Explore's question is answered."""
    expect(settled(page).locator("progress[data-done]")).to_be_attached()
    return settled(page)


def expect_nothing_to_stick_out(page, where=""):
    """No label lies outside its figure, and no button is too small for its text."""
    sticking_out = """() => [...document.querySelectorAll(".figure .label span, button")]
      .filter((e) => e.checkVisibility({ visibilityProperty: true }))
      .filter((e) => {
        if (e.matches("button")) return e.scrollWidth > e.clientWidth + 1;
        const [own, figure] = [e, e.closest(".figure")].map((each) => each.getBoundingClientRect());
        return own.top < figure.top - 2 || own.left < figure.left - 2;
      }).map((e) => e.textContent.trim())"""
    with suppress(PlaywrightTimeoutError):  # A figure follows a new size a frame later.
        page.wait_for_function(f"() => !({sticking_out})().length")
    assert page.evaluate(sticking_out) == [], where
