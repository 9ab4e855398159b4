"""The Lab, and a scheduler in one's own editor."""

import pytest
from playwright.sync_api import expect

from batchlab.app.cli import main
from batchlab.core.coursework.challenges import STARTER
from tests import servers
from tests.browser.driving import download, expect_figures_of, point_in, row, settled, slider, visit
from tests.lab_solutions import SOLUTIONS
from tests.prepare import NODE_MODULES

SOUND = SOLUTIONS["memory"].text + "# s3cret\n"
ENDLESS = "def schedule(step):\n    print('before')\n    while True:\n        pass\n"


@pytest.fixture(scope="module")
def room():
    with servers.batchlab_serve("--runtime", str(NODE_MODULES / "pyodide")) as server:
        yield server
        assert "Traceback" not in server.log, server.log


def editor(page):
    return page.get_by_role("textbox", name="Scheduler code")


def run(page, code):
    editor(page).fill(code)
    page.get_by_role("button", name="Run", exact=True).click()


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
    expect(mistake).to_contain_text("a loop that never ends")

    run(page, SOUND)
    expect(verdict).to_contain_text("Goal met")
    expect(mistake).to_be_hidden()
    page.mouse.click(*point_in(page, "b", 0.01, 0.1))
    expect(page.locator(".lines [data-lit]").last).to_contain_text("step.give")
    page.get_by_role("radio", name="Tight memory").check()
    expect(verdict).to_contain_text("Goal met: over 8 seeds, the duration")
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


def test_code_outlasts_a_reload_a_second_tab_and_a_file(page, room):
    editor(visit(page, room.url, "view=lab")).fill("# one")
    other = visit(page.context.new_page(), room.url, "view=lab")
    expect(editor(other)).to_have_value("# one")
    editor(other).fill("# two")
    expect(editor(page)).to_have_value("# two")
    page.reload()
    expect(editor(page)).to_have_value("# two")
    file = {"name": "a.py", "mimeType": "text/plain", "buffer": "# é\r\nx = 1".encode("utf-16")}
    page.get_by_label("Open a file").set_input_files(file)
    expect(editor(page)).to_have_value("# é\nx = 1")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save", exact=True).click()
    assert saved.value.path().read_text("utf-8") == "# é\nx = 1"
    page.get_by_role("button", name="Start again").click()
    expect(editor(page)).to_have_value(STARTER)
    page.keyboard.press("Control+z")
    expect(editor(other)).to_have_value("# é\nx = 1")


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
        expect(page.locator("[data-verdict]")).to_contain_text("Goal met: over 8 seeds, mean TTFT")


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
