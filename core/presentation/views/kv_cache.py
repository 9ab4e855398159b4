"""For the lesson: what reading the KV caches adds to a step, as the texts grow."""

from contextlib import suppress

from batchlab.core import words
from batchlab.core.errors import InputError
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.messages import BarRow, Picture
from batchlab.core.presentation.views.bars import piece, row, to_one_scale
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.timing import decode_load, timing_for

SHORT = 16  # Tokens: a question of one line.


def kv_cache_picture(scenario: Scenario) -> Picture:
    """Every slot decodes, and each request's text so far is as long as the mean prompt."""
    longest = round(scenario.prompt_mean)
    lengths = sorted({min(SHORT, longest), max(longest // 4, min(SHORT, longest)), longest})
    growing = [_step(f"{words.counted(n, 'token')} each", scenario, n) for n in lengths]
    cures = []
    if scenario.kv_bits > 8:
        cures.append(_step("8-bit caches", scenario.replace(kv_bits=8), longest))
    with suppress(InputError):  # Not every model can be shared among twice the GPUs.
        more = scenario.replace(gpus=2 * scenario.gpus)
        cures.append(_step(f"{more.gpus} GPUs", more, longest))
    requests = words.counted(scenario.slots, "request")
    return {
        "headline": f"A step for {requests} takes {growing[0]['value']} with texts of "
        f"{words.counted(lengths[0], 'token')}, and {growing[-1]['value']} with {longest:,}.",
        "bars": to_one_scale(
            {
                f"One step for {requests}, as their texts grow": growing,
                f"Two ways to shorten the step with {words.counted(longest, 'token')} each": cures,
            }
        ),
        "bar_key": [
            {"name": "reading the weights", "look": "weights"},
            {"name": "reading the KV caches", "look": "caches"},
            {"name": "all else that a step takes", "look": "rest"},
        ],
    }


def _step(name: str, scenario: Scenario, length: int) -> BarRow:
    timing, load = timing_for(scenario), decode_load(scenario, length)
    weights, caches = timing.weights_read(load.tokens), timing.bytes_per_context * load.context
    ms, bytes_per_ms = timing.step_ns(load) / NS_PER_MS, timing.bytes_per_ns * NS_PER_MS
    room = scenario.kv_blocks * scenario.block_size * scenario.deployment.kv_bytes_per_token
    unfit = ", too many to fit" * (caches > room)
    return row(
        name,
        piece("weights", weights / bytes_per_ms, "weights"),
        piece("caches", caches / bytes_per_ms, "caches"),
        piece("rest", ms - (weights + caches) / bytes_per_ms),
        value=words.duration(ms),
        note=f"{words.number(caches / 1e9)} GB of caches{unfit}",
    )
