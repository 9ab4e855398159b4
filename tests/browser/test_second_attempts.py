"""After a second attempt, nothing on the page still tells of the first."""

from playwright.sync_api import expect

from tests.browser.driving import box, settled, slider, type_into, visit

TABLE = """(rows) => Object.fromEntries(rows.map((row) => [row.dataset.row,
  [...row.querySelectorAll("[data-side]")].map((cell) => cell.dataset.was ?? cell.textContent)]))"""


def check(page, **answer):
    for name, text in answer.items():
        type_into(page, name, text)
    page.get_by_role("button", name="Check my answer").click()


def reason(page, text):
    """Opens it, and gives what it says."""
    page.get_by_text(text).click()
    return page.locator(".reason[open] p:visible")


def test_a_reason_is_marked_against_the_latest_attempt(page, app):
    check(visit(page, app.url, "scene=exercise-vanish"), spread="0")
    expect(reason(page, "arrive slowly enough")).to_contain_text("Not here")
    check(page, spread="0.85", rate="2")
    expect(reason(page, "members finish together")).to_contain_text("Not here")
    expect(page.locator(".scenes .done")).to_have_count(0)
    expect(reason(page, "arrive slowly enough")).to_contain_text("Right.")
    expect(page.get_by_role("link", name="advantage vanish (done)")).to_be_visible()


def test_a_charts_numbers_are_those_of_the_latest_picture(page, app):
    numbers = visit(page, app.url, "scene=why-batch").get_by_text("The numbers", exact=True)
    numbers.click()
    expect(page.locator("table.data")).to_contain_text("8.0 ms")
    page.get_by_label("GPU", exact=True).select_option("h100")
    for _ in range(2):
        expect(page.locator("table.data")).to_contain_text("4.8 ms")
        numbers.click()
        expect(page.locator("table.data")).to_be_hidden()
        numbers.click()


def test_what_a_figure_was_stays_with_its_row(page, app):
    before = visit(page, app.url).locator(".versus tbody tr").evaluate_all(TABLE)
    slider(page, "Slots").press("ArrowRight")
    expect(page.locator("[data-was]").first).to_be_visible()
    page.get_by_role("button", name="All figures").click()
    marked = settled(page).locator(".versus tbody tr:has([data-was])").evaluate_all(TABLE)
    assert len(marked) >= 4
    assert marked == {key: before[key] for key in marked}


def test_an_exercise_keeps_its_answer_and_no_verdict_stands_beside_a_refusal(page, app):
    check(visit(page, app.url, "scene=exercise-chunk"), chunk="153")
    right = page.locator(".verdict .right")
    expect(right).to_be_visible()
    page.get_by_role("link", name="Back", exact=True).click()
    expect(page.locator("h1")).to_contain_text("vanish")
    expect(page.locator(".scenes .done")).to_have_text(["E2"])
    page.get_by_role("link", name="Next", exact=True).click()
    expect(box(page, "chunk")).to_have_value("153")
    expect(right).to_be_visible()
    check(page, chunk="lots")
    expect(page.get_by_role("alert")).to_contain_text("Prefill chunk is 'lots'")
    expect(box(page, "chunk")).to_be_focused()
    expect(right).to_be_hidden()
    check(page, chunk="153")
    expect(right).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
