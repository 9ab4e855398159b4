import gzip
import xml.etree.ElementTree as ET

import pytest
from playwright.sync_api import expect

from tests.browser.driving import (
    counter,
    expect_figures_of,
    point_in,
    query_of,
    row,
    settled,
    slider,
    type_into,
    upload,
    visit,
)

TRACE = b"arrival_ms;prompt_tokens;output_tokens\n0;10;5\n1,5;20;9\n3;0;4\n4;30;2\n"


@pytest.mark.parametrize("size", [(1280, 720), (1920, 1080)])
@pytest.mark.parametrize("slots", [1, 4, 32])
def test_it_fits_a_projector_without_scrolling(new_page, app, size, slots):
    page = visit(new_page(*size), app.url, f"slots={slots}")
    extent = page.evaluate(
        "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    )
    assert tuple(extent) == size


def test_keys_step_and_the_counters_follow(page, app):
    visit(page, app.url, "preset=six-requests&axis=steps&rows=all&details=1")
    expect(row(page, "Mean wait, steps")).to_have_text(["3.8", "0.3"])
    page.get_by_label("Speed").select_option("0.25")
    slider(page, "Time").press("Home")
    page.locator("h1").click()
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    names = ("step", "done", "waiting", "useful tokens", "slot utilisation", "mean latency")
    for policy, values in (
        ("a", ("4", "2/6", "2", "15", "94%", "3.5 steps")),
        ("b", ("4", "2/6", "0", "16", "100%", "3.5 steps")),
    ):
        for name, value in zip(names, values, strict=True):
            expect(counter(page, policy, name)).to_have_text(value)
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_a_preset_clears_what_it_sets_and_disables_what_does_not_apply(page, app):
    visit(page, app.url, "slots=7&chunk=64")
    page.get_by_label("Preset").select_option("backlog")
    expect_figures_of(page, preset="backlog", chunk=64)
    assert query_of(settled(page)) == {"preset": "backlog", "chunk": "64"}
    page.get_by_label("Preset").select_option("long-prompt")
    expect(slider(page, "Traffic seed")).to_be_disabled()
    expect(slider(page, "Traffic seed")).to_have_accessible_description(
        "Unused: this preset lists its requests"
    )


def test_values_past_a_slider_can_be_typed_and_bad_ones_are_refused(page, app):
    visit(page, app.url)
    type_into(page, "slots", "100")
    expect_figures_of(page, slots=100)
    type_into(page, "slots", "many")
    expect(page.get_by_role("alert")).to_contain_text("Slots is 'many'")
    expect(page.locator("input[type=text][name=slots]")).to_have_value("100")
    expect_figures_of(page, slots=100)


def test_a_drag_ends_on_its_last_value(page, app):
    visit(page, app.url)
    box = slider(page, "Slots").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 5, box["y"] + box["height"] / 2, steps=30)
    page.mouse.up()
    expect_figures_of(page, slots=32)
    assert query_of(settled(page)) == {"slots": "32"}


def test_names_and_requests_explain_themselves(page, app):
    visit(page, app.url, "preset=six-requests")
    page.get_by_role("button", name="Mean latency").hover()
    expect(page.locator(".tip")).to_contain_text("to its last token")
    other = page.locator(".lane.b .figure")
    paints = other.get_attribute("data-paints")
    page.mouse.move(*point_in(page, "a", 0.8, 0.07))
    expect(page.locator(".tip")).to_contain_text("Request E")
    expect(page.locator(".tip")).to_contain_text("Static: waits 96.4 ms")
    expect(other).not_to_have_attribute("data-paints", paints)


def test_a_click_on_a_step_inspects_it_and_back_returns(page, app):
    visit(page, app.url, "preset=six-requests")
    page.mouse.move(*point_in(page, "a", 10.5 / 22, 0.8))
    expect(page.locator(".tip")).to_contain_text("Step 10 Tokens: 1, in 8.0 ms, memory-bound")
    page.mouse.click(*point_in(page, "a", 10.5 / 22, 0.8))
    expect(page.locator("h1")).to_contain_text("Step 10 of static batching")
    assert query_of(page) == {
        "preset": "six-requests",
        "view": "inspect",
        "policy": "static",
        "step": "10",
    }
    page.go_back()
    expect(page.locator("h1")).to_contain_text("these 6 requests")


def test_a_tap_tells_the_story_before_it_goes_anywhere(new_page, app):
    page = visit(new_page(360, 740, has_touch=True), app.url, "preset=six-requests")
    page.touchscreen.tap(*point_in(page, "a", 0.3, 0.2))
    expect(page.locator(".tip")).to_contain_text("Request B")
    page.get_by_role("button", name="Tap to inspect step").tap()
    expect(page.locator("h1")).to_contain_text("of static batching")


def test_a_long_run_opens_on_a_window_that_the_overview_moves(page, app):
    visit(page, app.url, "requests=1500&rate=10")
    overview = page.locator(".overview")
    expect(overview).to_contain_text("showing 0 ms to")
    overview.locator(".overlay").click()
    expect(overview).not_to_contain_text("showing 0 ms to")
    shown = settled(page).locator(".overview-head").inner_text()
    page.reload()
    expect(page.locator(".overview-head")).to_have_text(shown, use_inner_text=True)
    page.get_by_role("button", name="Whole run").click()
    expect(overview).to_contain_text("showing 0.00 s to")
    expect(page.get_by_text("Half of the gaps last at most")).to_be_visible()


def test_memory_shows_preemptions_and_rejections(page, app):
    visit(page, app.url, "preset=tight-memory")
    expect(page.get_by_text("recomputed prefill")).to_be_visible()
    expect(row(page, "Preemptions").last).not_to_have_text("0")
    visit(page, app.url, "kv_blocks=20")
    expect(page.locator(".notes")).to_contain_text("1 request rejected")
    visit(page, app.url, "kv_blocks=1")
    expect(page.locator("h1")).to_contain_text("every request is rejected")


def test_an_upload_runs_and_a_failed_one_changes_nothing(page, app):
    visit(page, app.url)
    upload(page, "<b>mine.csv.gz", gzip.compress(TRACE))
    note = page.locator(".trace")
    expect(note).to_contain_text("<b>mine.csv.gz: Read 3 requests")
    expect(note).to_contain_text("a shared link does not carry it")
    expect(page.locator("h1")).to_contain_text("these 3 requests")
    upload(page, "bad.csv", TRACE + b"5;many;2\n")
    expect(page.get_by_role("alert")).to_contain_text("line 6")
    slider(page, "Slots").press("ArrowLeft")
    expect(settled(page).locator("h1")).to_contain_text("these 3 requests")
    page.get_by_role("button", name="Remove").click()
    expect_figures_of(page, slots=3)


def test_share_gives_files_that_open(page, app):
    visit(page, app.url, "slots=3")
    page.get_by_role("button", name="Share").click()
    expect(page.get_by_label("Link", exact=True)).to_have_value(app.url + "?slots=3")
    expect(page.get_by_role("img", name="QR code")).to_be_visible()
    files = {}
    for kind in ("SVG", "PNG", "CSV", "HTML"):
        with page.expect_download() as download:
            page.get_by_role("button", name=kind).click()
        files[kind] = download.value.path()
    svg = ET.parse(files["SVG"]).getroot()
    assert {"slot 2", "Continuous", "C"} <= {text.strip() for text in svg.itertext()}
    assert not svg.findall(".//{*}image")
    assert files["PNG"].read_bytes().startswith(b"\x89PNG")
    assert b"batchlab-saved" in files["HTML"].read_bytes()
    page.keyboard.press("Escape")
    upload(page, "requests.csv", files["CSV"].read_bytes())
    expect(page.locator(".trace")).to_contain_text("Read 12 requests")
    expect_figures_of(page, slots=3)
