"""The pictures of several replicas, held to each replica's run, replayed step by step."""

import inspect
import random
import re
from collections import Counter
from functools import cache

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import resolve
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.long_runs import whole_length
from batchlab.core.presentation.timeline.track import Window
from batchlab.core.presentation.views.compare import close_up, tracks_of
from batchlab.core.presentation.views.decisions import Decisions
from batchlab.core.simulator import routers
from tests.core.presentation.test_pictures import picture
from tests.core.presentation.test_playback import boxes, cue_at
from tests.core.simulator.test_mechanisms import MECHANISMS, draw_with

SPLIT = Scenario(preset="split", a="prefill_replicas:0", b="prefill_replicas:1")
ROUTERS = Scenario(preset="replicas", a="router:round-robin", b="router:prefix")
SCENARIOS = [
    SPLIT,
    ROUTERS,
    *(draw_with(random.Random(seed), MECHANISMS[1 + seed % 4]) for seed in range(48)),
]


@cache
def laid_out(scenario):
    tracks = tracks_of(compare(scenario), "ms")
    return Lanes(tracks, Window(0, whole_length(tracks)))


def fleets():
    for scenario in SCENARIOS:
        lanes = laid_out(scenario)
        yield from ((lanes, track) for track in lanes.tracks if track.run.steps)


def test_each_band_shows_its_replicas_slots_in_each_step():
    for lanes, fleet in fleets():
        lane = lanes.draw(fleet)
        for (bottom, top), track in zip(lane["fleet"]["bands"], fleet.replicas, strict=True):
            rows = sorted({b[3] for b in boxes(lane, "idle") if bottom < b[3] <= top}, reverse=True)
            for step in track.run.all_steps():
                middle = (track.left(step.index) + track.right(step.index)) / 2
                painted = {
                    rows.index(row): state
                    for state in ("generating", "prefill", "stalled", "padding")
                    for left, right, _, row in boxes(lane, state)
                    if left < middle < right and row in rows
                }
                assert painted == {seat.slot: seat.state for seat in step.seats}


def test_stacked_counts_leave_a_replica_idle_for_as_long_as_it_was():
    scenario = Scenario(preset="chat", replicas=4, prefill_replicas=2, rate=6, output_mean=30)
    lanes = laid_out(scenario.replace(slots=40, requests=2000))
    fleet = lanes.tracks[1]
    lane = lanes.draw(fleet)
    (bottom, top), run = lane["fleet"]["bands"][0], fleet.run.replicas[0]
    painted = sum(b[1] - b[0] for b in boxes(lane, "count_prefill") if bottom < b[3] <= top)
    busy_ms = sum(stretch.end_ns - stretch.start_ns for stretch in run.stretches) / 1e6
    assert busy_ms < fleet.length / 3
    assert painted == pytest.approx(busy_ms, rel=0.5)


def test_a_line_joins_the_two_bars_of_each_transfer():
    lines = 0
    for lanes, fleet in fleets():
        lane = lanes.draw(fleet)
        drawn = lane["sources"].get("transfers", {})
        ends = zip(*(drawn.get(name, ()) for name in ("x0", "y0", "x1", "y1")), strict=True)
        for transfer, (x0, y0, x1, y1) in zip(fleet.run.transfers, ends, strict=True):
            own = [s["box"] for s in lane["spots"] if s.get("request") == transfer.request]
            assert any(right == x0 and low < y0 < high for _, right, low, high in own)
            assert any(left == x1 and low < y1 < high for left, _, low, high in own)
            for y, replica in ((y0, transfer.source), (y1, transfer.target)):
                assert lane["fleet"]["bands"][replica][0] < y < lane["fleet"]["bands"][replica][1]
            lines += 1
    assert lines > 50


def test_counters_add_up_what_the_replicas_have_done():
    for _, fleet in fleets():
        run = fleet.run
        steps = [step for replica in run.replicas for step in replica.all_steps()]
        times_ns = sorted({step.end_ns for step in steps})[:: 1 + len(steps) // 12]
        for now_ns, now in zip(times_ns, fleet.counters(map(fleet.place, times_ns)), strict=True):
            ended = [step for step in steps if step.end_ns <= now_ns]
            under_way = [step for step in steps if step.start_ns <= now_ns < step.end_ns]
            seated = sum(seat.state != "padding" for step in under_way for seat in step.seats)
            crossing = sum(t.start_ns <= now_ns < t.end_ns for t in run.transfers)
            sent = sum(run.sent_ns[request] <= now_ns for request in fleet.served)
            done = sum(len(step.finished) for step in ended)
            tokens = sum(seat.emitted for step in ended for seat in step.seats)
            assert now[:4] == (len(ended), done, sent - done - seated - crossing, tokens)
        (end,) = fleet.counters([fleet.length])
        assert end.slot_utilization == pytest.approx(fleet.side.result.slot_utilization)


@pytest.mark.slow
def test_the_script_has_everyone_on_the_right_replica():
    states = Counter()
    for scenario in SCENARIOS:
        if not (cast := picture(scenario)["cast"]):
            continue
        for fleet, script in zip(laid_out(scenario).tracks, cast["scripts"].values(), strict=True):
            times = [[] for _ in script["parts"]]
            for track in fleet.replicas:
                run = track.run
                for step in run.all_steps():
                    at = track.left(step.index)
                    for seat in step.seats:
                        cue = cue_at(script["parts"][seat.request], at)
                        assert cue["state"].replace("recomputing", "prefill") == seat.state
                        where = f"replica {run.index}, slot {seat.slot}"
                        assert script["seats"][cue["place"]] == where
                        times[seat.request] += [track.right(step.index)] * seat.emitted
                    if holdup := run.explain(step.index).holdup:
                        cue = cue_at(script["parts"][holdup.request], at)
                        assert cue["state"] in ("waiting", "preempted")
                        assert cue.get("replica", 0) == run.index
                        states[cue["state"]] += 1
            assert [part["tokens"] for part in script["parts"]] == times
            for transfer in fleet.run.transfers:
                if transfer.end_ns > transfer.start_ns:
                    cue = cue_at(script["parts"][transfer.request], fleet.place(transfer.start_ns))
                    assert cue["state"] == "crossing"
                    states["crossing"] += 1
    assert len(states) == 3


def test_the_split_pair_names_its_bands_its_pauses_and_its_longest_transfer():
    upper, lower = (picture(SPLIT)["charts"][side] for side in "ab")
    assert {"replica 0", "replica 1"} < {name for _, name in upper["y"]["ticks"]}
    assert {"replica 0: prefill", "replica 1: decode"} < {name for _, name in lower["y"]["ticks"]}
    told = [label["texts"][0] for lane in (upper, lower) for label in lane["labels"]]
    assert "52.8 ms pause" in told
    assert {"its KV cache crosses in 5.4 ms", "D changes replica: a 19.6 ms pause"} < {*told}


def test_each_prefill_says_which_prefix_it_has_and_whether_that_was_found():
    drawn, comparison = picture(ROUTERS), compare(ROUTERS)
    names = {prefix: n for n, prefix in enumerate(dict.fromkeys(comparison.traffic.prefixes), 1)}
    for side, lane in zip(comparison.sides, drawn["charts"].values(), strict=True):
        tags = [lane["sources"][source] for source in ("hits", "misses")]
        shown = [pair for each in tags for pair in zip(each["x"], each["text"], strict=True)]
        assert sorted(shown) == sorted(
            (
                run.ends_ns[stay.decode_from - 1] / 1e6,
                f"P{names[run.traffic.prefixes[stay.request]]} "
                + {0: "miss", 384: "hit"}.get(stay.cached, f"{stay.cached / 384:.0%} hit"),
            )
            for run in side.run.replicas
            for stay in run.stays
        )
    assert "hits" not in picture(Scenario(preset="system-prompt"))["charts"]["b"]["sources"]


@pytest.mark.slow
def test_what_inspect_says_of_a_fleet_is_true():
    said = Counter()
    for _, fleet in fleets():
        whole, name = fleet.run, fleet.run.traffic.name
        left_ns = {transfer.request: transfer.start_ns for transfer in whole.transfers}
        order = [routing.request for routing in whole.routings]

        def load(replica, request, whole=whole, left_ns=left_ns, order=order):
            earlier = [r for r in order[: order.index(request)] if whole.replica_of[r] == replica]
            return sum(left_ns.get(r, whole.finish_ns[r]) > whole.sent_ns[request] for r in earlier)

        for run in whole.replicas:
            for step in run.replay(range(min(run.steps, 25))):
                facts = run.explain(step.index)
                texts = [s["text"] for s in Decisions(run, step, facts, whole).sentences()]
                text = " ".join(texts)
                for request in facts.arrived[:4]:
                    (way,) = (t for t in texts if re.match(f"{name(request)} (was routed|came)", t))
                    assert ("was routed" in way) == (whole.replica_of[request] == run.index)
                    if had := re.search(r"this one had (\w+) request", way):
                        assert had[1].replace("no", "0") == str(load(run.index, request))
                    if "less busy" in way:
                        rivals = range(run.prefill_replicas or len(whole.replicas))
                        assert load(run.index, request) == min(load(n, request) for n in rivals)
                holds = {
                    "left for a decode replica": any(seat.goes_on for seat in step.seats),
                    "for transfers": step.lent > 0,
                }
                assert holds == {phrase: phrase in text for phrase in holds}
                assert "finished" not in text or step.finished or run.batching == "static"
                phrases = (*holds, "'s turn", "less busy", "in its cache", "no prompt to read")
                said.update(phrase for phrase in phrases if phrase in text)
    assert len(said) == 6


def test_inspect_shows_the_chosen_replica_with_its_lent_blocks_and_the_router():
    shown = picture(SPLIT.replace(link_gb_s=0.01), "inspect", replica=0, step=1)
    assert shown["headline"].startswith("Step 1 of replica 0")
    lent = [block["name"] for block in shown["pool"]["blocks"] if block.get("cache") == "lent"]
    assert {*lent} == {*"ABC"}
    source = inspect.getsource(routers.BUILT_IN[SPLIT.router]).rstrip()
    assert "\n".join(line["code"] for line in shown["router"]) == source
    beyond = picture(SPLIT, "inspect", replica=5)
    assert beyond["replica"] == 1
    assert "This side has no replica 5; its last one is shown." in beyond["notes"]
    assert "replicas" not in picture(Scenario(), "inspect")


def test_of_a_users_router_inspect_tells_only_what_it_could_see():
    code = "def route(request, replicas):\n    return replicas[0]\n"
    scenario = Scenario(preset="replicas", router=SchedulerSource("first.py", code), rate=0)
    shown = picture(scenario, "inspect", step=0)
    assert [line["code"] for line in shown["router"]] == code.splitlines()
    assert shown["decisions"][2]["text"] == (
        "B was routed here by your own router. "
        "Of the replicas, this one had 1 request, and the idlest 0."
    )
    idle = picture(scenario, "inspect", replica=1)
    assert idle["headline"].endswith("replica 1 gets no request.")
    assert len(idle["replicas"]) == 2


def test_with_a_fleet_on_either_side_the_axis_is_in_ms_and_cannot_be_switched():
    query = {"a": "replicas:1", "b": "replicas:2", "axis": "steps", "start": "3", "end": "9"}
    state = resolve(query.items(), {}, {})
    assert state.query.keys() == {"a", "b"}
    assert state.settings == Settings()
    assert "axis" in state.for_controls()["disabled"]
    assert picture(state.scenario, axis="steps")["playback"]["unit"] == "ms"


@pytest.mark.parametrize("replicas", [3, 64])
def test_a_close_up_has_every_replicas_steps(replicas):
    comparison = compare(Scenario(preset="chat", requests=130, output_mean=60, replicas=replicas))
    tracks = [track for fleet in tracks_of(comparison, "ms") for track in fleet.replicas]
    edges = {edge(n) for t in tracks for n in range(t.run.steps) for edge in (t.left, t.right)}
    for at in (0, max(edges) / 3, max(edges)):
        near = close_up(comparison, Settings(end=10**9), at)
        assert near["every_step"]
        assert near["start"] <= at <= near["end"]
        assert near["stops"] == sorted(e for e in edges if near["start"] <= e <= near["end"])


@pytest.mark.slow
def test_every_kind_of_picture_can_be_drawn_of_any_fleet():
    mixed = Scenario(a="replicas:1", b="replicas:64,prefill_replicas:1", requests=80)
    for number, scenario in enumerate([mixed, *SCENARIOS]):
        for kind in ("timelines", "chats", "batch"):
            assert picture(scenario, kind, replica=number % 3)["headline"]
        assert picture(scenario, start=3 * number, end=3.1 * number + 20)["headline"]
        if number < 14:
            assert picture(scenario, "inspect", step=number, replica=number % 3)["headline"]
