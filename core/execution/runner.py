"""Carries out a run's schedule on the tiny transformer, step by step."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from batchlab.core.errors import TooLargeError
from batchlab.core.execution.ragged import lone_batch, ragged_batch
from batchlab.core.execution.sampler import Mask, Sampling, faulty_sample, sample
from batchlab.core.execution.transformer import VOCABULARY, Transformer
from batchlab.core.simulator.run import Run

_MOST_REQUESTS = 48
_MOST_STEPS = 600
_MOST_OUTPUT_TOKENS = 600
_MOST_PREFILL_TOKENS = 4000
_LONGEST_REQUEST = 1000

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
    """Three lists, by request id. A rejected request has no tokens."""

    prompts: list[list[int]]
    outputs: list[list[int]]
    sampling: list[Sampling]

    def token_ids_of(self, request: int) -> list[int]:
        return self.prompts[request] + self.outputs[request]


def can_execute(run: Run) -> bool:
    """Whether the run is within EXECUTABLE_SIZE, which takes about a second at most."""
    if len(run.traffic) > _MOST_REQUESTS or run.steps > _MOST_STEPS:
        return False
    prompts, outputs = run.traffic.prompt_tokens, run.traffic.output_tokens
    served = [request for request in range(len(run.traffic)) if request not in run.rejected]
    longest = max((prompts[request] + outputs[request] for request in served), default=1)
    return (
        # Each prompt is also run alone, with no cache to shorten it.
        max(sum(run.pieces.column("tokens")), sum(prompts[r] for r in served))
        <= _MOST_PREFILL_TOKENS
        and sum(outputs[request] for request in served) <= _MOST_OUTPUT_TOKENS
        and longest <= _LONGEST_REQUEST
        and run.tokens_held(longest - 1) == longest - 1
    )


def execute(run: Run, *, faulty_sampler: bool = False, attempt: int = 0) -> Execution:
    """Every request's tokens. In another `attempt`, the requests without a seed draw afresh."""
    if not can_execute(run):
        raise TooLargeError(f"This run is too large to execute; the limits are {EXECUTABLE_SIZE}.")
    requests = range(len(run.traffic))
    execution = Execution(
        prompts=[_prompt(run, request) for request in requests],
        outputs=[[] for _ in requests],
        sampling=[SAMPLING_KINDS[request % len(SAMPLING_KINDS)] for request in requests],
    )
    settings = [seeded(execution.sampling[request], request, attempt) for request in requests]
    sampler = faulty_sample if faulty_sampler else sample
    model = Transformer()
    caches = model.new_caches(run.scenario.block_size)

    for step in run.replay(range(run.steps)):
        tables = run.block_tables(step) or {}  # A run this small always has them.
        logits = model.step(ragged_batch(step, tables, execution.token_ids_of), caches)
        # A prompt's piece that is not its last only fills the cache: its logits are thrown away.
        emitting = {row: seat.request for row, seat in enumerate(step.scheduled) if seat.emits}
        if emitting:
            outputs = [execution.outputs[request] for request in emitting.values()]
            chosen = [settings[request] for request in emitting.values()]
            tokens = sampler(logits[list(emitting)], chosen, outputs)
            for output, token in zip(outputs, tokens, strict=True):
                output.append(token)
    return execution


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


def _prompt(run: Run, request: int) -> list[int]:
    """A segment has the same tokens in every prompt that it is a piece of."""
    if request in run.rejected:
        return []
    shared = [token for piece in run.traffic.prefix(request) for token in _drawn(*piece)]
    return shared + _drawn(request, run.traffic.prompt_tokens[request] - len(shared))


def _drawn(seed: int | str, count: int) -> list[int]:
    draw = random.Random(seed).random
    return [int(draw() * VOCABULARY) for _ in range(count)]
