"""A picture takes short cuts for speed. Here it is held to the run, replayed step by step."""

import json
import random
from collections import Counter

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.page.settings import Settings
from batchlab.core.page.state import Exhibit
from batchlab.core.pictures.decisions import Decisions
from batchlab.core.pictures.draw import draw
from batchlab.core.pictures.lanes import Lanes
from batchlab.core.pictures.loop import loop_lines
from batchlab.core.pictures.samples import samples_of
from batchlab.core.pictures.track import Track, Window
from batchlab.core.results import summary
from batchlab.core.simulator.replay import replay, step_at
from tests.core.test_properties import draw_scenario

SCENARIOS = [draw_scenario(random.Random(seed)) for seed in range(120)]
RUNS = [run for scenario in SCENARIOS for run in compare(scenario).runs.values() if run.steps]


def picture(scenario, kind="timelines", **settings):
    return json.loads(draw(scenario, Settings(**settings), Exhibit(kind), PAGE_LIMITS))


def test_bars_show_each_slots_state_in_each_step():
    layers = {
        "bars": "generating",
        "prefill": "prefill",
        "stalled": "stalled",
        "padding": "padding",
    }
    for run in RUNS:
        track = Track(run, "steps")
        sources = Lanes([track], Window(0, run.steps)).draw(track)["sources"]
        painted = {}
        for source, state in layers.items():
            boxes = sources.get(source, {})
            for left, right, top in zip(
                *(boxes.get(e, ()) for e in ("left", "right", "top")), strict=True
            ):
                slot = sources["idle"]["top"].index(top)
                painted |= {(step, slot): state for step in range(left, right)}
        steps = replay(run, range(run.steps))
        assert painted == {(s.index, seat.slot): seat.state for s in steps for seat in s.seats}


@pytest.mark.parametrize("most", [10_000, 7])
def test_strips_show_each_steps_time_and_memory(most):
    for run in RUNS:
        track = Track(run, "ms")
        samples = samples_of(run, track.columns(Window(0, track.length), most))
        for sample, step in zip(samples, replay(run, [s.step for s in samples]), strict=True):
            assert (sample.held, sample.tokens) == (step.blocks, step.load.tokens)
            assert sample.compute_bound == run.timing.is_compute_bound(step.load)
            assert (
                sample.filled == sum(s.cached + s.new for s in step.seats) / run.scenario.block_size
            )
        assert max(sample.ms for sample in samples) == max(run.stretches.column("slowest_ns")) / 1e6


@pytest.mark.parametrize("unit", ["ms", "steps"])
def test_counters_count_what_has_happened(unit):
    for run in RUNS:
        track, tokens, done, busy_ns = Track(run, unit), 0, 0, 0
        for step in replay(run, range(run.steps)):
            (now,) = track.counters([track.left(step.index)])
            arrived = sum(run.traffic.arrival_ns[r] <= step.start_ns for r in track.served)
            running = sum(seat.state != "padding" for seat in step.seats)
            assert now[:4] == (step.index, done, arrived - done - running, tokens)
            assert (
                now.slot_utilization or 0
            ) * step.start_ns * run.scenario.slots == pytest.approx(busy_ns)
            tokens += sum(seat.emits for seat in step.seats)
            done += len(step.finished)
            busy_ns += len(step.scheduled) * (step.end_ns - step.start_ns)
        (end,) = track.counters([track.length])
        assert end[:4] == (run.steps, len(track.served), 0, tokens)


def test_every_kind_of_picture_can_be_drawn_of_any_run():
    for number, scenario in enumerate(SCENARIOS):
        for kind in ("timelines", "roofline", "batch"):
            assert picture(scenario, kind, axis=("ms", "steps")[number % 2])["headline"]
        assert picture(scenario, start=3 * number, end=3.1 * number)["headline"]
    for scenario in SCENARIOS[:12]:
        assert picture(scenario, "inspect", step=9, policy="static")["headline"]


def test_the_reason_given_for_waiting_is_true():
    reasons = Counter()
    unsplit = compare(Scenario(split_prompts="no", chunk=450, rate=0)).runs["continuous"]
    for run in (*RUNS[:160], unsplit):
        scenario = run.scenario
        for step in replay(run, range(min(run.steps, 40))):
            text = " ".join(sentence for _, sentence in Decisions(run, step))
            holds = {
                "every slot is taken": len(step.seats) == scenario.slots,
                "a step that preempts": bool(step.preempted),
                "the budget of": step.load.tokens == scenario.token_budget,
                "the chunk of": len(step.seats) < scenario.slots and scenario.chunk > 0,
                "may not be split": scenario.split_prompts == "no",
                "the pool has": f"has {scenario.kv_blocks - step.blocks:,} free" in text,
                "whole batch is done": run.policy == "static",
            }
            given = [reason for reason in holds if reason in text]
            assert len(given) == ("waits at the head" in text)
            assert all(holds[reason] for reason in given), text
            reasons.update(given)
    assert len(reasons) == 7


def test_a_preemption_is_told():
    run = compare(Scenario(preset="tight-memory")).runs["continuous"]
    evicted = next(stay for stay in run.stays if stay.preempted)
    assert (
        "The KV pool ran out"
        in dict(list(Decisions(run, step_at(run, evicted.left)))[::-1])["schedule_running"]
    )


def test_the_loops_differ_in_admitting_and_retiring():
    static, continuous = (
        [line["code"] for line in loop_lines(p)] for p in ("static", "continuous")
    )
    assert set(static) ^ set(continuous) == {
        "  if not running:",
        "    admit_batch()",
        "    retire_finished()",
        "  admit_waiting(batch)",
        "  retire_finished()",
    }


def test_the_headline_is_honest():
    for scenario in (Scenario(), Scenario(slots=1), Scenario(preset="uniform"), *SCENARIOS):
        comparison = compare(scenario)
        ratio, headline = comparison.speedup, summary.headline(comparison)
        if ratio is None:
            assert "rejected" in headline
        elif ratio == 1:
            assert headline.startswith("A tie")
        else:
            assert (
                "continuous" if ratio > 1 else "static"
            ) + " batching finishes" in headline.lower()
    unlucky = Scenario(seed=95, slots=2, requests=4, rate=0, timing="calibrated", engine="sglang")
    assert summary.headline(compare(unlucky)).startswith("Static batching finishes")


def test_above_32_slots_states_are_stacked():
    for slots, source in ((32, "bars"), (33, "count_generating")):
        assert source in picture(Scenario(slots=slots))["charts"]["static"]["sources"]


def test_a_comparison_shows_as_a_table_in_a_notebook():
    assert "| Steps | 56 | 40 |" in compare(Scenario(preset="twelve-requests"))._repr_markdown_()
