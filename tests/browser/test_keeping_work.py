"""Nothing that the user set, sent or was shown is lost by a refusal, a reload or going back."""

import json

from playwright.sync_api import expect

from tests import servers
from tests.browser.driving import (
    box,
    counter,
    expect_figures_of,
    explored,
    query_of,
    row,
    settled,
    slider,
    type_into,
    upload,
    visit,
)

TRACE = b"arrival_ms,prompt_tokens,output_tokens\n0,10,5\n1,20,9\n4,30,2\n"
EXPIRE_THE_FIRST_TOKEN = """window.WebSocket = class extends WebSocket {
  constructor(url, [protocol, token]) {
    const expired = btoa('{"session_id": "old", "session_expiry": 1}').replaceAll("=", "");
    super(url, [protocol, sessionStorage.hasExpired ? token : expired]);
    sessionStorage.hasExpired = "yes";
  }
}"""


def open_view(page, name):
    link = page.get_by_role("link", name=name, exact=True)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")
    return settled(page)


def test_a_refusal_on_the_heels_of_an_entry_keeps_that_entry(page, app):
    visit(page, app.url)
    box(page, "slots").evaluate("""field => { for (const text of ["16", "2000"]) {
      field.value = text; field.dispatchEvent(new Event("change", { bubbles: true })); } }""")
    expect(page.get_by_role("alert")).to_contain_text("Slots is '2000'")
    expect(box(settled(page), "slots")).to_have_value("16")
    assert query_of(page) == {"slots": "16"}


def test_check_does_not_mark_a_value_that_was_never_given(page, app):
    visit(page, app.url, "scene=exercise-slots")
    box(page, "slots").fill("2000")
    page.get_by_role("button", name="Check my answer").click()
    expect(box(page, "slots")).to_be_focused()
    expect(page.locator(".verdict")).to_be_hidden()
    box(page, "slots").fill("1,000")
    page.get_by_role("button", name="Check my answer").click()
    expect(page.get_by_text("With 1,000 slots").locator("visible=true")).to_be_visible()
    page.reload()
    expect(page.get_by_text("That misses the target")).to_be_visible()


def test_what_was_just_typed_goes_into_share_and_to_the_next_view(page, app):
    visit(page, app.url, "preset=chat")
    box(page, "slots").fill("48")
    page.get_by_role("button", name="Share").click()
    assert page.get_by_label("Link", exact=True).input_value().endswith("preset=chat&slots=48")
    assert "slots=48" in page.get_by_label("Snippet for a course page").input_value()
    page.keyboard.press("Escape")
    box(page, "slots").fill("40")
    assert query_of(open_view(page, "Inspect"))["slots"] == "40"


def test_going_back_to_an_engine_gives_the_picture_that_it_gave(page, app):
    visit(page, app.url, "preset=six-requests&chunk=8").get_by_role("button", name="More").click()
    for engine, chunk in (("vllm", "off"), ("textbook", "8")):
        page.get_by_label("Engine").select_option(engine)
        expect(box(page, "chunk")).to_have_value(chunk)
    assert query_of(settled(page)) == {"preset": "six-requests", "chunk": "8"}


def test_an_upload_survives_a_reload_but_not_a_new_link(page, app):
    visit(page, app.url, "requests=2")
    upload(page, "mine.csv", TRACE)
    expect(page.locator(".trace")).to_contain_text("Only its first 2 rows will run")
    open_view(page, "Lesson").reload()
    open_view(settled(page), "Compare")
    expect(page.locator(".trace")).to_contain_text("Only its first 2 rows will run")
    expect_figures_of(visit(page, app.url, "seed=9"), seed=9)


def test_a_file_that_was_read_only_in_part_keeps_saying_so(page, app):
    visit(page, app.url, "requests=5")
    upload(page, "long.csv", TRACE + b"5,1,1\n" * 30_000)
    expect(page.locator(".trace")).to_contain_text("Only its first 5 rows will run")
    page.get_by_role("button", name="More").click()
    type_into(page, "requests", "50")
    expect(page.locator("h1")).to_contain_text("these 50 requests")
    expect(page.locator(".trace")).to_contain_text("Only its first 50 rows will run")
    type_into(page, "requests", "26000")
    expect(page.get_by_role("alert")).to_contain_text("reads only the first 25,000 rows")


def test_a_unit_that_is_in_doubt_is_asked_for_in_the_pages_words(page, app):
    upload(visit(page, app.url), "log.csv", b"ts,prompt_tokens,output_tokens\n0,10,5\n20,20,9\n")
    expect(page.get_by_role("alert")).to_contain_text("as its unit (press Choose the columns)")
    page.get_by_role("button", name="Choose the columns").click()
    page.get_by_label("Unit of time").select_option("milliseconds")
    page.get_by_role("button", name="Read the file").click()
    expect(page.locator(".trace")).to_contain_text("times in milliseconds")


def test_columns_can_be_chosen_and_the_choice_survives_a_reload(page, app):
    upload(visit(page, app.url), "odd.csv", b"wann,rein,raus\n0,10,5\n2,20,9\n")
    page.get_by_role("button", name="Choose the columns").click()
    for label, choice in (("Prompt tokens", "rein"), ("Output tokens", "raus")):
        page.get_by_role("dialog").get_by_label(label).select_option(choice)
    page.get_by_role("button", name="Read the file").click()
    expect(page.locator(".trace")).to_contain_text("arrivals generated")
    page.get_by_role("button", name="Columns…").click()
    page.get_by_label("Arrival time").select_option("wann")
    page.get_by_label("Unit of time").select_option("seconds")
    page.get_by_role("button", name="Read the file").click()
    expect(page.locator(".trace")).to_contain_text("times in seconds")
    page.reload()
    expect(page.locator(".trace")).to_contain_text("times in seconds")
    upload(page, "mine.csv", TRACE)
    expect(page.locator("h1")).to_contain_text("these 3 requests")
    assert query_of(settled(page)) == {}


def test_an_upload_that_the_tab_cannot_keep_is_missed_aloud(page, app):
    upload(visit(page, app.url), "mine.csv", TRACE)
    expect(page.locator("h1")).to_contain_text("these 3 requests")
    page.evaluate("sessionStorage.clear()")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("could not keep mine.csv")


def test_a_preset_or_a_reset_sets_the_trace_aside_and_the_menu_brings_it_back(page, app):
    upload(visit(page, app.url, "slots=2"), "mine.csv", TRACE)
    menu = page.get_by_label("Preset")
    expect(menu.locator(":checked")).to_have_text("mine.csv")
    menu.select_option("twelve-requests")
    expect(row(page, "Steps")).to_have_text(["56", "40"])
    expect(page.locator(".trace")).to_be_hidden()
    menu.select_option(label="mine.csv")
    expect(page.locator("h1")).to_contain_text("these 3 requests")
    assert query_of(settled(page)) == {"slots": "2"}
    page.get_by_role("button", name="More").click()
    page.get_by_role("button", name="Reset all").click()
    expect_figures_of(page)


def test_an_older_quiz_tab_adds_to_a_newer_ones_progress(page, app):
    newer = visit(page.context.new_page(), app.url, "view=quiz")
    visit(page, app.url, "view=quiz")
    for _ in range(3):
        newer.locator("[data-right]:visible").click()
        newer.get_by_role("button", name="Next question").click()
    page.get_by_role("button", name="The first has longer answers.").click()
    expect(page.locator(".eyebrow:visible")).to_contain_text("score 3 of 3")
    assert len(json.loads(page.evaluate("localStorage['batchlab.quiz']"))["answers"]) == 3


def test_the_lesson_keeps_its_scene_and_what_was_revealed(page, app):
    visit(page, app.url, "scene=how-much").get_by_role("button", name="About 14").click()
    said = page.get_by_role("button", name="About 14 your choice", pressed=True)
    page.reload()
    expect(said).to_be_visible()
    open_view(open_view(page, "Compare"), "Lesson")
    expect(said).to_be_visible()
    page.get_by_role("button", name="Ask again").click()
    expect(page.locator(".remember")).to_be_hidden()

    open_view(page, "Quiz").locator("[data-choice]").first.click()
    page.get_by_role("link", name="When is the gain large?").click()
    expect(page.get_by_text("set Length spread to 0")).to_be_visible()


def test_the_theme_moves_no_playhead_and_outlasts_back(page, app):
    open_view(visit(page, app.url, "view=quiz"), "Compare")
    slider(page, "Time").fill("200")
    page.get_by_role("button", name="light and dark").click()
    expect(page).to_have_url(app.url + "?theme=dark")
    expect(page.locator("[data-clock]")).to_have_text("200 ms")
    page.go_back()
    expect(page).to_have_url(app.url + "?view=quiz&theme=dark")


def test_a_preset_chosen_while_the_server_is_down_is_whole_when_it_returns(page):
    port = servers.free_port()
    with servers.batchlab_serve(port=port) as server:
        visit(page, server.url, "slots=7&chunk=64")
    expect(page.locator("[data-status]")).to_contain_text("is lost")
    page.get_by_label("Preset").select_option("chat")
    with servers.batchlab_serve(port=port):
        expect(page).to_have_url(server.url + "?preset=chat")
        expect(box(page, "slots")).to_have_value("64")
        page.goto("about:blank")
    page.problems.clear()  # They are all about the outage.


def test_a_page_with_an_expired_token_loads_again(page):
    page.add_init_script(EXPIRE_THE_FIRST_TOKEN)
    with servers.panel_serve() as server:
        expect_figures_of(visit(page, server.url, "slots=7"), slots=7)
        assert "Token is expired" in server.log
        page.goto("about:blank")
    page.problems.clear()  # They are all about the refused socket.


def test_typed_requests_and_a_file_stay_on_the_menu_through_a_reload(page, app):
    menu = visit(page, app.url, "listed=0:4:3,1:4:9").get_by_label("Preset")
    upload(page, "mine.csv", TRACE)
    expect(page.locator("h1")).to_contain_text("these 3 requests")
    menu.select_option("six-requests")
    expect(page).to_have_url(app.url + "?preset=six-requests")
    page.reload()
    expect(page.locator("h1")).to_contain_text("these 6 requests")
    for label, count in (("Your requests", 2), ("mine.csv", 3), ("Your requests", 2)):
        menu.select_option(label=label)
        expect(page.locator("h1")).to_contain_text(f"these {count} requests")


def test_back_undoes_a_preset_a_pair_and_an_upload_in_turn(page, app):
    def expect_requests(count, query):
        expect(page).to_have_url(f"{app.url}?{query}")
        expect(box(settled(page), "requests")).to_have_value(str(count))

    upload(visit(page, app.url, "slots=7"), "mine.csv", TRACE)
    expect_requests(3, "slots=7")
    page.get_by_label("Preset").select_option("six-requests")
    expect_requests(6, "preset=six-requests")
    page.get_by_label("Sides").select_option("gpus")
    expect_requests(12, "a=gpu:a100&b=gpu:h100")
    for count, query in ((6, "preset=six-requests"), (3, "slots=7"), (12, "slots=7")):
        page.go_back()
        expect_requests(count, query)
    page.go_forward()
    expect_requests(3, "slots=7")


def test_slots_that_were_set_under_other_sides_stay_on_the_way_back(page, app):
    sides = visit(page, app.url, "preset=six-requests&slots=3").get_by_label("Sides")
    for pair, slots in (("chunk", "8"), ("pin", "5")):
        sides.select_option(pair)
        type_into(settled(page), "slots", slots)
        page.reload()
        settled(page).get_by_label("Sides").select_option("batching")
        expect(page).to_have_url(f"{app.url}?preset=six-requests&slots={slots}")


def test_what_a_capacity_point_sets_is_on_show_and_goes_with_its_file(page, app):
    upload(visit(page, app.url, "view=explore&question=capacity"), "mine.csv", TRACE)
    expect(page.locator(".trace")).to_be_visible()
    explored(page).locator("[data-chart=capacity]").press("ArrowRight")
    page.keyboard.press("Enter")
    changed = page.get_by_role("list", name="Changed").get_by_role("listitem")
    expect(changed).to_contain_text(["Load: ", "Repeat: 1,333"])
    page.get_by_role("button", name="Take back Repeat").click()
    expect(changed).to_have_count(1)
    upload(page, "mine.csv", TRACE)
    expect(page.locator(".departures")).to_be_hidden()
    assert query_of(settled(page)) == {}


def test_the_other_unit_keeps_the_playhead(page, app):
    clock = visit(page, app.url, "preset=twelve-requests").locator("[data-clock]")
    slider(page, "Time").fill("84")
    for unit, shown in (("steps", "step 10"), ("ms", "84 ms")):
        page.get_by_role("radio", name=unit).check()
        expect(clock).to_have_text(shown)

    visit(page, app.url, "preset=chat&start=30000&end=31000")
    slider(page, "Time").fill("30500")
    step = counter(page, "b", "step").inner_text()
    page.get_by_role("radio", name="steps").check()
    expect(clock).to_have_text(f"step {step}")


def test_typed_requests_outlast_a_reset_and_a_scene_that_opens_in_their_place(page, app):
    def bring_them_back():
        expect(box(settled(page), "requests")).not_to_have_value("2")
        page.get_by_label("Preset").select_option(label="Your requests")
        expect(page.locator("h1")).to_contain_text("these 2 requests")

    visit(page, app.url, "listed=0:4:3,1:4:9").get_by_role("button", name="More").click()
    page.get_by_role("button", name="Reset all").click()
    bring_them_back()
    open_view(page, "Lesson").get_by_role("link", name="advantage vanish").click()
    expect(page.locator("h1")).to_contain_text("vanish")
    page.get_by_role("link", name="Open in Compare").click()
    expect(page.locator(".compare")).to_be_visible()
    bring_them_back()
