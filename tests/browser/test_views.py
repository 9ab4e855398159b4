"""Explore, Inspect, the lesson, the exercises and the quiz."""

import csv
import json
import re

from playwright.sync_api import expect

from batchlab.app.lesson import teaching
from tests.browser.driving import (
    expect_figures_of,
    explored,
    query_of,
    settled,
    slider,
    type_into,
    visit,
)


def test_explore_fills_in_downloads_and_opens_a_cell(page, app):
    explored(visit(page, app.url, "view=explore"))
    expect(page.locator(".placeholder:visible")).to_have_count(0)
    expect(page.get_by_text("Over these 800 runs")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8").splitlines()))
    assert sum(row["study"] == "seeds" for row in rows) == 800
    box = page.locator("[data-chart=heat] .overlay").bounding_box()
    cell = (box["x"] + box["width"] * 45.5 / 50, box["y"] + box["height"] * 10.5 / 16)
    page.mouse.move(*cell)
    seed = re.search(r"Seed (\d+), 6 slots", page.locator(".tip").inner_text())[1]
    page.mouse.click(*cell)
    expect_figures_of(page, seed=seed, slots=6)
    assert query_of(page) == {"slots": "6", "seed": seed}


def test_a_new_setting_replaces_a_running_sweep(page, app):
    visit(page, app.url, "view=explore&preset=chat")
    page.get_by_label("Preset").select_option("six-requests")
    answer = page.locator(".answer h2")
    expect(answer).to_contain_text("the speed-up on this traffic is 1.6×")
    page.get_by_role("radio", name="When does the queue").check()
    expect(answer).to_contain_text("Arrival rate does not apply")
    page.get_by_role("radio", name="How many slots").check()
    type_into(page, "target", "5")
    expect(answer).to_contain_text("No slot count keeps P99 ITL under 5 ms")


def test_offered_traffic_shows_the_effect_and_back_returns_ones_own(page, app):
    visit(page, app.url, "view=explore&question=chunk&slots=7&prompt_mean=8")
    page.get_by_role("button", name="See it on the preset").click()
    expect(page.locator(".answer h2")).to_contain_text("26.5 ms")
    expect(explored(page).locator(".offer")).to_be_hidden()
    page.go_back()
    expect(slider(page, "Slots")).to_have_value("7")


def test_the_split_offers_traffic_for_both_answers_and_all_fits_a_projector(new_page, app):
    page = explored(visit(new_page(1280, 720), app.url, "view=explore&question=split"))
    expect(page.locator(".offer button")).to_have_count(2)
    page.get_by_role("button", name="splitting loses").click()
    expect(page.locator(".answer h2")).to_contain_text("Splitting loses here")
    expect(explored(page).locator(".offer button")).to_have_text(re.compile("splitting wins"))
    for part in (".questions", "[data-chart=split]", ".study .setting"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_inspect_steps_and_the_faulty_sampler_shows(page, app):
    visit(page, app.url, "view=inspect&preset=six-requests&step=2")
    expect(page.locator(".decisions")).to_contain_text(
        "E waits at the head of the queue: every slot is taken"
    )
    page.keyboard.press("ArrowRight")
    expect(page.locator(".decisions")).to_contain_text("E was admitted to slot 0")
    expect(page.locator(".loop [data-lit]", has_text="step.admit")).to_be_visible()
    expect(page.get_by_text("exactly the tokens that it gets alone")).to_be_visible()
    page.get_by_role("radio", name="Faulty").check()
    expect(page.get_by_text("Wrong tokens: B, C")).to_be_visible()
    expect(page.locator(".outputs")).to_be_hidden()
    page.get_by_text("The token ids").click()
    expect(page.get_by_text("wrong from token").first).to_be_visible()
    page.get_by_label("Preset").select_option("backlog")
    expect(page.get_by_text("too large to execute")).to_be_visible()
    expect(page.locator(".ragged .positions").first).not_to_be_empty()


def test_a_clicker_goes_through_every_scene_on_one_screen(page, app):
    visit(page, app.url, "view=lesson")
    expect(page.get_by_text("Page Down moves on")).to_be_visible()
    for scene in (each for each in teaching.scenes().values() if "aside" not in each):
        expect(page.locator("h1")).to_have_text(scene["title"])
        settled(page)
        if "prediction" in scene:
            expect(page.locator(".remember")).to_be_hidden()
            expect(page.locator(".headline")).to_be_hidden()
            page.keyboard.press("PageDown")
            expect(page.locator(".remember")).to_be_visible()
            expect(page.locator("#question")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollHeight") == 720, scene["name"]
        if (first := page.locator(".controls input[type=range]").first).count():
            first.click()  # The clicker must still work after a slider was moved by hand.
            settled(page)
        page.keyboard.press("PageDown")
    expect(page.get_by_text("Question 1 of")).to_be_visible()


def test_quick_clicks_all_count_even_after_a_label_was_clicked(page, app):
    visit(page, app.url, "scene=why-batch")
    page.locator("label[for=slots]").click()
    for key in ("PageDown",) * 5 + ("PageUp",):
        page.keyboard.press(key)
    expect(page.get_by_text("A step lasts 8.0 ms either way")).to_be_visible()
    expect(page).to_have_url(app.url + "?view=lesson&scene=how-much")


def test_scenes_bring_their_own_options_and_give_the_users_back(page, app):
    visit(page, app.url, "slots=7")
    page.get_by_role("link", name="Lesson", exact=True).click()
    page.get_by_role("link", name="3: What goes wrong").click()
    expect(page.locator(".headline")).to_contain_text("takes 22 steps")
    slider(page, "Slots").press("ArrowLeft")
    assert query_of(settled(page)) == {"view": "lesson", "scene": "fixed-batches", "slots": "3"}
    page.get_by_role("link", name="Compare", exact=True).click()
    expect_figures_of(page, slots=7)


def test_a_scene_says_when_its_text_is_about_other_settings_and_restores_them(page, app):
    visit(page, app.url, "scene=big-prompt#result")
    note = page.get_by_text("The text describes the original settings")
    expect(note).to_be_hidden()
    type_into(page, "chunk", "512")
    expect(note).to_be_visible()
    page.get_by_role("button", name="Restore them").click()
    expect(note).to_be_hidden()
    expect(page.locator(".headline")).to_contain_text("With chunk 128")
    assert query_of(page) == {"view": "lesson", "scene": "big-prompt"}


def test_a_timeline_that_would_give_the_answer_away_stops_before_it(new_page, app):
    page = visit(new_page(reduced_motion="reduce"), app.url, "scene=big-prompt")
    clock, pause = page.locator("[data-clock]"), page.get_by_text("26.5 ms pause")
    for _ in range(2):
        expect(clock).to_have_text("17 ms")
        expect(pause).to_be_hidden()
        page.keyboard.press("PageDown")
        expect(clock).to_have_text("147 ms")
        expect(pause).to_be_visible()
        page.get_by_role("button", name="Ask again").click()


def test_on_a_phone_a_hidden_timeline_with_drafts_is_revealed(new_page, app):
    page = visit(new_page(360, 740, has_touch=True), app.url, "scene=speculation")
    expect(page.get_by_text("Page Down moves on")).to_be_hidden()
    page.get_by_role("button", name="Twice as long").tap()
    expect(page.locator(".lane.b .figure[data-paints]")).to_be_visible()


def test_an_exercise_is_marked_only_when_asked(new_page, app):
    page = visit(new_page(360, 740, has_touch=True), app.url, "scene=exercise-vanish")
    check = page.get_by_role("button", name="Check my answer")
    check.tap()
    expect(page.get_by_text("The speed-up is still")).to_be_visible()
    type_into(page, "slots", "1")
    expect(page.locator(".verdict")).to_be_hidden()
    check.tap()
    page.get_by_text("A batch's members finish together.").tap()
    expect(page.get_by_text("the lengths still differ")).to_be_visible()
    page.get_by_text("No request shares a step.").tap()
    expect(page.get_by_text("Right. A batch of one")).to_be_visible()


def test_the_quiz_scores_explains_and_survives_a_reload(page, app):
    visit(page, app.url, "view=quiz")
    page.get_by_role("button", name="The first has longer answers.").click()
    page.reload()
    expect(page.get_by_text("Both have the same mean length")).to_be_visible()
    expect(page.get_by_role("link", name="When is the gain large?")).to_be_visible()
    questions = page.locator("[data-question]").count()
    for _ in range(questions - 1):
        page.get_by_role("button", name="Next question").click()
        page.locator("[data-right]:visible").click()
    page.get_by_role("button", name="See my score").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(
        f"{questions - 1} of {questions} right"
    )
    page.get_by_role("button", name="Start again").click()
    expect(page.locator(".eyebrow:visible")).to_contain_text("score 0 of 0")


def test_the_quiz_can_start_at_its_second_part_and_then_comes_back_to_the_first(page, app):
    visit(page, app.url, "view=quiz").get_by_role("button", name="A service").click()
    where = page.locator(".eyebrow:visible")
    for number in range(10, 18):
        expect(where).to_contain_text(f"A service · Question {number} of 17")
        page.locator("[data-right]:visible").click()
        page.get_by_role("button", name="Next question").click()
    expect(where).to_contain_text("One server · Question 1 of 17 · score 8 of 8")


def test_stored_quiz_progress_of_format_1_opens(page, app):
    stored = {"format": 1, "answers": {"why-gain": "unequal", "gone": "x"}, "reading": None}
    page.add_init_script(f"localStorage.setItem('batchlab.quiz', {json.dumps(json.dumps(stored))})")
    visit(page, app.url, "view=quiz")
    expect(page.locator(".eyebrow:visible")).to_contain_text("Question 2 of 17 · score 1 of 1")


def test_on_a_phone_explores_question_and_answer_are_on_the_first_screen(new_page, app):
    page = explored(visit(new_page(360, 640), app.url, "view=explore&question=chunk"))
    expect(page.get_by_role("radio", name="Which prefill chunk?")).to_be_in_viewport(ratio=1)
    expect(page.locator(".answer h2")).to_be_in_viewport(ratio=1)
