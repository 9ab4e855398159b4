"""A replica that is driven by hand: requests come and go while it runs. Times are in steps."""

import random

import pytest

from batchlab.core import InputError, Scenario, compare
from batchlab.core.inputs.limits import COMMAND_LIMITS
from batchlab.core.simulator.loading import scheduler_of
from batchlab.core.simulator.recorder import Lives, Recorder
from batchlab.core.simulator.replica import NEVER, Replica
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.schedulers import continuous
from tests.core.simulator.test_properties import draw_scenario
from tests.simulator_helpers import gap_counts

STEP_NS = 8_030_261
POOL = 100


def of_ones_own(step):
    continuous.schedule(step)


SERVERS = {
    "vllm": ("continuous", {}),
    "static": ("static", {}),
    "sglang": ("continuous", {"engine": "sglang"}),
    "reserved": ("continuous", {"engine": "orca"}),
    "cached": ("continuous", {"prefix_caching": "yes"}),
    "ranked": ("continuous", {"scheduler": "shortest-job"}),
    "own": ("continuous", {"scheduler": of_ones_own}),
}
each_server = pytest.mark.parametrize("server", SERVERS)


def recorded_replica(scenario, batching, requests=40):
    replica = Replica(scenario, batching, scheduler_of(scenario, batching))
    replica.state.observer = Recorder(
        Lives(requests, replica.timing, lambda done: None), COMMAND_LIMITS
    )
    return replica


def small(server="vllm", **options):
    batching, own = SERVERS[server]
    usual = {"timing": "flat", "slots": 2, "block_size": 4, "kv_blocks": POOL, "chunk": 8}
    return recorded_replica(Scenario(**usual | own | options), batching)


def add(replica, number, prompt, output):
    request = RequestState(number, replica.state.now_ns, prompt, output, [("system", prompt // 2)])
    replica.add(request)
    return request


def run_to(replica, steps):
    replica.run_until(round(steps * STEP_NS))


def finishes(replica, count):
    replica.run_until(NEVER)
    return [ns and ns / STEP_NS for ns in replica.state.observer.finish_ns[:count]]


def assert_empty(replica, blocks=POOL, slots=2):
    state = replica.state
    assert (state.free_blocks, sorted(state.free_slots)) == (blocks, [*range(slots)])
    assert not any((state.running, state.waiting, state.padding, state.decoders.context))
    assert not (state.cache and (state.cache.shared or state.cache._tables or state.cache._names))
    assert replica.wakes_ns == NEVER


@pytest.mark.parametrize(("at", "finish"), [(10, 12), (10.5, 13), (0, 2), (70, 72)])
def test_a_request_that_is_added_late_joins_the_next_step(at, finish):
    replica = small()
    add(replica, 0, 4, 50)
    run_to(replica, at)
    add(replica, 1, 4, 2)
    assert finishes(replica, 2) == [50, finish]
    assert_empty(replica)


@each_server
def test_a_request_shows_its_progress_as_it_is_at_that_time(server):
    replica = small(server)
    request = add(replica, 0, 4, 50)
    for at in (0.5, 1, 1.5, 7.5, 8, 30.2):
        run_to(replica, at)
        assert request.emitted == int(at)
    assert replica.wakes_ns == 31 * STEP_NS


def test_a_request_that_could_never_fit_is_refused_and_changes_nothing():
    replica = small()
    with pytest.raises(InputError, match="Request 0 is rejected: it needs more KV blocks"):
        add(replica, 0, 400, 2)
    assert_empty(replica)
    add(replica, 0, 400, 1)
    assert finishes(replica, 1) == [50]


@each_server
def test_an_aborted_request_leaves_the_queue_at_once(server):
    replica = small(server, slots=1)
    _, second, _ = (add(replica, number, 3, 5) for number in range(3))
    run_to(replica, 2.5)
    replica.abort(second)
    assert [request.id for request in replica.state.waiting] == [2]
    assert finishes(replica, 3) == [5, None, 10]
    assert_empty(replica, slots=1)


@each_server
@pytest.mark.parametrize(("at", "emitted"), [(1.5, 0), (2, 0), (9.5, 6), (10, 6)])
def test_an_aborted_request_frees_its_slot_and_blocks_as_the_step_ends(server, at, emitted):
    """Its prompt takes five steps, so it is prefilling in the first two cases."""
    replica = small(server, slots=1)
    first = add(replica, 0, 40, 50)
    run_to(replica, at)
    add(replica, 1, 1, 3)
    assert replica.state.free_blocks < POOL
    replica.abort(first)
    run_to(replica, end := round(at + 0.1))
    assert (replica.state.free_blocks, replica.state.free_slots) == (POOL, [0])
    assert first.emitted == emitted
    assert finishes(replica, 2) == [None, end + 3]
    assert_empty(replica, slots=1)


def test_a_static_batch_ends_when_its_last_unfinished_request_is_aborted():
    replica = small("static")
    _, long, _ = (add(replica, *each) for each in ((0, 4, 2), (1, 4, 50), (2, 4, 1)))
    run_to(replica, 5.5)
    replica.abort(long)
    assert finishes(replica, 3) == [2, None, 7]
    assert_empty(replica)


def test_an_abort_that_comes_twice_or_too_late_does_nothing():
    replica = small()
    request = add(replica, 0, 4, 3)
    for at in (2.5, 2.6, 4):
        run_to(replica, at)
        replica.abort(request)
    assert finishes(replica, 1) == [3]
    assert_empty(replica)


@each_server
def test_whatever_is_aborted_the_others_finish_and_nothing_leaks(server):
    for seed in range(20):
        draw, replica = random.Random(seed), small(server, slots=4, kv_blocks=14)
        requests, aborted, now = [], set(), 0
        for number in range(30):
            run_to(replica, now := now + draw.choice([0, 0.5, 1, 6]))
            requests.append(add(replica, number, draw.randint(2, 20), draw.randint(1, 30)))
            if draw.random() < 0.4:
                replica.abort(victim := draw.choice(requests[-6:]))
                aborted.add(victim.id)
        unfinished = {number for number, at in enumerate(finishes(replica, 30)) if not at}
        assert unfinished <= aborted
        assert len(unfinished) > 1
        assert_empty(replica, blocks=14, slots=4)


@pytest.mark.parametrize("batching", ["static", "continuous"])
def test_where_the_clock_is_stopped_changes_nothing(batching):
    draw = random.Random(batching)
    for _ in range(40):
        scenario = draw_scenario(draw, concurrency=0, request_delay_ms=0)
        run, replica = compare(scenario).runs[batching], recorded_replica(scenario, batching)
        traffic, recorder = run.traffic, replica.state.observer
        stops = [
            (draw.choice([*run.ends_ns, 0]) + draw.choice([0, 1, 10**6]), -1) for _ in range(20)
        ]
        for at, number in sorted([*stops, *((at, n) for n, at in enumerate(traffic.arrival_ns))]):
            replica.run_until(at)
            if number >= 0 and number not in run.rejected:
                lengths = traffic.prompt_tokens[number], traffic.output_tokens[number]
                replica.add(RequestState(number, at, *lengths))
        replica.run_until(NEVER)
        assert recorder.finish_ns[: len(traffic)] == run.finish_ns
        recorder.gaps.flush()
        assert gap_counts(recorder.gaps) == gap_counts(run.gaps)
