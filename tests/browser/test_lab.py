"""The Lab, and a scheduler in one's own editor."""

import json
import re

import pytest
from playwright.sync_api import expect

from batchlab.app.cli import main
from batchlab.core.coursework.challenges import CHALLENGES, STARTER
from batchlab.core.coursework.marking import mark
from tests import servers
from tests.browser.driving import (
    box,
    download,
    expect_figures_of,
    point_in,
    row,
    settled,
    slider,
    visit,
)
from tests.lab_solutions import FIRST_IDEAS, SOLUTIONS
from tests.prepare import NODE_MODULES
from tests.servers import ROOT

SOUND = SOLUTIONS["memory"].text + "# s3cret\n"
ENDLESS = "def schedule(step):\n    print('before')\n    while True:\n        pass\n"


@pytest.fixture(scope="module")
def room():
    with servers.batchlab_serve("--runtime", str(NODE_MODULES / "pyodide")) as server:
        yield server
        assert "Traceback" not in server.log, server.log


def editor(page):
    return page.get_by_role("textbox", name="Scheduler code")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def run(page, code):
    editor(page).fill(code)
    press(page, "Run")


def choose(page, title):
    page.get_by_role("radio", name=title).check()
    settled(page)


def badge(page, challenge):
    return page.locator(f"[name=challenge][value={challenge}] + span")


def restore(page, text):
    press(page, "Versions")
    versions = page.get_by_role("dialog", name="Versions").get_by_role("listitem")
    versions.filter(has_text=text).first.get_by_role("button", name="Restore").click()


def test_code_is_run_told_off_stopped_and_marked_in_the_browser(page, room):
    sent, fetched = [], []
    page.on("websocket", lambda socket: socket.on("framesent", lambda text: sent.append(str(text))))
    page.context.on("request", lambda request: fetched.append(request.url))
    visit(page, room.url, "view=lab")
    verdict, mistake = page.locator("[data-verdict]"), page.locator("[data-mistake]")
    assert not any("pyodide" in url for url in fetched)

    run(
        page, "def schedule(step):\n    print('<b>hi', end='')\n    step.give(step.waiting[0], 1)\n"
    )
    expect(mistake).to_contain_text("Line 3:")
    expect(page.locator("[data-wrong]")).to_contain_text("step.give")
    expect(page.get_by_role("log")).to_have_text("<b>hi")
    expect(page.locator(".lane.b .figure")).to_be_hidden()

    run(page, ENDLESS)
    expect(page.get_by_role("log")).to_have_text("before")
    editor(page).press("x")  # The page is not frozen meanwhile.
    expect(mistake).to_have_text(re.compile("Line [34]: .* a loop that never ends"))
    expect(verdict).to_contain_text("did not finish on seed 0")

    run(page, SOUND)
    expect(verdict).to_contain_text("Goal met")
    expect(mistake).to_be_hidden()
    page.mouse.click(*point_in(page, "b", 0.01, 0.1))
    expect(page.locator(".lines [data-lit]").last).to_contain_text("step.give")
    page.get_by_role("radio", name="Tight memory").check()
    expect(verdict).to_contain_text("Goal met: over 48 seeds, mean latency")
    assert not any("s3cret" in text or "while True" in text for text in sent)
    assert "s3cret" not in page.url


def test_indenting_works_and_the_keyboard_gets_out(page, room):
    editor(visit(page, room.url, "view=lab")).fill("")
    page.keyboard.type("if a:\nb\n")
    page.keyboard.press("Backspace")
    page.keyboard.type("c")
    expect(editor(page)).to_have_value("if a:\n    b\nc")
    for keys, text in (
        (["Control+a", "Tab"], "    if a:\n        b\n    c"),
        (["Shift+Tab", "Shift+Tab"], "if a:\nb\nc"),
        (["Control+z"], "if a:\n    b\nc"),
    ):
        for key in keys:
            page.keyboard.press(key)
        expect(editor(page)).to_have_value(text)
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_focused()


def test_each_challenge_and_each_tab_keeps_its_own_code(page, room):
    editor(visit(page, room.url, "view=lab")).fill("# one")
    choose(page, "Smooth tokens")
    expect(editor(page)).to_have_value("# one")
    editor(page).press_sequentially("# smooth")
    choose(page, "Batch continuously")
    expect(editor(page)).to_have_value("# one")

    other = visit(page.context.new_page(), room.url, "view=lab")
    expect(editor(other)).to_have_value("# one")
    editor(other).press("End")
    editor(other).press_sequentially(" more")
    page.reload()
    expect(editor(settled(page))).to_have_value("# one")
    editor(page).press("x")
    other.close()
    restore(page, "# one more")
    expect(editor(page)).to_have_value("# one more")
    choose(page, "Smooth tokens")
    expect(editor(page)).to_have_value(re.compile("# smooth"))


def test_there_is_a_way_back_from_a_file_from_starting_again_and_from_deleting(page, room):
    editor(visit(page, room.url, "view=lab")).fill("# deleted")
    editor(page).press("Control+a")
    editor(page).press("Delete")
    editor(page).fill("# typed")
    file = {"name": "a.py", "mimeType": "text/plain", "buffer": "# é\r\n<b>".encode("utf-16")}
    page.get_by_label("Open a file").set_input_files(file)
    expect(editor(page)).to_have_value("# é\n<b>")
    press(page, "Start again")
    page.reload()
    expect(editor(settled(page))).to_have_value(STARTER)
    for code in ("# deleted", "# typed", "# é\n<b>"):
        restore(page, code.split("\n")[-1])
        expect(editor(page)).to_have_value(code)


def test_work_in_format_1_still_opens(page, room):
    stored = (ROOT / "tests/data/lab-format-1.json").read_text("utf-8")
    code, best = json.loads(stored)["code"], json.loads(stored)["best"]
    visit(page, room.url).evaluate("(text) => localStorage.setItem('batchlab.lab', text)", stored)
    expect(editor(visit(page, room.url, "view=lab&challenge=order"))).to_have_value(code)
    editor(page).press("x")
    page.reload()
    for name, score in best.items():
        expect(badge(page, name)).to_have_attribute("data-best", f"(old score {score})")
    restore(settled(page), "As it was first found")
    expect(editor(page)).to_have_value(code)


def test_a_missed_goal_shows_its_worst_request_and_save_marks_the_whole_file(page, room):
    code = FIRST_IDEAS["order"]["shortest first"].text
    expected = mark(FIRST_IDEAS["order"]["shortest first"], CHALLENGES["order"])
    run(visit(page, room.url, "view=lab&challenge=order"), code)
    press(page, "Show me the worst request")
    expect(page.locator("[data-verdict]")).to_contain_text(expected.worst_wait)
    expect(box(page, "seed")).to_have_value(str(expected.worst_seed))
    expect(page.locator(".decisions")).to_contain_text(f"Request {expected.worst_request} took")
    expect(badge(page, "order")).to_have_attribute("data-best", f"· {expected.points}")

    broken = code.replace("    left = ", "    assert step.free_slots < 5\n    left = ", 1)
    editor(page).fill(broken)
    with page.expect_download() as saved:
        press(page, "Save")
    assert saved.value.path().read_text("utf-8") == broken
    expect(page.locator("[data-saved]")).to_contain_text(
        "broken on Smooth tokens, Who goes first, Tight memory, Drafts. Line 3:"
    )
    expect(page.locator("[data-saved]")).to_contain_text("Batch continuously 100, Smooth tokens 0")
    expect(badge(page, "order")).to_have_attribute("data-best", "✗")
    page.reload()
    expect(badge(page, "order")).to_have_attribute("data-best", f"(best {expected.points})")
    restore(settled(page), f"{expected.points} of 100")
    expect(editor(page)).to_have_value(code)


def test_hints_come_one_at_a_time(page, room):
    hinted, hints = page.locator("[data-hinted]"), CHALLENGES["batch"].hints
    visit(page, room.url, "view=lab")
    for number, button in enumerate(("Hint", "Next hint"), 1):
        press(page, button)
        expect(hinted).to_have_text(f"Hint {number} of 3: {hints[number - 1]}")
    choose(page, "Smooth tokens")
    expect(hinted).to_be_empty()


@pytest.mark.parametrize("fate", ["refused", "stalled"])
def test_a_python_that_half_loads_is_given_up_on(page, room, fate):
    """Pyodide itself would wait for ever."""
    answer = {"refused": lambda route: route.fulfill(status=404), "stalled": lambda route: None}
    page.context.route("**/pyodide.asm.wasm", answer[fate])
    run(visit(page, room.url, "view=lab"), SOUND)
    expect(page.locator("[data-mistake]")).to_contain_text("could not be loaded")
    page.context.unroute_all(behavior="ignoreErrors")
    page.problems.clear()


def test_with_no_internet_it_says_so_and_still_shows_the_challenges(page, app):
    run(visit(page, app.url, "view=lab"), SOUND)
    expect(page.locator("[data-mistake]")).to_contain_text("could not be loaded")
    page.get_by_role("radio", name="Smooth tokens").check()
    expect(page.get_by_text("Prompts are long now").first).to_be_visible()
    assert page.problems[0].endswith("/pyodide.mjs")
    page.problems.clear()


def test_an_exported_lab_marks(page, room, tmp_path):
    (tmp_path / "pyodide").symlink_to(NODE_MODULES / "pyodide")
    main(["export", str(tmp_path / "lab.html"), "--view", "lab", "--embed", "--runtime", "pyodide"])
    with servers.static_site(tmp_path) as url:
        visit(page, url + "lab.html").get_by_role("radio", name="Who goes first").check()
        run(settled(page), SOUND)
        expect(page.locator("[data-verdict]")).to_contain_text("Goal met: over 48 seeds, mean TTFT")


def test_a_file_from_share_takes_its_python_from_the_rooms_server(new_page, room):
    file = download(visit(new_page(), room.url), "HTML")
    page = new_page()
    page.goto(file.rename(file.with_suffix(".html")).as_uri())
    slider(settled(page), "Slots").press("End")
    expect_figures_of(page, slots=int(slider(page, "Slots").get_attribute("aria-valuetext")))


def test_a_served_file_is_drawn_again_whenever_it_is_saved(page, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(STARTER)
    with servers.batchlab_serve("--scheduler", str(file)) as server:
        steps = row(visit(page, server.url, "preset=six-requests"), "Steps").last
        expect(page.locator(".lane.b h2")).to_have_text("mine.py")
        expect(steps).to_have_text("40")
        file.write_text("def schedule(step):\n    step.nothing()\n")
        expect(page.get_by_role("alert")).to_contain_text("mine.py, line 2")
        file.write_text(SOUND)
        expect(page.get_by_role("alert")).to_be_hidden()
        expect(steps).to_have_text("14")
        slider(page, "Slots").press("Home")
        expect(steps).to_have_text("40")
