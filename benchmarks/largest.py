"""The most that a page lets one visitor ask for: a run, a sweep and an upload."""

import base64
import gzip
import itertools
import json
import random
from functools import cache

from batchlab.app.page.layouts import MOST_UPLOAD_MB
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.traces.reader import MOST_UPLOAD_BYTES
from benchmarks.visitor import Json, Visitor

# Just inside all three of the page's limits, since the lengths are drawn at random.
RUN = {
    "preset": "chat",
    "requests": PAGE_LIMITS.requests,
    "output_mean": round(0.95 * PAGE_LIMITS.output_tokens / PAGE_LIMITS.requests),
    "prompt_mean": round(0.85 * 32 * PAGE_LIMITS.prefill_pieces / PAGE_LIMITS.requests),
    "chunk": 32,
}


async def run(visitor: Visitor) -> None:
    """Over and over, each time on new traffic, so that no cache helps."""
    for seed in itertools.count():
        _accepted(await visitor.show(**RUN, seed=seed))


async def sweep(visitor: Visitor) -> None:
    for seed in itertools.count(1000):
        _accepted(await visitor.show(**RUN, seed=seed, view="explore"))
        while not json.loads(_accepted(await visitor.next_reply())["more"]).get("done"):
            pass


async def upload(visitor: Visitor) -> None:
    for number in itertools.count():
        _accepted(await visitor.ask("upload", name=f"{number}.csv.gz", data=encoded_trace()))
        _accepted(await visitor.show())


@cache
def encoded_trace() -> str:
    """At the limits of rows, of size as sent and of size unpacked. A column of text fills it."""
    rows, draw = PAGE_LIMITS.requests, random.Random(0)
    noise_bytes = int(0.88 * MOST_UPLOAD_MB * 1e6 / rows)
    width = int(0.97 * MOST_UPLOAD_BYTES / rows)
    # In the default chunks of 128, with one piece to spare for each prompt's remainder.
    longest_prompt = int(2 * 128 * (0.95 * PAGE_LIMITS.prefill_pieces / rows - 1))
    lines = ["arrival_ms,prompt_tokens,output_tokens,text"]
    for row in range(rows):
        text = base64.b64encode(draw.randbytes(noise_bytes)).decode()
        line = f"{25 * row},{draw.randint(1, longest_prompt)},{draw.randint(1, 460)},{text}"
        lines.append(line.ljust(width, "x"))
    packed = gzip.compress("\n".join(lines).encode())
    assert 0.9 < len(packed) / (MOST_UPLOAD_MB * 1e6) <= 1
    return base64.b64encode(packed).decode()


def _accepted(reply: Json) -> Json:
    """A refusal costs the server nothing, so it would make the benchmark meaningless."""
    if refusal := reply.get("error") or reply.get("state", {}).get("alerts"):
        raise RuntimeError(f"The server refused: {refusal}")
    return reply
