"""Where a timeline's marks lie in time and how high its strips are, held to the replayed run."""

from collections import Counter

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.presentation.timeline import slots, strips
from tests.core.presentation.reading import close_to, curve, rows, value_at
from tests.core.presentation.test_pictures import picture

STATES = ("generating", "prefill", "stalled", "padding")
BOX = ("left", "right", "bottom", "top")
FEW = {
    "arrivals": Scenario(preset="six-requests"),
    "preemptions": Scenario(preset="tight-memory"),
    "pieces": Scenario(preset="long-prompt", chunk=64),
}
CROWD = Scenario(requests=90, rate=400, slots=40, output_mean=8, chunk=256)


def lanes(scenario, **settings):
    """Each side's lane, with its run and all the steps of that."""
    charts = picture(scenario, **settings)["charts"]
    for name, side in zip("ab", compare(scenario).sides, strict=True):
        yield charts[name], side.run, list(side.run.replay(range(side.run.steps)))


def ms(time_ns):
    return time_ns / 1e6


def middle_ms(step):
    return ms(step.start_ns + step.end_ns) / 2


def boxes_at(lane, source, time_ms, *columns):
    found = rows(lane, source, *BOX, *columns)
    return [box[2:] for box in found if box[0] <= value_at(lane["x"], time_ms) < box[1]]


def height_at(lane, source, time_ms):
    return sum(top - bottom for bottom, top in boxes_at(lane, source, time_ms))


def slot_at(lane, y):
    (slot,) = [n for n, (low, top) in enumerate(rows(lane, "idle", *BOX[2:])) if low <= y <= top]
    return slot


def unfinished(run, time_ms):
    lives = zip(run.traffic.arrival_ns, run.finish_ns, strict=True)
    return {r for r, (arrival, end) in enumerate(lives) if ms(arrival) <= time_ms < ms(end)}


def waiting(run, steps, time_ms):
    under_way = (step for step in steps if ms(step.start_ns) <= time_ms < ms(step.end_ns))
    return unfinished(run, time_ms) - {seat.request for step in under_way for seat in step.seats}


def assert_in_proportion(heights_and_values, full_height, full_value):
    """A strip's bars are rounded up to its levels."""
    for height, value in heights_and_values:
        assert -1e-9 <= height / full_height - value / full_value <= 1 / strips.LEVELS + 1e-9


@pytest.mark.parametrize("case", FEW)
def test_a_bar_has_its_requests_slot_state_and_colour_from_a_steps_start_to_its_end(case):
    for lane, _, steps in lanes(FEW[case]):
        for step in steps:
            seats = {(s.slot, s.state, s.request % 12) for s in step.seats if s.state != "padding"}
            padded = {seat.slot for seat in step.seats if seat.state == "padding"}
            for at in (ms(step.start_ns) + 0.001, ms(step.end_ns) - 0.001):
                assert seats == {
                    (slot_at(lane, bottom), state, colour)
                    for state in STATES[:3]
                    for bottom, _, colour in boxes_at(lane, state, at, "colour")
                }
                assert padded == {slot_at(lane, y) for y, _ in boxes_at(lane, "padding", at)}
        named = [(text, at) for at, text in lane["y"]["ticks"] if text.startswith("slot")]
        assert [text for text, _ in named] == [f"slot {slot_at(lane, at)}" for _, at in named]


@pytest.mark.parametrize("case", FEW)
def test_arrivals_tokens_preemptions_and_the_finish_are_marked_where_they_happen(case):
    for lane, run, steps in lanes(FEW[case]):
        arrivals = [(request, ms(at)) for request, at in enumerate(run.traffic.arrival_ns)]
        assert rows(lane, "arrivals", "request", "x") == close_to(arrivals)
        assert rows(lane, "finish", "x") == close_to([(ms(steps[-1].end_ns),)])
        evicted = [
            (ms(step.start_ns), seat.slot)
            for step in steps
            for seat in steps[step.index - 1].seats
            if seat.request in step.preempted
        ]
        crosses = [(x, slot_at(lane, y)) for x, y in rows(lane, "preemptions", "x", "y")]
        assert sorted(crosses) == close_to(sorted(evicted))
    assert bool(evicted) == (case == "preemptions")


@pytest.mark.parametrize("case", FEW)
def test_a_dot_is_a_token_that_comes_out(case):
    for lane, _, steps in lanes(FEW[case], axis="steps", start=0, end=40):
        dots = [(int(x), slot_at(lane, y)) for x, y in rows(lane, "tokens", "x", "y")]
        emitted = [(s.index, seat.slot) for s in steps[:40] for seat in s.seats if seat.emits]
        assert sorted(dots) == sorted(emitted)


@pytest.mark.parametrize("case", FEW)
def test_the_queue_has_a_bar_of_its_own_for_each_request_that_waits(case):
    for lane, run, steps in lanes(FEW[case]):
        for at in map(middle_ms, steps):
            bars = boxes_at(lane, "waits", at, "colour")
            assert sorted(bar[2] for bar in bars) == sorted(r % 12 for r in waiting(run, steps, at))
            assert len({bar[0] for bar in bars}) == len(bars)


@pytest.mark.parametrize("case", FEW)
def test_the_strips_of_both_sides_show_time_and_memory_to_one_scale(case):
    times, memory, size = [], [], FEW[case].block_size
    for lane, run, steps in lanes(FEW[case]):
        for step in steps:
            at, is_compute_bound = middle_ms(step), run.timing.is_compute_bound(step.load)
            sources = ("memory_bound", "compute_bound")
            times.append(
                (height_at(lane, sources[is_compute_bound], at), step.end_ns - step.start_ns)
            )
            assert not height_at(lane, sources[not is_compute_bound], at)
            memory.append((height_at(lane, "held", at), step.blocks))
            filled = sum(seat.cached + seat.new for seat in step.seats) / size - step.shared
            memory.append((height_at(lane, "filled", at), filled))
    durations = [duration for _, duration in times]
    # The strip that has something to tell takes the upper band, which is a little higher.
    time_band, memory_band = (10.5, 11) if case == "preemptions" else (11, 10.5)
    assert_in_proportion(times, time_band, max(*durations, 2 * FEW[case].deployment.base_step_ns))
    most_held = FEW[case].kv_blocks if case == "preemptions" else max(n for _, n in memory)
    assert_in_proportion(memory, memory_band, most_held)


def test_many_slots_are_stacked_counts():
    per_slot = (slots.SLOTS[1] - slots.SLOTS[0]) / CROWD.slots
    for lane, _, steps in lanes(CROWD):
        for step in steps:
            counts = Counter(seat.state for seat in step.seats)
            heights = [height_at(lane, f"count_{state}", middle_ms(step)) for state in STATES]
            assert heights == pytest.approx(
                [counts[state] * per_slot for state in STATES], abs=0.02
            )


def test_a_long_queue_is_drawn_by_its_length():
    drawn = []
    for lane, run, steps in lanes(CROWD):
        whole = max(side.result.duration_ms for side in compare(CROWD).sides)
        for at in ((n + 0.5) * whole / 240 for n in range(240)):
            drawn.append((height_at(lane, "queue", at), len(waiting(run, steps, at))))
    longest = max(length for _, length in drawn)
    assert longest > 20
    assert_in_proportion(drawn, strips.QUEUE[1] - strips.QUEUE[0], longest)


def test_the_overview_counts_the_unfinished_requests():
    scenario = Scenario(requests=300)
    overview = picture(scenario, start=1000, end=2000)["charts"]["overview"]
    assert overview["window"] == [1000, 2000]
    counted = {**overview, "y": {**overview["y"], "ticks": [(1, "1")]}}  # It has no y axis.
    sides = compare(scenario).sides
    for series, side in zip(("upper", "lower"), sides, strict=True):
        points = curve(counted, series)
        assert points[-1][0] == pytest.approx(max(each.result.duration_ms for each in sides))
        assert points[:-1] == [(at, len(unfinished(side.run, at))) for at, _ in points[:-1]]


@pytest.mark.parametrize("side", [0, 1])
def test_inspect_marks_its_step_on_its_sides_lane(side):
    scenario = Scenario(preset="tight-memory")
    run = compare(scenario).sides[side].run
    lane = picture(scenario, "inspect", step=21, policy="ab"[side])["charts"]["lane"]
    assert rows(lane, "marker", "left", "right") == [(21, 22)]
    assert rows(lane, "finish", "x") == [(run.steps,)]


@pytest.mark.parametrize("case", FEW)
def test_the_batch_has_each_requests_new_tokens_and_the_pool_its_cached_ones(case):
    run, size = compare(FEW[case]).runs["continuous"], FEW[case].block_size
    for step in run.replay(range(min(run.steps, 30))):
        drawn, name = picture(FEW[case], "batch", step=step.index), run.traffic.name
        new = [(name(seat.request), seat.new) for seat in step.scheduled]
        assert [(row["name"], row["new"]) for row in drawn["shapes"]["flat"]] == new
        longest = max(count for _, count in new)
        padded = [(row["name"], row["new"], row["padding"]) for row in drawn["shapes"]["rows"]]
        assert padded == [(who, count, longest - count) for who, count in new]
        for seat in step.seats:
            own = [
                b["filled"] for b in drawn["pool"]["blocks"] if b.get("name") == name(seat.request)
            ]
            assert len(own) == seat.blocks
            assert round(sum(own) * size) == seat.cached + seat.new
