"""The requests that both sides serve: generated from a seed, or taken from a list.

Links and homework rely on a seed meaning the same traffic for ever, so the formulas here are fixed.
They draw only on `Random.random()`, the one sequence that Python promises to keep, and round each
draw to an integer at once, so that a last-digit difference between maths libraries cannot add up.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from batchlab.core.inputs.presets import Listed
from batchlab.core.words import request_name

NS_PER_MS = 1_000_000
NS_PER_S = 1_000_000_000

_ARRIVALS, _PROMPTS, _OUTPUTS, _GROUPS = 0, 1, 2, 4  # The drafter's luck has stream 3.
_STREAMS_PER_SEED = 32  # Room for further purposes, without changing these.
_GAP_RESOLUTION = 2**20
_USUAL_PER_CLIENT = 10  # Requests of a benchmark that does not say how many it sent.
# A fit runs made-up requests over and over. So each client sends a first, a last and one between,
_MADE_UP_PER_CLIENT = 3
_FEW_MADE_UP = 48  # or more while they are this few.
_MADE_UP_AT_A_RATE = 400


@dataclass(frozen=True)
class Traffic:
    """Three columns, by request id. The first arrival is at 0; ids need not be in time order."""

    arrival_ns: Sequence[int]
    prompt_tokens: Sequence[int]
    output_tokens: Sequence[int]
    skipped: int = 0
    names: Sequence[str] = ()  # Only where a user has named some of them.
    prefixes: Sequence[str] = ()  # As in a `Trace`, and only where there are any.
    segment_tokens: int = 0

    def __len__(self) -> int:
        return len(self.arrival_ns)

    def name(self, request: int) -> str:
        return (self.names[request] if self.names else "") or request_name(request, len(self))

    def prefix(self, request: int) -> list[tuple[str, int]]:
        """The pieces that its prompt starts with: each a segment, and how many tokens of it."""
        pieces, left = [], self.prompt_tokens[request]
        for piece in self.prefixes[request].split() if self.prefixes else ():
            segment, _, count = piece.partition(":")
            if tokens := min(left, int(count or self.segment_tokens)):
                pieces.append((segment, tokens))
                left -= tokens
        return pieces

    def repeated(self, name: str, copies: int) -> "Trace":
        """End to end, a mean gap apart. Each copy has its own segments, and so no extra hits."""
        period_ns = max(self.arrival_ns) * len(self) // max(1, len(self) - 1)
        prefixes = (
            " ".join(f"{copy}/{piece}" for piece in prefix.split())
            for copy in range(copies)
            for prefix in self.prefixes
        )
        return Trace(
            name,
            tuple(self.prompt_tokens) * copies,
            tuple(self.output_tokens) * copies,
            tuple(copy * period_ns + at for copy in range(copies) for at in self.arrival_ns),
            prefixes=tuple(prefixes),
            segment_tokens=self.segment_tokens,
        )

    def behind(
        self, system_prompt: int, groups: int = 1, seed: int = 0, hot: float = 0
    ) -> "Traffic":
        """These requests, each with one of some system prompts of this length in front of it."""
        if not system_prompt:
            return self
        prompts = [system_prompt + tokens for tokens in self.prompt_tokens]
        names, draw = [f"{n}:{system_prompt}" for n in range(groups)], _stream(seed, _GROUPS).random
        prefixes = [names[int(groups * max(0, draw() - hot) / (1 - hot))] for _ in prompts]
        return replace(self, prompt_tokens=prompts, prefixes=prefixes)


@dataclass(frozen=True)
class Trace:
    """The usable rows of a file. It has `arrival_ns`, or `arrival_step`, or no times at all."""

    name: str
    prompt_tokens: tuple[int, ...] = field(repr=False)
    output_tokens: tuple[int, ...] = field(repr=False)
    arrival_ns: tuple[int, ...] | None = field(default=None, repr=False)
    arrival_step: tuple[float, ...] | None = field(default=None, repr=False)
    skipped_rows: tuple[int, ...] = field(default=(), repr=False)  # Positions among all rows.
    format: str = "batchlab table"  # Empty if the file is in none of the published formats.
    time_unit: str = ""
    header: tuple[str, ...] = field(default=(), repr=False)  # The names one could choose from.
    columns: tuple[str, str, str] = ("", "", "")  # Those read as prompt, output and arrival.
    rate_per_s: float | None = None  # What a file without times states as its rate.
    notes: tuple[str, ...] = field(default=(), repr=False)  # What the user should check.
    is_cut: bool = False  # Whether the reading stopped at a number of rows, not at the file's end.
    # Each prompt's pieces, as `segment:tokens` between spaces. They stay text, since most runs
    # never need them. A piece without a count has `segment_tokens`.
    prefixes: tuple[str, ...] = field(default=(), repr=False)
    segment_tokens: int = 0
    prefix_fault: str = ""  # Why they could not be read. Only a run that caches is stopped by it.
    # What a real server did, each counted from the request's arrival.
    ttft_ns: tuple[int, ...] = field(default=(), repr=False)
    latency_ns: tuple[int, ...] = field(default=(), repr=False)
    measured_note: str = ""  # Where those two come from, or why they could not be read.
    # Of a run that left only its means, and whose requests are made up: in milliseconds, its
    # duration, TTFT, TPOT and latency. Any but TTFT and TPOT may be None.
    summary: tuple[float | None, ...] = ()
    stands_for: int = 0  # The requests that it really sent, which may be more.
    model_id: str = ""  # These three are as a benchmark's result states them.
    concurrency: int | None = None
    stated: tuple[tuple[str, str | int], ...] = ()  # Options of the server, such as its engine.
    ignored: tuple[str, ...] = field(default=(), repr=False)  # What the run had that none has here.
    others: tuple["Trace", ...] = field(default=(), repr=False)  # The same server at other loads.

    @property
    def rows(self) -> int:
        return len(self.prompt_tokens) + len(self.skipped_rows)

    @property
    def is_measured(self) -> bool:
        return bool(self.ttft_ns or self.summary)

    @property
    def has_times(self) -> bool:
        return self.arrival_ns is not None or self.arrival_step is not None

    def traffic(
        self,
        rows: int,
        step_ns: int,
        rate_per_s: float,
        seed: int,
        load: float = 1,
        copies: int = 1,
    ) -> Traffic:
        """The first `rows` rows. Arrivals are generated if the trace has none."""
        if copies > 1 and (once := self.traffic(rows, step_ns, rate_per_s, seed)):
            whole = once.repeated(self.name, copies)
            whole = whole if self.has_times else replace(whole, arrival_ns=None)
            traffic = whole.traffic(whole.rows, step_ns, rate_per_s, seed, load)
            return replace(traffic, skipped=once.skipped * copies)
        skipped = sum(row < rows for row in self.skipped_rows)
        count = min(rows, self.rows) - skipped
        if self.arrival_ns is not None:
            arrivals: Sequence[int] = self.arrival_ns[:count]
        elif self.arrival_step is not None:
            arrivals = [round(step * step_ns) for step in self.arrival_step[:count]]
        else:
            arrivals = poisson_arrivals_ns(count, rate_per_s, seed)
        if load != 1 and self.has_times:
            arrivals = [round(arrival / load) for arrival in arrivals]
        first = min(arrivals, default=0)
        return Traffic(
            [arrival - first for arrival in arrivals],
            self.prompt_tokens[:count],
            self.output_tokens[:count],
            skipped,
            prefixes=self.prefixes[:count],
            segment_tokens=self.segment_tokens,
        )


def made_up(
    name: str,
    prompt_mean: float,
    output_mean: float,
    requests: int | None,
    clients: int | None,
    has_rate: bool = False,
) -> Trace:
    """Requests for a run that left only its means. Their lengths lie within a tenth of those."""
    wanted = requests or (_USUAL_PER_CLIENT * clients if clients else _MADE_UP_AT_A_RATE)
    enough = _MADE_UP_AT_A_RATE if has_rate else _FEW_MADE_UP
    count = min(wanted, max(enough, _MADE_UP_PER_CLIENT * (clients or 0)))

    def lengths(mean: float, purpose: int) -> tuple[int, ...]:
        # Evenly spaced and then shuffled, so that even a few have the right mean.
        draw = _stream(0, purpose).random
        places = sorted(range(count), key=lambda _: draw())
        return tuple(max(1, round(mean * (0.9 + 0.2 * (n + 0.5) / count))) for n in places)

    prompts, outputs = lengths(prompt_mean, _PROMPTS), lengths(output_mean, _OUTPUTS)
    return Trace(name, prompts, outputs, stands_for=wanted, concurrency=clients)


def listed_traffic(requests: Sequence[Listed], step_ns: int) -> Traffic:
    names, steps, prompts, outputs = zip(*requests, strict=True)
    arrivals = [round(step * step_ns) for step in steps]
    since_first = [arrival - min(arrivals) for arrival in arrivals]
    return Traffic(since_first, list(prompts), list(outputs), names=names if any(names) else ())


def generate(
    count: int, rate_per_s: float, prompt_mean: float, output_mean: float, spread: float, seed: int
) -> Traffic:
    return Traffic(
        poisson_arrivals_ns(count, rate_per_s, seed),
        _log_normal_lengths(count, prompt_mean, spread, _stream(seed, _PROMPTS)),
        _log_normal_lengths(count, output_mean, spread, _stream(seed, _OUTPUTS)),
    )


def poisson_arrivals_ns(count: int, rate_per_s: float, seed: int) -> list[int]:
    """Exponential gaps, scaled so that the first is at 0 and the last at count / rate."""
    if rate_per_s == 0 or count < 2:
        return [0] * count
    draw = _stream(seed, _ARRIVALS).random
    gaps = (1 + round(-math.log(1 - draw()) * _GAP_RESOLUTION) for _ in range(count - 1))
    offsets = list(accumulate(gaps, initial=0))
    span_ns = round(count / rate_per_s * NS_PER_S)
    return [offset * span_ns // offsets[-1] for offset in offsets]


def _stream(seed: int, purpose: int) -> random.Random:
    """A stream for each purpose, so that changing one option does not reshuffle the others."""
    return random.Random(seed * _STREAMS_PER_SEED + purpose)


def _log_normal_lengths(count: int, mean: float, sigma: float, stream: random.Random) -> list[int]:
    lengths = []
    for _ in range(count):
        # Box and Muller's transform. Subtracting σ²/2 keeps the mean as the spread changes.
        radius = math.sqrt(-2 * math.log(1 - stream.random()))
        normal = radius * math.cos(math.tau * stream.random())
        lengths.append(max(1, round(mean * math.exp(sigma * normal - sigma * sigma / 2))))
    return lengths
