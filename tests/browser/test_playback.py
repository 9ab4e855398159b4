"""Playback shows the server."""

import pytest
from playwright.sync_api import expect

from batchlab.app.cli import main
from batchlab.core import Scenario, compare
from tests.browser.driving import seek, slider, visit

# For one lane: each chip that is on show, and what each slot says.
SERVER = """(lane) => ({
  chips: [...lane.querySelectorAll(".chip:not([hidden])")].map((chip) => {
    const { x, y, right } = chip.getBoundingClientRect();
    return { name: chip.textContent, state: chip.dataset.state, x, y, right };
  }),
  seats: [...lane.querySelectorAll(".seat")].map((seat) => {
    const { left, right } = seat.getBoundingClientRect();
    return { text: seat.textContent, left, right };
  }),
  frame: lane.querySelector(".overlay").getBoundingClientRect().toJSON(),
})"""


def server(page, side):
    return page.locator(f".lane.{side}").evaluate(SERVER)


def states(page, side):
    return {chip["name"]: chip["state"] for chip in server(page, side)["chips"]}


def test_chips_queue_take_slots_write_and_pad(page, app):
    visit(page, app.url, "preset=six-requests&axis=steps")
    seek(page, 4)
    assert states(page, "a") == {
        "A": "padding",
        "B": "generating",
        "C": "padding",
        "D": "generating",
        "E": "waiting",
        "F": "waiting",
    }
    assert states(page, "b") == {
        "B": "generating",
        "D": "generating",
        "E": "generating",
        "F": "prefill",
    }
    assert [len(seat["text"].split()) for seat in server(page, "b")["seats"][:2]] == [1, 4]
    expect(page.get_by_text("The words are made up.")).to_be_visible()


def test_a_preempted_request_is_thrown_back_to_the_head_of_the_queue(page, app):
    eviction = compare(Scenario(preset="tight-memory")).runs["continuous"].evictions[0]
    seek(visit(page, app.url, "preset=tight-memory&axis=steps"), eviction.step)
    chips = server(page, "b")["chips"]
    queue = [chip for chip in chips if chip["y"] == max(each["y"] for each in chips)]
    head = min(queue, key=lambda chip: chip["x"])
    assert (head["name"], head["state"]) == ("ABCDEFGH"[eviction.victim], "preempted")


def test_a_time_looks_the_same_however_it_was_reached_and_sends_nothing(page, app):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", sent.append))
    visit(page, app.url, "preset=six-requests&axis=steps")
    sent.clear()
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".lane.b .chip[data-state=done]").first).to_be_attached()
    page.get_by_role("button", name="Pause").click()
    at, paused = slider(page, "Time").input_value(), server(page, "b")
    for elsewhere in (0, 20):
        seek(page, elsewhere)
        seek(page, at)
        now = server(page, "b")
        assert [s["text"] for s in now["seats"]] == [s["text"] for s in paused["seats"]]
        for chip, before in zip(now["chips"], paused["chips"], strict=True):
            assert chip == pytest.approx(before, abs=0.1)
    assert [message for message in sent if "ping" not in str(message)] == []


@pytest.mark.parametrize("width", [360, 1280])
def test_chips_and_words_stay_on_the_picture_to_its_right_edge(new_page, app, width):
    page = visit(new_page(width, 740), app.url)
    for at in range(5, 763, 36):
        seek(page, at)
        shown = server(page, "a")
        left, right = shown["frame"]["left"] - 1, shown["frame"]["right"] + 1
        assert all(left <= chip["x"] and chip["right"] <= right for chip in shown["chips"])
        assert all(left <= s["left"] and s["right"] <= right for s in shown["seats"] if s["right"])


@pytest.mark.parametrize(("motion", "name"), [("no-preference", "Pause"), ("reduce", "Play")])
def test_an_export_plays_by_itself_once_in_view_unless_motion_is_reduced(
    new_page, tmp_path, motion, name
):
    main(["export", str(tmp_path / "figure.html"), "--embed", "--play"])
    spacer = '<div style="height: 3000px"></div>'
    (tmp_path / "course.html").write_text(
        f'{spacer}<iframe src="figure.html" width="900" height="700">'
    )
    page = new_page(reduced_motion=motion)
    page.goto((tmp_path / "course.html").as_uri())
    figure = page.frame_locator("iframe")
    expect(figure.locator("[data-clock]")).to_have_text("763 ms")
    page.locator("iframe").scroll_into_view_if_needed()
    expect(figure.locator(".lane.b .figure[data-paints]")).to_be_attached()
    expect(figure.locator("[data-play]")).to_have_accessible_name(name)


def test_the_chats_stream_and_the_loops_light_up(page, app):
    visit(page, app.url, "view=lesson")
    answers = page.locator(".threads > li:last-child .answered-with")
    expect(answers.first).to_be_empty()
    expect(answers.last).to_contain_text("Rome did not fall")
    seek(visit(page, app.url, "scene=orca"), 3.5)
    expect(page.locator(".lane.a .loop [data-lit]")).to_have_text(["Run one step."])
    expect(page.locator(".lane.b .loop [data-lit]")).to_have_count(3)
    visit(page, app.url, "scene=schedulers")
    seek(page, 4)
    expect(page.locator(".lane.b .loop [data-lit]", has_text="step.admit")).to_have_count(1)
    expect(page.locator(".lane.a .loop [data-ran]", has_text="step.waiting")).to_have_count(0)
    seek(page, 14)
    expect(page.locator(".lane.a .loop [data-lit]", has_text="step.admit")).to_have_count(1)
