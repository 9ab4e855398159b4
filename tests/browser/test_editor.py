"""The table of requests, and the handles on the timelines."""

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.driving import expect_figures_of, query_of, settled, visit

PASTE = """(cell, text) => { const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true })) }"""


@pytest.fixture
def editing(page, app):
    visit(page, app.url, "slots=2&axis=steps&listed=0:4:3,0:4:12,2:4:5")
    page.get_by_role("button", name="More").click()
    click(page, "Edit requests")
    return page


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def cell(page, column, request):
    return page.get_by_role("textbox", name=f"{column} of request {request}", exact=True)


def enter(page, column, request, text):
    cell(page, column, request).fill(text)
    cell(page, column, request).press("Tab")


def expect_listed(page, listed):
    assert servers.eventually(lambda: query_of(page).get("listed") == listed), page.url
    expect_figures_of(settled(page), slots=2, listed=listed)


def test_typing_adding_and_removing_are_each_undone_in_turn(editing):
    enter(editing, "Name", 1, "<i>poem")
    cell(editing, "Answer", 2).press("ArrowUp")
    click(editing, "Add a request")
    click(editing, "Remove request 3")
    expect_listed(editing, "<i>poem:0:4:3,0:4:13,D:2:16:8")
    expect(editing.locator(".batchlab i", has_text="poem")).to_have_count(0)
    click(editing, "Undo")
    expect_listed(editing, "<i>poem:0:4:3,0:4:13,2:4:5,2:16:8")
    for _ in range(3):
        editing.keyboard.press("Control+z")
    expect_listed(editing, "0:4:3,0:4:12,2:4:5")
    expect(editing.get_by_role("button", name="Undo")).to_be_disabled()


def test_a_bad_cell_is_marked_and_kept_while_the_rest_runs(editing):
    enter(editing, "Prompt", 2, "lots")
    enter(editing, "Answer", 3, "7")
    expect_listed(editing, "0:4:3,0:4:12,2:4:7")
    bad = cell(editing, "Prompt", 2)
    expect(bad).to_have_value("lots")
    expect(bad).to_have_attribute("aria-invalid", "true")
    expect(editing.get_by_role("alert").filter(has_text="Request 2: Prompt is")).to_be_visible()
    enter(editing, "Prompt", 2, "9")
    expect(bad).to_have_attribute("aria-invalid", "false")


def test_rows_from_a_spreadsheet_replace_the_table_and_too_many_lose_nothing(editing):
    rows = "Name\tArrival\tPrompt\tAnswer\r\nDoe, J\t0\t1,200\t4\r\nsum\t1,5\t8\t2\r\n"
    cell(editing, "Name", 1).evaluate(PASTE, rows)
    expect_listed(editing, "Doe%2C J:0:1200:4,sum:1.5:8:2")
    cell(editing, "Name", 1).evaluate(PASTE, "0\t5\t5\n" * 65)
    expect(editing.get_by_role("alert").filter(has_text="has 65 requests")).to_be_visible()
    expect(cell(editing, "Name", 1)).to_have_value("Doe, J")


def test_dragging_changes_an_answer_and_an_arrival(editing):
    def centre(kind, request):
        box = editing.locator(f".lane.b .of-{kind}[data-request='{request}']").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(kind, request, steps):
        step_width = (centre("answer", 1)[0] - centre("answer", 0)[0]) / 9
        x, y = centre(kind, request)
        editing.mouse.move(x, y)
        editing.mouse.down()
        editing.mouse.move(x + steps * step_width, y, steps=4)
        editing.mouse.up()

    drag("answer", 2, -3)
    expect_listed(editing, "0:4:3,0:4:12,2:4:2")
    drag("arrival", 2, 4)
    expect_listed(editing, "0:4:3,0:4:12,6:4:2")
    editing.keyboard.press("Control+z")
    expect_listed(editing, "0:4:3,0:4:12,2:4:2")
    editing.locator("h1").click()
    editing.keyboard.press("Control+z")
    expect_listed(editing, "0:4:3,0:4:12,2:4:5")


def test_a_preset_sets_ones_requests_aside_and_the_menu_brings_them_back(editing):
    presets = editing.get_by_role("combobox", name="Preset")
    presets.select_option("six-requests")
    expect(cell(editing, "Name", 6)).to_have_value("F")
    presets.select_option(label="Your requests")
    expect_listed(editing, "0:4:3,0:4:12,2:4:5")


def test_a_full_table_has_a_qr_code_and_a_link_too_long_for_one_says_so(page, app):
    for name, shown in (("", "scan its code from close by"), ("n" * 24 + ":", "too long for a QR")):
        visit(page, app.url, "listed=" + f"{name}10.25:120:12," * 64)
        click(page, "Share")
        expect(page.get_by_text(shown)).to_be_visible()
        expect(page.get_by_role("img", name="QR code")).to_have_count(0 if name else 1)


def test_it_opens_while_a_change_is_on_its_way(page, app):
    visit(page, app.url).get_by_role("button", name="More").click()
    page.get_by_label("Exact value of slots").evaluate("""field => { field.value = "5";
      field.dispatchEvent(new Event("change", { bubbles: true }));
      document.querySelector("[data-edit]").click(); }""")
    expect(cell(page, "Name", 1)).to_have_value("A")


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("R1 0 10 5", "R1:0:10:5,0:4:12,2:4:5"),
        ("my poem, 0, 10, 5", "my poem:0:10:5,0:4:12,2:4:5"),
        ("0 10 5", "0:10:5,0:4:12,2:4:5"),
        ("name at in out\nR1 0 10 5\nlong one 1,5 20 6\n", "R1:0:10:5,long one:1.5:20:6"),
    ],
)
def test_a_pasted_request_fills_its_row_however_it_is_spaced(editing, text, listed):
    cell(editing, "Name", 1).evaluate(PASTE, text)
    expect_listed(editing, listed)


@pytest.mark.parametrize("height", [568, 664, 844])
def test_on_a_phone_it_opens_with_its_first_row_in_sight(new_page, app, height):
    phone = visit(new_page(390, height, has_touch=True, is_mobile=True), app.url)
    for name in ("More", "Edit requests"):
        phone.get_by_role("button", name=name, exact=True).tap()
    expect(cell(phone, "Name", 1)).to_be_in_viewport(ratio=1)
    assert cell(phone, "Name", 1).evaluate("""(cell) => {
      const { x, y } = cell.getBoundingClientRect();
      return document.elementFromPoint(x + 20, y + 2) === cell; }""")
