"""Phones, rounds and the projector's view, on a clock that the test turns."""

import gc
from collections import Counter
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from batchlab.app.live import phones, rounds
from batchlab.app.live import room as room_module
from batchlab.app.live.options import server_of
from batchlab.app.live.projector import projector_view
from batchlab.app.live.room import Room
from batchlab.app.live.server import Settings
from batchlab.core import InputError, Scenario
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.drawing import REQUEST_COLOURS
from batchlab.core.simulator.run_size import traffic_within
from batchlab.core.traces import read_trace
from tests.app.live.driving import simulated


@pytest.fixture
def new_room(monkeypatch):
    """Its `wait` lets seconds pass, or with no argument as many as the server needs."""
    clock = SimpleNamespace(s=0.0)
    loop = SimpleNamespace(call_soon=lambda call: call(), call_later=lambda *args: None)
    monkeypatch.setattr(room_module, "now_s", lambda: clock.s)
    monkeypatch.setattr(room_module, "asyncio", SimpleNamespace(get_running_loop=lambda: loop))

    def make(batching="continuous", **options):
        scenario = Scenario(**options)
        settings = Settings(server_of(scenario), batching, 20)
        room = Room(settings, traffic_within(scenario, PAGE_LIMITS))

        def wait(seconds=None):
            end_s = seconds and clock.s + seconds
            while clock.s < end_s if seconds else room.server.wakes_s is not None:
                clock.s += 0.125
                room._wake()

        room.wait, room.view = wait, lambda: projector_view(room, clock.s)
        return room

    return make


def play(room, *kinds, gap_s=0.25):
    room.start_round()
    for number, kind in enumerate(kinds):
        room.ask(room.phones.of(str(number)), kind)
        room.wait(gap_s)
    room.wait()
    room.end_round()
    return room.rounds[-1]


def test_each_phone_has_a_name_of_its_own_and_comes_back_to_it():
    everyone = phones.Phones()
    joined = [everyone.of(str(number)) for number in range(phones.MOST_PHONES)]
    assert len({phone.name for phone in joined}) == phones.MOST_PHONES
    assert {phone.colour for phone in joined} == set(range(REQUEST_COLOURS))
    assert everyone.of("7") is joined[7]
    for phone in joined[:-1]:
        phone.screens.add(print)
    assert everyone.of("late").name == joined[-1].name
    everyone.of("late").screens.add(print)
    with pytest.raises(InputError, match="The room is full"):
        everyone.of("later")


def test_a_phone_follows_its_request_from_the_queue_to_its_last_word(new_room):
    room = new_room("static", slots=2)
    first, second, third = (room.phones.of(secret) for secret in "abc")
    room.ask(first, "question")
    room.wait(0.125)
    room.ask(second, "essay"), room.ask(third, "document"), room.ask(third, "question")
    told = {}
    while room.server.wakes_s is not None:
        room.wait(0.125)
        told[room.view_of(third)["status"].partition(":")[0]] = None
    assert list(told)[:2] == [
        "You are number 2 in the queue.",
        "You have slot 1. The server is reading your prompt",
    ]
    assert list(told)[-3:] == [
        "You have slot 1. The server is writing, a word in each step.",
        "Done, but slot 1 stays blocked until its batch ends.",
        "Done. Ask again if you like.",
    ]
    view = room.view_of(third)
    assert third.ticket.described == "Gold Owl’s document"  # The second press did nothing.
    assert view["answer"].endswith(".")
    assert view["about_the_wait"][1] == "You waited for Blue Otter’s question."
    room.ask(third, "question")
    assert room.view_of(third)["earlier"] == [view["wait"]]


def test_two_rounds_of_the_made_up_traffic_show_what_compare_does(new_room):
    room = new_room("static")
    for batching in ("static", "continuous"):
        room.set("batching", batching)
        room.start_round(), room.add_traffic(), room.wait(), room.end_round()
    cards = room.view()["rounds"]
    assert [card["title"] for card in cards] == ["Round 1: static", "Round 2: continuous"]
    for card, batching in zip(cards, ("static", "continuous"), strict=True):
        run = simulated(Scenario(), batching)
        longest_ns = max(map(int.__sub__, run.first_token_ns, run.sent_ns))
        assert card["longest"] == f"{20 * longest_ns / 1e9:.1f} s"
        assert card["requests"] == "12 requests"
    assert cards[0]["longest_share"] == 1 > cards[1]["longest_share"]


@pytest.mark.parametrize("batching", ["static", "continuous"])
def test_a_rounds_trace_and_its_link_give_the_waits_that_the_class_had(
    new_room, tmp_path, batching
):
    room = new_room(batching, slots=2, chunk=64, gpu="l4")
    room.ask(room.phones.of("0"), "question"), room.wait()  # Before the round, so not in it.
    played = play(room, "essay", "question", "document", "question", "essay")
    (tmp_path / "round.csv").write_text(played.trace())
    linked = dict(parse_qsl(played.link("unused")[1:]))
    assert linked.pop("view") == "compare"
    traced = {"trace": read_trace(tmp_path / "round.csv"), "slots": 2, "chunk": 64, "gpu": "l4"}
    for options in (traced, linked):
        run = simulated(Scenario(**options), batching)
        waits_s = [20e-9 * ns for ns in map(int.__sub__, run.first_token_ns, run.sent_ns)]
        assert waits_s == pytest.approx([each.wait_s(0) for each in played.tickets], abs=1e-4)
    assert run.traffic.name(1) == "Coral Fox"


def test_a_round_too_long_for_a_link_goes_to_compare_as_a_trace(new_room):
    assert play(new_room(), *["question"] * 65).link("a.csv").endswith("#a.csv")


def test_a_card_says_which_settings_its_requests_waited_under(new_room):
    room = new_room("static")
    room.start_round(), room.set("slots", "2"), room.add_traffic(), room.wait(3), room.end_round()
    assert "still waiting" in room.view()["rounds"][0]["requests"]
    assert room.view()["switch_age_s"] is None
    room.set("batching", "continuous"), room.wait(2)
    assert room.view()["switch_age_s"] == 2
    room.wait(), room.set("chunk", "0")
    play(room, "question")
    assert [(card["title"], card["settings"]) for card in room.view()["rounds"]] == [
        ("Round 1: static, then continuous", "2 slots, chunk 128"),
        ("Round 2: continuous", "2 slots, chunk off"),
    ]


def test_an_empty_round_makes_way_and_only_the_latest_are_kept(new_room):
    room = new_room()
    assert [play(room).number, play(room, "question").number] == [1, 1]
    for _ in range(rounds.MOST_ROUNDS):
        play(room, "question")
    assert [each.number for each in room.rounds] == list(range(2, rounds.MOST_ROUNDS + 2))


def test_a_round_ends_at_its_limits_and_the_server_goes_on(new_room, monkeypatch):
    monkeypatch.setattr(rounds, "MOST_IN_A_ROUND", 5)
    room = new_room()
    room.start_round(), room.add_traffic(), room.wait()
    room.start_round(), room.call(5, 5), room.wait(rounds.LONGEST_ROUND_S)
    late = room.call(5, 5)
    room.wait()
    assert late.emitted == 5
    assert [card["requests"] for card in room.view()["rounds"]] == [
        "5 requests; ended at the limit of 5 requests",
        "1 request; ended at the limit of 15 minutes",
    ]
    assert room.view()["round_command"] == "start"


def test_clear_stops_everyone_and_tells_them(new_room):
    room = new_room(slots=1)
    phone = room.phones.of("a")
    room.add_traffic(), room.wait(0.5), room.ask(phone, "essay"), room.wait(0.5), room.clear()
    assert room.server.wakes_s is None
    view = room.view_of(phone)
    assert (view["status"], view["is_busy"]) == ("The lecturer has cleared the server.", False)


@pytest.mark.parametrize(("slots", "rows", "worded"), [(2, 2, 2), (16, 16, 16), (500, 40, 0)])
def test_the_projector_has_a_row_for_each_slot_in_use(new_room, slots, rows, worded):
    room = new_room(slots=64, chunk=0)
    for _ in range(33):
        room.call(1, 100)
    room.wait(1), room.set("slots", slots), room.wait(1)
    view = room.view()
    assert (view["rows"], len(view["slots"])) == (rows, worded)
    assert max(slot for slot, *_ in view["bars"]) < rows


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_plays_or_is_refused_in_a_sentence(new_room, preset):
    scenario = Scenario(preset=preset)
    if scenario.replicas > 1 or scenario.concurrency or scenario.has_own_sides:
        with pytest.raises(InputError, match=r"^batchlab live .*\.$"):
            new_room(preset=preset)
        return
    room = new_room(preset=preset)
    room.start_round(), room.add_traffic(), room.wait(3)
    assert room.view()["bars"]


@pytest.mark.slow
def test_an_hour_of_use_keeps_no_more_objects_than_its_first_half(new_room):
    room, counts = new_room(slots=16), []
    for _ in range(2):
        for minute in range(30):
            room.set("batching", ["static", "continuous"][minute // 15])
            play(room, *["question", "essay", "document", "question"] * 5, gap_s=3)
        gc.collect()
        ours = (each for each in gc.get_objects() if "batchlab" in str(type(each).__module__))
        counts.append(Counter(map(type, ours)))
    assert (counts[1] - counts[0]).total() < 100, counts[1] - counts[0]
