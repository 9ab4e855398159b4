"""What a scheduler may do with a step, and what it is told when it breaks a rule."""

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.errors import SchedulerError
from batchlab.core.simulator.schedulers.continuous import fits


def run_with(scheduler, **options):
    options = {"listed": "0:40:3,0:20:2,9:5:1", "slots": 2} | options
    return compare(Scenario(**options, scheduler=scheduler)).runs["continuous"]


def admits_twice(step):
    first = step.waiting[0]
    step.admit(first)
    step.admit(first)


def admits_all(step):
    for request in step.waiting:
        step.admit(request)


def gives_to_the_queue(step):
    step.give(step.waiting[0], 1)


def giving(*amounts):
    def schedule(step):
        step.admit(step.waiting[0])
        for tokens in amounts:
            step.give(step.running[0], tokens)
        step.preempt(step.running[0])

    return schedule


def goes_round_in_circles(step):
    step.admit(step.waiting[0])
    step.preempt(step.running[0])


@pytest.mark.parametrize(
    ("scheduler", "options", "rule"),
    [
        (admits_twice, {}, "request A cannot be admitted, because it is not waiting"),
        (admits_all, {"slots": 1}, "request B cannot be admitted, because no slot is free"),
        (gives_to_the_queue, {}, "request A cannot be given tokens, because it is not running"),
        (giving(1, 1), {}, "request A has already been given tokens in this step"),
        (giving(0), {}, "request A cannot be given 0 tokens: give it 1 or more"),
        (giving(1.5), {}, "request A cannot have 1.5 tokens: that must be an int"),
        (giving(9), {"split_prompts": "no"}, "request A must get all 40 tokens"),
        (lambda step: step.admit(0), {}, "a value of type int is passed where one request"),
        (giving(9), {"chunk": 8}, "request A has room for 8 tokens, so it cannot be given 9"),
        (giving(1), {}, "request A cannot be preempted, because it has tokens in this step"),
        (admits_all, {"engine": "orca", "kv_blocks": 1, "block_size": 64}, "request B needs 1 "),
        (lambda step: None, {}, "the run stops: no request is given a token, though request A"),
        (goes_round_in_circles, {}, "the run stops"),
    ],
)
def test_a_broken_rule_is_named_with_the_step_and_the_request(scheduler, options, rule):
    with pytest.raises(SchedulerError, match=f"^In step 0, {rule}"):
        run_with(scheduler, **options)


def test_a_scheduler_of_ones_own_decides_the_order():
    def shortest_prompt_first(step):
        for request in sorted(step.waiting, key=lambda each: each.prompt_tokens):
            if fits(step, request):
                step.admit(request)
        for request in step.running:
            step.give(request, step.room(request))

    assert [stay.request for stay in run_with(shortest_prompt_first, slots=1).stays] == [1, 0, 2]


def test_giving_no_token_makes_no_step_and_moves_the_clock_to_the_next_arrival():
    def waits_for_all(step):
        if step.running or len(step.waiting) == 3:
            admits_all(step)
        for request in step.running:
            step.give(request, step.room(request))

    run = run_with(waits_for_all, slots=3)
    assert (run.steps, run.step(0).start_ns) == (3, run.traffic.arrival_ns[2])


def test_a_request_is_read_only_and_hides_the_length_of_its_answer():
    seen = []
    with pytest.raises(SchedulerError):
        run_with(lambda step: seen.extend(step.waiting))
    first = seen[0]
    assert (first.id, first.arrival_ms, first.wants, first.emitted) == (0, 0, 40, 0)
    assert not hasattr(first, "output_tokens")
    with pytest.raises(AttributeError):
        first.wants = 1


def test_decode_all_serves_those_that_have_no_token_yet_and_a_stalled_request_keeps_its_gap():
    def schedule(step):
        for request in step.queue(key=lambda request: request.prompt_tokens):
            step.admit(request)
        for request in step.prefilling:
            step.give(request, step.room(request))
        newest = step.running[-1]
        if newest.decoding:
            step.give(newest, 1)
        if newest.emitted != 1 or not newest.decoding:
            assert step.decode_all()
            assert not any(map(step.room, step.running))

    run = run_with(schedule, listed="0:9:3,0:4:3", timing="flat")
    batches = [[seat.request for seat in step.scheduled] for step in run.all_steps()]
    assert batches == [[1, 0], [0], [0, 1], [1]]
    assert [phase.state for phase in run.phases(run.stays[1])] == [
        "prefill",
        "stalled",
        "generating",
    ]
    step_ns = run.ends_ns[0]
    assert run.gaps.counts == {step_ns: 3, 2 * step_ns: 1}
