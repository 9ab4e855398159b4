"""How large a run is sure to be, so that one past a limit is refused before it starts.

What preemptions and stalls add cannot be told beforehand. The recorder counts that as it goes.
"""

from collections.abc import Sequence
from heapq import nlargest
from operator import add
from typing import NamedTuple

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario, Setup, unused_options
from batchlab.core.simulator.loading import function_of, is_steady
from batchlab.core.simulator.rejection import prefill_limit, rejections
from batchlab.core.simulator.schedulers import scheduler_for

LISTINGS_PER_BLOCK = 6  # So many entries in requests' tables take as much memory as a kept block.


class Work(NamedTuple):
    """The least that the requests which are not rejected come to."""

    requests: int
    output_tokens: int
    prefill_pieces: int

    @property
    def slot_steps(self) -> int:
        """A prompt's last piece also gives a token."""
        return self.output_tokens + max(0, self.prefill_pieces - self.requests)


def check_options(scenario: Scenario, limits: Limits) -> None:
    """Refuses what is plainly too much, without generating the traffic."""
    limits.check(requests=scenario.requests_in_all)
    if "output_mean" not in unused_options(scenario):
        tokens = round(scenario.requests * scenario.output_mean)
        limits.check(output_tokens=tokens)
        for side in filter(_has_chosen_scheduler, scenario.sides):
            _check_chosen(side, limits, scenario.requests, tokens)


def traffic_within(scenario: Scenario, limits: Limits) -> Traffic:
    check_options(scenario, limits)
    return scenario.traffic()


def check_side(side: Setup, traffic: Traffic, limits: Limits) -> None:
    scenario, work = side.scenario, least_work(side, traffic)
    limits.check(output_tokens=work.output_tokens, prefill_pieces=work.prefill_pieces)
    limits.check(drafted_tokens=work.output_tokens if scenario.draft_tokens else 0)
    limits.check(chosen_requests=len(traffic) if side.has_own_code else 0)
    if is_chosen := _has_chosen_scheduler(side):
        _check_chosen(side, limits, len(traffic), work.slot_steps)
    if side.caches:
        tokens = list(map(add, traffic.prompt_tokens, traffic.output_tokens))
        named = sum(tokens) // scenario.block_size
        # A chosen scheduler may look up every waiting request, and the engine's rule only one.
        looked_up = (
            tokens if is_chosen else nlargest(scenario.replicas * (scenario.slots + 1), tokens)
        )
        listed = sum(looked_up) // scenario.block_size
        kept = max(min(scenario.replicas * scenario.kv_blocks, named), listed // LISTINGS_PER_BLOCK)
        limits.check(named_blocks=named, kept_blocks=kept)


def least_work(side: Setup, traffic: Traffic) -> Work:
    rejected = rejections(side.scenario, side.batching, traffic)

    def served(tokens: Sequence[int]) -> int:
        return sum(tokens) - sum(map(tokens.__getitem__, rejected))

    longest, prompts = prefill_limit(side.scenario), traffic.prompt_tokens
    if longest and side.caches and traffic.prefixes:
        prompts = [own - sum(n for _, n in traffic.prefix(r)) for r, own in enumerate(prompts)]
    pieces = longest and served(prompts) // longest
    return Work(len(traffic) - len(rejected), served(traffic.output_tokens), pieces)


def _has_chosen_scheduler(side: Setup) -> bool:
    own_rule = scheduler_for(side.batching, ENGINES[side.scenario.engine].prefill_first)
    return function_of(side.scenario, side.batching) is not own_rule


def _check_chosen(side: Setup, limits: Limits, requests: int, slot_steps: int) -> None:
    is_asked_every_step = not is_steady(side.scenario, side.batching)
    limits.check(chosen_requests=requests, chosen_slot_steps=slot_steps * is_asked_every_step)
