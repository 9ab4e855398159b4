"""A picture takes short cuts for speed. Here it is held to the run, replayed step by step."""

import inspect
import json
import random
import re
from collections import Counter

import pytest

from batchlab.app import resources
from batchlab.core import Scenario, compare, words
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.samples import bound_of, samples_of
from batchlab.core.presentation.timeline.track import Track, Window
from batchlab.core.presentation.views.compare import close_up
from batchlab.core.presentation.views.decisions import Decisions
from batchlab.core.presentation.views.listing import listing
from batchlab.core.results.caveats import caveats
from batchlab.core.results.headlines import headline
from batchlab.core.scenarios.pairs import PAIRS
from batchlab.core.simulator.schedulers import continuous
from tests.core.simulator.test_properties import draw_scenario

SCENARIOS = [draw_scenario(random.Random(seed)) for seed in range(120)]
SIDES = [side for scenario in SCENARIOS for side in compare(scenario).sides if side.run.steps]
RUNS = [side.run for side in SIDES]


def picture(scenario, kind="timelines", **settings):
    return json.loads(draw(scenario, Settings(**settings), Exhibit(kind), PAGE_LIMITS))


def test_bars_show_each_slots_state_in_each_step():
    for side in SIDES:
        run, track = side.run, Track(side, "steps")
        sources = Lanes([track], Window(0, run.steps)).draw(track)["sources"]
        painted = {}
        for state in ("generating", "prefill", "stalled", "padding"):
            boxes = sources.get(state, {})
            for left, right, top in zip(
                *(boxes.get(e, ()) for e in ("left", "right", "top")), strict=True
            ):
                slot = sources["idle"]["top"].index(top)
                painted |= {(step, slot): state for step in range(left, right)}
        steps = run.replay(range(run.steps))
        assert painted == {(s.index, seat.slot): seat.state for s in steps for seat in s.seats}


@pytest.mark.parametrize("most", [10_000, 7])
def test_strips_show_each_steps_time_and_memory(most):
    for side in SIDES:
        run, track = side.run, Track(side, "ms")
        samples = samples_of(run, track.columns(Window(0, track.length), most))
        for sample, step in zip(samples, run.replay([s.step for s in samples]), strict=True):
            assert (sample.held, sample.tokens) == (step.blocks, step.load.tokens)
            assert sample.bound == bound_of(run.timing, step.load)
            assert (
                sample.filled == sum(s.cached + s.new for s in step.seats) / run.scenario.block_size
            )
        assert max(sample.ms for sample in samples) == max(run.stretches.column("slowest_ns")) / 1e6


@pytest.mark.parametrize("unit", ["ms", "steps"])
def test_counters_count_what_has_happened(unit):
    for side in SIDES:
        run, track, tokens, done, busy_ns = side.run, Track(side, unit), 0, 0, 0
        for step in run.replay(range(run.steps)):
            (now,) = track.counters([track.left(step.index)])
            arrived = sum(run.sent_ns[r] <= step.start_ns for r in track.served)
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


@pytest.mark.slow
def test_every_kind_of_picture_can_be_drawn_of_any_run():
    for number, scenario in enumerate(SCENARIOS):
        for kind in ("timelines", "chats", "roofline", "batch"):
            assert picture(scenario, kind, axis=("ms", "steps")[number % 2])["headline"]
        assert picture(scenario, start=3 * number, end=3.1 * number)["headline"]
    for scenario in SCENARIOS[:12]:
        assert picture(scenario, "inspect", step=9, policy="static")["headline"]


@pytest.mark.slow
def test_the_reason_given_for_waiting_is_true():
    reasons = Counter()
    unsplit = compare(Scenario(split_prompts="no", chunk=450, rate=0)).runs["continuous"]
    for run in (*RUNS[:160], unsplit):
        scenario = run.scenario
        for step in run.replay(range(min(run.steps, 40))):
            text = " ".join(
                s["text"] for s in Decisions(run, step, run.explain(step.index)).sentences()
            )
            holds = {
                "every slot is taken": len(step.seats) == scenario.slots,
                "the budget of": step.load.tokens == scenario.token_budget,
                "the chunk of": len(step.seats) < scenario.slots and scenario.chunk > 0,
                "may not be split": scenario.split_prompts == "no",
                "the pool has": f"has {scenario.kv_blocks - step.blocks:,} free" in text,
                "whole batch is done": run.batching == "static",
                "set aside for the others": scenario.engine == "sglang",
                "admission is closed": scenario.engine == "sglang",
            }
            given = [reason for reason in holds if reason in text]
            assert len(given) == ("waits at the head" in text)
            assert all(holds[reason] for reason in given), text
            reasons.update(given)
    assert len(reasons) == 8


def test_a_preemption_names_who_needed_a_block():
    told = picture(Scenario(preset="tight-memory"), "inspect", step=21)["decisions"][0]["text"]
    assert told.startswith("A needed 1 more KV block, and none was free. C was preempted")
    assert "it freed 5 blocks" in told


def test_each_eviction_is_for_the_first_request_that_finds_too_few_blocks():
    checked = 0
    for run in RUNS:
        size = run.scenario.block_size
        for index in sorted(set(run.evictions.column("step"))):
            before, step = run.step(index - 1), run.step(index)
            staying = [seat for seat in before.seats if seat not in before.finished]
            free = run.scenario.kv_blocks - sum(seat.blocks for seat in staying)
            first = next(call for call in run.explain(index).calls if call.action == "preempt")
            for seat in staying:
                if seat.request == first.shortage.request:
                    break
                decodes = any(s.request == seat.request and s.new for s in step.seats)
                free -= decodes and (seat.cached + seat.new) % size == 0
            assert first.shortage.free == free < first.shortage.wanted
            assert (first.request, first.amount) == (staying[-1].request, staying[-1].blocks)
            checked += 1
    assert checked > 20


@pytest.mark.parametrize(("sampler", "wrong"), [("correct", ""), ("faulty", "DFG")])
def test_every_request_with_wrong_tokens_is_marked(sampler, wrong):
    scenario = Scenario(preset="tight-memory")
    outputs = picture(scenario, "inspect", policy="static", sampler=sampler)["outputs"]
    broken = [row for row in outputs["rows"] if row["broken"]]
    assert "".join(row["name"] for row in broken) == wrong
    assert all(any(token["differs"] for token in row["tokens"]) for row in broken)
    assert ("D, F and G" in outputs["caption"]) == bool(wrong)


@pytest.mark.parametrize("kind", ["timelines", "explore", "inspect", "batch", "knee"])
def test_every_picture_tells_of_rejections_and_of_the_engine(kind):
    drawn = picture(Scenario(kv_blocks=20), kind)
    assert drawn["warnings"][0].startswith("1 request rejected")
    assert drawn["engine"].startswith("Follows")


@pytest.mark.slow
def test_no_sentence_has_a_plural_of_one():
    tiny = Scenario(slots=1, requests=1, prompt_mean=1, output_mean=1, spread=0, block_size=1)
    others = (tiny.replace(kv_blocks=1), tiny.replace(requests=3, slots=2, chunk=1, rate=0))
    for scenario in (tiny, *others, *SCENARIOS[:25]):
        for kind in ("timelines", "inspect", "batch", "roofline", "explore"):
            text = str(picture(scenario, kind, step=0))
            assert not re.findall(r"(?<![\d.,])1 (?:\w+ )?(?:slot|step|token|request|block)s", text)


@pytest.mark.parametrize("axis", ["ms", "steps"])
def test_a_close_up_has_every_step_near_the_playhead(axis):
    comparison = compare(Scenario(preset="backlog"))
    tracks = [Track(side, axis) for side in comparison.sides]
    for at in (0, tracks[1].length / 2, tracks[0].length - 1, tracks[0].length):
        near = close_up(comparison, Settings(axis=axis), at)
        edges = {t.right(step) for t in tracks for step in range(t.run.steps)} | {0}
        assert near["every_step"]
        assert near["start"] <= at <= near["end"]
        assert near["stops"] == sorted(e for e in edges if near["start"] <= e <= near["end"])


def test_the_listing_is_the_function_that_ran_with_the_lines_that_acted_lit():
    shown = "\n".join(line["code"] for line in listing(continuous.schedule))
    assert shown == inspect.getsource(continuous.schedule).rstrip()

    def lit(step):
        lines = picture(Scenario(preset="tight-memory"), "inspect", step=step)["listing"]
        return [line["code"].strip().split("(")[0] for line in lines if line["lit"]]

    assert lit(0) == ["step.admit", "step.give"]
    assert lit(21) == ["while not step.decode_all", "step.preempt"]


def test_the_headline_is_honest():
    for scenario in (Scenario(), Scenario(slots=1), Scenario(preset="uniform"), *SCENARIOS):
        comparison = compare(scenario)
        ratio, text = comparison.speedup, headline(comparison.sides).text
        if ratio is None:
            assert "reject" in text
        elif ratio == 1:
            assert text.startswith("A tie")
        else:
            assert "continuous batching finishes" in text.lower()
            assert ("sooner" in text, "later" in text) == (ratio >= 1.05, 1 / ratio >= 1.05)
    unlucky = Scenario(seed=95, slots=2, requests=4, rate=0, timing="calibrated", engine="sglang")
    assert "× later" in headline(compare(unlucky).sides).text


@pytest.mark.parametrize(
    ("options", "bound"),
    [({}, "memory"), ({"prompt_mean": 2000, "chunk": 0}, "compute"),
     ({"timing": "calibrated", "gpus": 8, "gpu": "h100"}, "overhead")],
)  # fmt: skip
def test_a_step_is_bound_by_what_takes_longest(options, bound):
    drawn = picture(Scenario(**options), "inspect")
    bars = drawn["arithmetic"]["bounds"]
    longest = max(bars, key=lambda bar: float(bar["time"].split()[0]))
    assert [bar for bar in bars if bar["bounds"]] == [longest]
    assert longest["name"].lower() == bound
    assert drawn["headline"].endswith(f"{bound}-bound.")
    assert f"{bound}-bound" in [entry["name"] for entry in drawn["key"]]


def test_no_preset_opens_with_a_note():
    for preset in PRESETS:
        drawn = picture(Scenario(preset=preset), "explore")
        assert (drawn["warnings"], drawn["notes"]) == ([], []), preset
    # An equal scenario shares the preset's cached picture, so it must have nothing more to say.
    assert caveats(Scenario(preset="system-prompt", prefix_caching="yes")) == []
    asked = picture(Scenario(shared_prefix=64, prefix_caching="yes"))
    assert (len(asked["warnings"]), len(asked["notes"])) == (0, 1)


def test_a_first_arrival_that_is_not_at_0_is_explained():
    assert picture(Scenario(listed="3:4:5,2:4:5"))["notes"] == [
        "The clock starts at the first arrival, so step 2 counts as 0."
    ]


def test_a_run_is_scaled_to_the_slots_that_it_uses():
    for slots, source in ((32, "generating"), (33, "count_generating")):
        assert source in picture(Scenario(preset="backlog", slots=slots))["charts"]["a"]["sources"]
    assert "generating" in picture(Scenario(slots=1000))["charts"]["a"]["sources"]
    roomy = Scenario(requests=60, rate=0, slots=1000, chunk=0)
    drawn = picture(roomy)
    assert max(drawn["charts"]["b"]["sources"]["count_prefill"]["top"]) == 100
    assert "at most 60 of 1,000 are used" in drawn["key"][-1]["name"]


def test_twelve_requests_get_twelve_colours():
    colours = {actor["colour"] for actor in picture(Scenario())["cast"]["actors"]}
    theme = dict(re.findall(r"--([\w-]+): (#\w+)", resources.read("styles", "theme.css"))[::-1])
    assert len({theme[f"request-{n}"] for n in colours} | {theme["generating"]}) == 13


def test_the_rows_that_show_hold_the_headlines_figures():
    assert picture(Scenario())["telling_rows"] == [
        "duration",
        "steps",
        "slots",
        "padding",
        "latency",
    ]
    for pair in PAIRS.values():
        drawn = picture(Scenario(preset=pair.preset, **pair.sides, **pair.options))
        rows = [row for row in drawn["rows"] if row["key"] in drawn["telling_rows"]]
        cells = {row[side]["text"] for row in rows for side in "ab"}
        assert len(rows) == 5
        assert set(re.findall(r"[\d.,]+ m?s\b", drawn["headline"] + drawn["price"])) <= cells


@pytest.mark.parametrize(
    ("options", "strips"),
    [({}, []), ({"preset": "tight-memory"}, ["KV held", "KV filled"]),
     ({"preset": "chat", "requests": 200}, ["memory-bound", "compute-bound"])],
)  # fmt: skip
def test_a_strip_shows_only_when_it_tells(options, strips):
    key = picture(Scenario(**options))["key"]
    assert [entry["name"] for entry in key if entry["strip"] == "telling"] == strips


@pytest.mark.parametrize("slots", [1, 4, 156, 157, 512, 1024])
def test_the_two_bars_are_those_of_a_real_step(slots):
    scenario = Scenario(slots=slots, requests=slots, rate=0, spread=0, prompt_mean=1, chunk=0)
    run = compare(scenario).runs["continuous"]
    load, mechanism = run.step(1).load, picture(scenario, "roofline")["mechanism"]
    memory, compute = mechanism["bounds"]
    assert compute["bar"] / memory["bar"] == pytest.approx(
        run.timing.compute_ns(load) / run.timing.memory_ns(load)
    )
    assert compute["bounds"] == run.timing.is_compute_bound(load) != memory["bounds"]
    assert mechanism["step"] == pytest.approx(max(memory["bar"], compute["bar"]))
    assert mechanism["step"] <= 1
    assert mechanism["step_time"] == words.duration(run.timing.step_ns(load) / 1e6)


def test_a_comparison_shows_as_a_table_in_a_notebook():
    assert "| Steps | 56 | 40 |" in compare(Scenario(preset="twelve-requests"))._repr_markdown_()
