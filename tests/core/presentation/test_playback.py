"""Playback's script, the token dots and the labels, held to the run."""

import pytest

from batchlab.core import Scenario, compare, words
from batchlab.core.presentation.timeline.answers import answer_of
from batchlab.core.presentation.timeline.idle_gaps import IdleGaps
from batchlab.core.presentation.views.compare import tracks_of
from batchlab.core.presentation.views.listing import loop_of
from tests.core.presentation.test_pictures import SCENARIOS, picture

SPARSE = [Scenario(rate=0.01), Scenario(rate=0.3, seed=9, batch_wait_ms=500)]


def cue_at(part, at):
    return next((cue for cue in reversed(part["cues"]) if cue["at"] <= at), {"state": "coming"})


@pytest.mark.parametrize("axis", ["ms", "steps"])
@pytest.mark.slow
def test_the_script_has_everyone_where_the_run_has_them(axis):
    states = set()
    for scenario in (*SCENARIOS, *SPARSE, Scenario(preset="tight-memory")):
        if not (cast := picture(scenario, axis=axis)["cast"]):
            continue
        for track, script in zip(
            tracks_of(compare(scenario), axis), cast["scripts"].values(), strict=True
        ):
            run, written = track.run, [0] * len(cast["actors"])
            for step in run.replay(range(run.steps)):
                at, seats = track.left(step.index), {seat.request: seat for seat in step.seats}
                for request, part in enumerate(script["parts"]):
                    cue = cue_at(part, at)
                    states.add(cue["state"])
                    assert sum(time <= at for time in part["tokens"]) == written[request]
                    if seat := seats.get(request):
                        assert cue["state"].replace("recomputing", "prefill") == seat.state
                        assert cue["place"] == seat.slot
                        written[request] += seat.emits
                    elif request in run.rejected or run.sent_ns[request] > step.start_ns:
                        assert cue["state"] == "coming"
                    elif run.finish_ns[request] <= step.start_ns:
                        assert cue["state"] == "done"
                    else:
                        was_in = run.start_ns[request] < step.start_ns
                        assert cue["state"] == ("preempted" if was_in else "waiting")
    assert len(states) == 9


def test_an_answer_has_a_word_for_each_token_and_ends_its_sentence():
    for request in range(12):
        for length in range(1, 130):
            answer = answer_of(request, length)
            assert len(answer) == length
            assert answer[-1][-1] in ".!?"


def boxes(lane, source):
    columns = lane["sources"].get(source, {})
    return list(zip(*(columns.get(e, ()) for e in ("left", "right", "bottom", "top")), strict=True))


def test_a_label_lies_on_what_it_names():
    named = set()
    for scenario in (Scenario(), *SCENARIOS, *SPARSE):
        charts = picture(scenario)["charts"]
        for lane in (charts["a"], charts["b"]):
            for label in lane["labels"]:
                kind, (left, right, bottom, top) = label["kind"], label["box"]
                x, y = (left + right) / 2, (bottom + top) / 2
                under = [
                    state
                    for state in ("prefill", "generating", "stalled", "padding", "idle")
                    for box in boxes(lane, state)
                    if box[0] <= x <= box[1] and box[2] <= y <= box[3]
                ]
                if kind == "queue":
                    assert any(box[0] <= x <= box[1] for box in boxes(lane, "waits"))
                elif kind not in ("pause", "finish", "arrival") and right > left:
                    assert under[0] == kind
                named.add(kind)
    assert len(named) == 9


def test_the_first_screen_names_each_thing_once():
    charts = picture(Scenario())["charts"]
    kinds = [label["kind"] for side in "ab" for label in charts[side]["labels"]]
    assert len(kinds) == len(set(kinds))
    assert {"padding", "idle", "prefill", "queue"} <= set(kinds)


def test_each_token_is_a_dot_and_only_an_unusual_gap_is_named():
    scenario = Scenario(preset="long-prompt", a="chunk:0")
    charts, result = picture(scenario)["charts"], compare(scenario)
    pauses = {s: [x["texts"] for x in charts[s]["labels"] if x["kind"] == "pause"] for s in "ab"}
    assert pauses == {"a": [[f"{words.duration(result.a.itl_ms.max)} pause"]], "b": []}
    assert len(charts["a"]["sources"]["tokens"]["x"]) == result.a.output_tokens
    assert "tokens" not in picture(Scenario(preset="backlog"))["charts"]["a"]["sources"]


@pytest.mark.parametrize("options", [{}, {"requests": 1000}, {"rate": 3, "requests": 400}])
def test_a_sparse_run_opens_on_many_requests_that_can_be_seen(options):
    lane = picture(Scenario(**{"rate": 0.01} | options))["charts"]["b"]
    low, high = lane["x"]["range"]
    bars = [spot["box"] for spot in lane["spots"] if "answer_end" in spot]
    assert len(bars) >= 6
    assert sum(right - left for left, right, *_ in bars) > (high - low) / 4


@pytest.mark.parametrize("scenario", SPARSE)
def test_cutting_gaps_short_changes_no_time_that_is_told(scenario):
    comparison = compare(scenario)
    track, drawn = tracks_of(comparison, "ms")[0], picture(scenario)
    assert track.gaps.places
    assert track.mean_since_arrival(track.run.finish_ns) == pytest.approx(
        comparison.a.latency_ms.mean
    )
    assert drawn["playback"]["clock"][-1][1] == pytest.approx(comparison.a.duration_ms)
    assert drawn["playback"]["frames"]["a"]["steps"][-1] == comparison.a.steps
    for step in range(track.run.steps):
        assert track.steps_ended_by(track.right(step)) == step + 1
    window = [1000, round(comparison.a.duration_ms / 2)]
    shown = picture(scenario, start=window[0], end=window[1])["charts"]["overview"]["window"]
    assert shown == pytest.approx(window)


def test_a_busy_run_keeps_its_true_axis():
    assert IdleGaps.of(compare(Scenario()).runs.values()) == IdleGaps()


def test_the_static_loop_runs_its_admissions_only_between_batches():
    runs = compare(Scenario(preset="six-requests")).runs
    for batching, admitting, looking in (
        ("static", [0, 14], [0, 14]),
        ("continuous", [0, 3, 4], range(14)),
    ):
        loop = loop_of(runs[batching])

        def steps(field, code, loop=loop):
            line = next(n for n, text in enumerate(loop["lines"]) if code in text)
            return [step for step, lines in enumerate(loop[field]) if line in lines]

        assert steps("acted", "step.admit") == admitting
        assert steps("ran", "in step.queue") == list(looking)
