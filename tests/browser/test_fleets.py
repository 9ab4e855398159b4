"""Several replicas on the page: their bands, playback across them, and Inspect."""

import base64
import gzip

from playwright.sync_api import expect

from batchlab.app.export.html_file import export_now
from batchlab.app.page.runtime import PUBLIC
from batchlab.core import Scenario
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.presentation.own_values import query_for
from batchlab.core.presentation.state import resolve
from tests.browser.driving import point_in, query_of, seek, settled, visit

SPLIT = "preset=split&a=prefill_replicas:0&b=prefill_replicas:1"


def test_a_chip_goes_from_the_router_to_a_slot_and_on_to_a_decode_replica(page, app):
    visit(page, app.url, f"{SPLIT}&axis=steps")
    expect(page.get_by_role("radio", name="ms")).to_be_checked()
    expect(page.get_by_role("radio", name="steps")).to_be_disabled()
    chip, heights = page.locator(".lane.b .chip", has_text="D"), {}
    for at, state in {
        20: "coming",
        50: "prefill",
        79: "crossing",
        85: "waiting",
        99: "generating",
    }.items():
        seek(page, at)
        expect(chip).to_have_attribute("data-state", state)
        heights[state] = chip.bounding_box()["y"]
    from_the_top = ["prefill", "crossing", "generating", "waiting", "coming"]
    assert sorted(heights, key=heights.get) == from_the_top


def test_a_click_on_a_band_opens_that_replicas_step(page, app):
    visit(page, app.url, SPLIT)
    page.mouse.click(*point_in(page, "b", 0.3, 0.45))
    expect(page.locator(".headline")).to_contain_text("Step 5 of replica 1")
    assert query_of(settled(page))["replica"] == "1"
    menu = page.get_by_role("combobox", name="Replica", exact=True)
    expect(menu).to_have_value("1")
    menu.select_option(label="replica 0: prefill")
    expect(page.locator(".decisions")).to_contain_text("A was routed here")
    expect(page.locator(".routing")).to_contain_text("def route(")
    expect(visit(page, app.url, "view=inspect").locator("select[name=replica]")).to_be_hidden()


def test_an_export_has_each_replica_and_a_users_router_but_not_its_folder(page, tmp_path):
    code = "def route(request, replicas):\n    return replicas[request.id % 2]\n"
    router = SchedulerSource("/home/private/mine.py", code)
    query, own = query_for(Scenario(preset="split", prefill_replicas=0, router=router))
    file = tmp_path / "figure.html"
    html = export_now(resolve((query | {"view": "inspect"}).items(), {}, {}, own=own), PUBLIC)
    file.write_text(html, encoding="utf-8")
    visit(page, file.as_uri()).locator("select[name=replica]").select_option("1")
    expect(page.locator(".headline")).to_contain_text("of replica 1")
    expect(page.locator(".routing")).to_contain_text("request.id % 2")
    saved = gzip.decompress(base64.b64decode(page.locator("#batchlab-saved").text_content()))
    assert b"mine.py" in saved
    assert b"/home/private" not in saved
