"""What a newcomer sees first, what unfolds, and what a course author can pick of it."""

import re

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.app.lesson.test_lesson_files import QUIZ, SCENE
from tests.browser.driving import download, query_of, row, settled, slider, visit


def height_of(page, selector):
    return page.locator(selector).bounding_box()["height"]


def test_it_says_what_it_is_with_few_numbers_and_labels_itself(page, app):
    visit(page, app.url)
    typed = page.locator("input[type=text]:visible").evaluate_all("all => all.map((e) => e.value)")
    text = " ".join([page.locator("body").inner_text(), *typed])
    assert len(re.findall(r"\d[\d.,]*", text)) <= 30
    expect(page.locator(".intro")).to_contain_text("LLM")
    expect(page.locator(".versus tbody th")).to_have_text(
        ["Duration", "Steps", "Slot utilisation", "Padding", "Mean latency"]
    )
    for kind in ("padding", "idle", "prefill", "queue"):
        expect(page.locator(f".label[data-kind={kind}]")).to_contain_text(kind)
    expect(page.locator(".legend .key li:visible")).to_have_count(1)
    page.get_by_role("link", name="Start the lesson").click()
    expect(page.get_by_text("Scene 1 of")).to_be_visible()


def test_the_rest_unfolds_outlasts_a_reload_and_folds_again(page, app):
    visit(page, app.url)
    for name in ("All figures", "Details"):
        page.get_by_role("button", name=name).click()
    expect(page).to_have_url(app.url + "?rows=all&details=1")
    page.reload()
    expect(row(page, "P99 ITL")).to_have_text(["8.0 ms", "8.0 ms"])
    for text in ("KV held", "weights read in 8.0 ms", "As a table", "useful tokens"):
        expect(page.get_by_text(text).first).to_be_visible()
    for name in ("All figures", "Details"):
        page.get_by_role("button", name=name).click()
    expect(page).to_have_url(app.url)
    expect(page.locator(".versus tbody tr")).to_have_count(5)


def test_a_sliders_move_marks_what_was_before(page, app):
    slider(visit(page, app.url), "Slots").press("ArrowLeft")
    expect(row(page, "Duration").first).to_have_attribute("data-was", "763 ms")
    expect(row(page, "Padding").last).not_to_have_attribute("data-was", re.compile(""))
    expect(page.locator(".lane.b .before")).to_be_visible()


def test_six_requests_with_timelines_alone_fit_a_course_page(new_page, app):
    page = visit(new_page(760, 400), app.url, "embed=1&preset=six-requests&show=timelines")
    assert height_of(page, ".view") <= 480
    expect(page.locator(".headline:visible, .transport:visible, .versus:visible")).to_have_count(0)
    expect(page.locator(".lane .figure:visible")).to_have_count(2)


def test_rows_come_in_the_order_asked_for_and_a_bad_name_is_refused(page, app):
    visit(page, app.url, "show=table&rows=gap,duration")
    expect(page.locator(".versus tbody th")).to_have_text(["Longest token gap", "Duration"])
    visit(page, app.url, "show=tabel")
    expect(page.get_by_role("alert")).to_contain_text("did you mean table?")


def test_share_picks_the_parts_for_its_preview_snippet_and_file(new_page, app):
    page = visit(new_page(), app.url, "preset=six-requests")
    page.get_by_role("button", name="Share").click()
    page.get_by_text("Choose the parts").click()
    preview = page.frame_locator("[data-preview]")
    expect(preview.locator(".versus")).to_be_visible()
    for name in ("Table", "Key", "Sliders"):
        page.get_by_role("checkbox", name=name).uncheck()
    expect(preview.locator(".versus:visible, .control:visible")).to_have_count(0)
    expect(preview.locator(".headline")).to_be_visible()
    expect(page.locator("#share-snippet")).to_have_value(
        re.compile("show=headline,timelines,player")
    )
    file = download(page, "HTML file")
    saved = visit(new_page(), file.rename(file.with_suffix(".html")).as_uri())
    expect(saved.locator(".versus")).to_be_hidden()
    page.keyboard.press("Escape")
    assert query_of(settled(page)) == {"preset": "six-requests"}


@pytest.mark.parametrize("command", ["batchlab", "panel"])
def test_a_lecturers_own_lesson_is_served(page, tmp_path, monkeypatch, command):
    (tmp_path / "scenes.toml").write_text(SCENE, "utf-8")
    (tmp_path / "exercises.toml").touch()
    (tmp_path / "quiz.toml").write_text(QUIZ, "utf-8")
    if command == "panel":
        monkeypatch.setenv("BATCHLAB_LESSON", str(tmp_path))
    own = (
        servers.panel_serve()
        if command == "panel"
        else servers.batchlab_serve("--lesson", str(tmp_path))
    )
    with own as server:
        visit(page, server.url, "view=lesson")
        expect(page.locator("h1")).to_have_text("Naïve <b>batching</b>")
        expect(page.get_by_text("It takes 22 steps.")).to_be_visible()
        page.keyboard.press("PageDown")
        expect(page.get_by_role("heading", name="Why?")).to_be_visible()
