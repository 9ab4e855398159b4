"""Carries out a run's schedule on the tiny transformer, step by step."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import merge
from itertools import groupby, repeat
from typing import NamedTuple

from batchlab.core.errors import TooLargeError
from batchlab.core.execution.kv_cache import Floats
from batchlab.core.execution.ragged import RaggedBatch, lone_batch, ragged_batch
from batchlab.core.execution.sampler import Mask, Sampling, faulty_sample, sample
from batchlab.core.execution.transformer import VOCABULARY, Transformer
from batchlab.core.simulator.records import StepRecord
from batchlab.core.simulator.run import Served

_MOST_REQUESTS = 48
_MOST_STEPS = 600
_MOST_OUTPUT_TOKENS = 600
_MOST_PREFILL_TOKENS = 4500
_LONGEST_REQUEST = 1100

EXECUTABLE_SIZE = (
    f"{_MOST_REQUESTS} requests, {_MOST_STEPS:,} steps, {_MOST_PREFILL_TOKENS:,} prefill tokens, "
    f"{_MOST_OUTPUT_TOKENS:,} output tokens and {_LONGEST_REQUEST:,} tokens in one request, "
    "none of them outside a sliding window"
)


def _even_then_odd(emitted: Sequence[int]) -> range:
    return range(1 - emitted[-1] % 2 if emitted else 0, VOCABULARY, 2)


# Requests take these in turn. The faulty sampler copies the settings of a batch's oldest request,
# so the greedy one comes after some that draw afresh: then the fault shows in its output.
SAMPLING_KINDS = (
    Sampling(temperature=1.2),
    Sampling(temperature=0.9, top_k=8),
    Sampling(temperature=0),
    Sampling(top_p=0.9),
    Sampling(seed=7),
    Sampling(mask=Mask("even and odd ids in turn", _even_then_odd)),
)


@dataclass(frozen=True)
class Execution:
    """Four lists, by request id. A rejected request has no tokens."""

    prompts: list[list[int]]
    outputs: list[list[int]]
    sampling: list[Sampling]
    confirmed: list[int]  # How many of its drafts were the very token that the model then chose.

    def token_ids_of(self, request: int) -> list[int]:
        return self.prompts[request] + self.outputs[request]


def can_execute(run: Served) -> bool:
    """Whether the run is within EXECUTABLE_SIZE, which takes about a second at most."""
    if len(run.traffic) > _MOST_REQUESTS or run.steps > _MOST_STEPS:
        return False
    prompts, outputs = run.traffic.prompt_tokens, run.traffic.output_tokens
    served = [request for request in range(len(run.traffic)) if request not in run.rejected]
    longest = max((prompts[request] + outputs[request] for request in served), default=1)
    prefilled = sum(sum(replica.pieces.column("tokens")) for replica in run.replicas)
    return (
        # Each prompt is also run alone, with no cache to shorten it.
        max(prefilled, sum(prompts[r] for r in served)) <= _MOST_PREFILL_TOKENS
        and sum(outputs[request] for request in served) <= _MOST_OUTPUT_TOKENS
        and longest <= _LONGEST_REQUEST
        and run.replicas[0].tokens_held(longest - 1) == longest - 1
    )


def execute(run: Served, *, faulty_sampler: bool = False, attempt: int = 0) -> Execution:
    """Every request's tokens. In another `attempt`, the requests without a seed draw afresh."""
    if not can_execute(run):
        raise TooLargeError(f"This run is too large to execute; the limits are {EXECUTABLE_SIZE}.")
    requests = range(len(run.traffic))
    execution = Execution(
        prompts=[_prompt(run, request) for request in requests],
        outputs=[[] for _ in requests],
        sampling=[SAMPLING_KINDS[request % len(SAMPLING_KINDS)] for request in requests],
        confirmed=[0] * len(requests),
    )
    settings = [seeded(execution.sampling[request], request, attempt) for request in requests]
    sampler = faulty_sample if faulty_sampler else sample
    model, in_transit = Transformer(), dict[int, list[Floats]]()
    pools = [model.new_caches(run.scenario.block_size) for _ in run.replicas]
    token_ids_of = _drafter(run, execution, attempt) or execution.token_ids_of
    steps = (zip(replica.all_steps(), repeat(replica)) for replica in run.replicas)

    for step, replica in merge(*steps, key=lambda each: each[0].start_ns):
        # A run this small always has its block tables.
        caches, tables = pools[replica.index], replica.block_tables(step) or {}
        for request in in_transit.keys() & tables.keys():
            for cache, rows in zip(caches, in_transit.pop(request), strict=True):
                cache.append(tables[request], 0, rows)
        batch = ragged_batch(step, tables, token_ids_of)
        picks = list(_picks(step, batch, execution))
        logits = model.step(batch, caches, [pick.row for pick in picks])
        if picks:
            chosen = [settings[pick.request] for pick in picks]
            tokens = sampler(logits, chosen, [pick.before for pick in picks])
            _keep(step, zip(picks, tokens, strict=True), execution)
        for seat in (seat for seat in step.seats if seat.goes_on):
            length = seat.cached + seat.new
            in_transit[seat.request] = [c.read(tables[seat.request], length).copy() for c in caches]
    return execution


class _Pick(NamedTuple):
    """A place in a step's buffer after which a token is sampled."""

    request: int
    row: int
    before: list[int]  # The answer up to there, drafts included.
    draft: int | None  # What was guessed to come next.


def _picks(step: StepRecord, batch: RaggedBatch, execution: Execution) -> Iterator[_Pick]:
    """A prompt's piece that is not its last only fills the cache, so it has none."""
    ids = [] if batch.token_ids is None else batch.token_ids.tolist()
    for index, seat in enumerate(step.scheduled):
        end, output = batch.rows(index).stop, execution.outputs[seat.request]
        drafts = ids[end - seat.drafts : end]
        for n, draft in enumerate([*drafts, None] if seat.emits else ()):
            yield _Pick(seat.request, end - 1 - seat.drafts + n, output + drafts[:n], draft)


def _keep(step: StepRecord, sampled: Iterable[tuple[_Pick, int]], execution: Execution) -> None:
    """Every token that comes out is the model's own. A draft only saves it a step."""
    seats = {seat.request: seat for seat in step.seats}
    for request, group in groupby(sampled, lambda each: each[0].request):
        kept = list(group)[: seats[request].emitted]
        execution.outputs[request] += [token for _, token in kept]
        execution.confirmed[request] += sum(token == pick.draft for pick, token in kept)


def _drafter(run: Served, execution: Execution, attempt: int) -> Callable[[int], list[int]] | None:
    """It stands in for a small model: it knows each answer, and errs where the run's luck says."""
    if not run.scenario.draft_tokens:
        return None
    lengths = [n * (r not in run.rejected) for r, n in enumerate(run.traffic.output_tokens)]
    answers = outputs_alone(replace(execution, outputs=[[0] * n for n in lengths]), attempt)
    return lambda r: execution.token_ids_of(r) + answers[r][len(execution.outputs[r]) :]


def outputs_alone(execution: Execution, attempt: int = 0) -> list[list[int]]:
    """What each request gets with the model to itself and the same random draws.

    Batching must not change a single token, so this is what every execution should equal.
    """
    model, outputs = Transformer(), []
    for request, prompt in enumerate(execution.prompts):
        settings = [seeded(execution.sampling[request], request, attempt)]
        caches = model.new_caches(block_size=_LONGEST_REQUEST)
        output: list[int] = []
        while len(output) < len(execution.outputs[request]):
            new = output[-1:] or prompt
            logits = model.step(lone_batch(new, len(prompt) + len(output) - len(new)), caches)
            output += sample(logits, settings, [output])
        outputs.append(output)
    return outputs


def seeded(sampling: Sampling, request: int, attempt: int) -> Sampling:
    """Gives a seed to a request that brought none, so that any one attempt can be shown again."""
    if sampling.seed is not None:
        return sampling
    return replace(sampling, seed=int(random.Random(f"{attempt}/{request}").random() * 2**53))


def _prompt(run: Served, request: int) -> list[int]:
    """A segment has the same tokens in every prompt that it is a piece of."""
    if request in run.rejected:
        return []
    shared = [token for piece in run.traffic.prefix(request) for token in _drawn(*piece)]
    return shared + _drawn(request, run.traffic.prompt_tokens[request] - len(shared))


def _drawn(seed: int | str, count: int) -> list[int]:
    draw = random.Random(seed).random
    return [int(draw() * VOCABULARY) for _ in range(count)]
