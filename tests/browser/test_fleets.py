"""Several replicas on the page: their bands, playback across them, and Inspect."""

from playwright.sync_api import expect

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
