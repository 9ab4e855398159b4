"""Points have no cliff, hardly move with the seed, take work, and cannot be had by a trick."""

from statistics import fmean

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.coursework.challenges import CHALLENGES, SEEDS, STARTER
from batchlab.core.coursework.marking import mark
from batchlab.core.coursework.measures import (
    FROZEN,
    LATENCY,
    TTFT,
    ideal_drafted_latency_ms,
    ideal_ttft_ms,
)
from batchlab.core.coursework.scoring import GOAL_POINTS, judged
from batchlab.core.inputs.own_scheduler import SchedulerSource
from tests.lab_solutions import FIRST_IDEAS, GAMERS, GOOD, ONLY_JUST, SHORT, router, scheduler

pytestmark = pytest.mark.slow
each_challenge = pytest.mark.parametrize("challenge", CHALLENGES.values(), ids=CHALLENGES)


def each_of(files):
    cases = [(name, what) for name in files for what in files[name]]
    params = [(CHALLENGES[name], files[name][what]) for name, what in cases]
    return pytest.mark.parametrize(("challenge", "source"), params, ids=map(": ".join, cases))


def runs_of(source, challenge, first, count):
    return [compare(challenge.scenario(source, seed)) for seed in range(first, first + count)]


@each_challenge
def test_the_landmarks_are_those_of_the_students_seeds(challenge):
    scale, runs = challenge.scale, runs_of(challenge.reference, challenge, 0, SEEDS)
    reference = fmean(scale.measure.of_side(run.sides[0]) for run in runs)
    ideal = fmean(scale.ideal_of(run.sides[0].run) for run in runs)
    assert (reference, ideal) == pytest.approx((scale.reference, scale.ideal), abs=0.05)
    points = judged(challenge, runs).points
    assert points == 100 if challenge.name == "batch" else points <= 45


@each_challenge
def test_the_starter_earns_nothing(challenge):
    for seed in (0, 7001, 2**32 - SEEDS):
        result = mark(SchedulerSource("scheduler.py", STARTER), challenge, seed)
        assert (result.points, result.error) == (0, "")
        assert not seed or str(seed) not in result.feedback + result.worst_wait


@each_challenge
def test_a_file_that_only_just_passes_keeps_its_points_on_other_seeds(challenge):
    runs = runs_of(ONLY_JUST[challenge.name], challenge, 7000, 3 * SEEDS)
    starts = range(0, 2 * SEEDS + 1, SEEDS // 4)
    points = [judged(challenge, runs[start : start + SEEDS]).points for start in starts]
    assert max(points) - min(points) <= 10
    assert abs(fmean(points) - GOAL_POINTS) < 7


def test_a_near_miss_loses_a_little():
    met, missed = (mark(scheduler(tokens), CHALLENGES["smooth"]) for tokens in (194, 198))
    assert (met.passed, missed.passed) == (True, False)
    assert 0 < met.points - missed.points <= 3


@each_of(FIRST_IDEAS)
def test_a_first_idea_earns_a_middling_mark(challenge, source):
    most = 85 if challenge.name == "route" else 77  # A steeper scale would move with the seed.
    assert 35 <= mark(source, challenge).points <= most


def test_twelve_lines_fall_short_of_par_and_more_work_reaches_it():
    assert len(SHORT.text.splitlines()) == 12
    assert all(mark(SHORT, CHALLENGES[name]).score < 100 for name in ("smooth", "order", "memory"))
    for challenge in CHALLENGES.values():
        result = mark(GOOD, challenge)
        assert result.passed
        assert result.points >= 99


@each_of(GAMERS)
def test_a_trick_earns_less_than_meeting_the_goal(challenge, source):
    runs = runs_of(source, challenge, 0, SEEDS // 3)  # Enough for files that are so far off.
    result = judged(challenge, runs)
    assert not result.passed
    assert result.points < GOAL_POINTS


@pytest.mark.parametrize("name", ["batch", "smooth", "memory"])
def test_starving_one_request_never_pays(name):
    challenge, is_alone = CHALLENGES[name], "len(step.running) + len(step.waiting) == 1"
    fair = scheduler(192, headroom=2)
    unfair = scheduler(192, "request.id == 1", 2, holds_back=f"request.id == 1 and not {is_alone}")
    points = [judged(challenge, runs_of(s, challenge, 0, 12)).points for s in (unfair, fair)]
    assert points[0] < points[1]


def test_a_rare_mistake_costs_only_its_own_runs():
    challenge = CHALLENGES["batch"]
    rare = "def schedule(step):\n    assert step.now_ms or step.waiting[0].prompt_tokens < 300\n"
    source = SchedulerSource("mine.py", scheduler().text.replace("def schedule(step):\n", rare))
    firsts = [run.traffic.prompt_tokens[0] for run in runs_of("engine", challenge, 0, SEEDS)]
    stops = [seed for seed, tokens in enumerate(firsts) if tokens >= 300]
    result = mark(source, challenge)
    assert (result.passed, result.score, result.line) == (False, 0, 3)
    assert result.feedback.startswith(f"It stopped on seed {stops[0]}.")
    assert result.points == pytest.approx(100 * (1 - len(stops) / SEEDS), abs=2)


@pytest.mark.parametrize(
    ("name", "gamer", "victim", "token"),
    [("smooth", "freezes one answer", 0, "next"), ("order", "starves one request", 3, "first")],
)
def test_the_worst_request_is_the_one_that_was_wronged(name, gamer, victim, token):
    challenge, source = CHALLENGES[name], GAMERS[name][gamer]
    result = mark(source, challenge)
    assert result.worst_request == victim
    assert result.worst_wait.endswith(f"for its {token} token.")
    run = compare(challenge.scenario(source, result.worst_seed)).sides[1].run
    assert victim in [seat.request for seat in run.step(result.worst_step).seats if seat.emits]


def test_the_worst_request_of_a_fleet_is_found_on_its_replica():
    challenge = CHALLENGES["route"]
    source = router("(replica.index == 2) != (request.id % 2), replica.load")
    runs = runs_of(source, challenge, 0, 2)
    result = judged(challenge, runs)
    fleet = runs[result.worst_seed].sides[1].run
    step = fleet.runs[result.worst_replica].step(result.worst_step)
    assert result.worst_replica == fleet.replica_of[result.worst_request] == 2
    waited_ns = step.end_ns - fleet.sent_ns[result.worst_request]
    assert waited_ns / 1e6 == pytest.approx(runs[result.worst_seed].b.ttft_ms.max)


def test_a_request_that_is_alone_takes_about_its_ideal_time_with_drafts():
    side = compare(Scenario(listed="0:4:400", draft_tokens=4)).sides[1]
    assert ideal_drafted_latency_ms(side.run) == pytest.approx(LATENCY.of_side(side), rel=0.005)


def test_the_measures_of_a_run_that_is_worked_out_by_hand():
    """Three answers stand still for one step, which reads a prompt of 512 tokens."""
    side = compare(Scenario(preset="long-prompt", chunk=0)).sides[1]
    assert FROZEN.of_side(side) == pytest.approx(3 * (515 * 0.0515 - 10) / 4, rel=0.01)
    assert FROZEN.longest_wait(side.run).ms == pytest.approx(515 * 0.0515, rel=0.01)
    ideal_ms = (16 + 32 + 48 + 512) * 0.0515 / 4
    assert ideal_ttft_ms(side.run) == pytest.approx(ideal_ms, rel=0.01)
    assert ideal_ms < TTFT.of_side(side)
