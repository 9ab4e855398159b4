"""Which shared prefix a request starts with, and whether the prefix cache had it."""

from batchlab.core import words
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.presentation.drawing import Drawing
from batchlab.core.presentation.timeline.slots import Band, Stays
from batchlab.core.presentation.timeline.track import Track, Window
from batchlab.core.results.comparison import Comparison


class Prefixes:
    """They are named by their first segments, in order of first use."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        firsts = dict.fromkeys(map(_first_segment, filter(None, traffic.prefixes)))
        self._names = {segment: f"P{number}" for number, segment in enumerate(firsts, 1)}

    def name(self, request: int) -> str:
        prefixes = self._traffic.prefixes
        return self._names.get(_first_segment(prefixes[request]), "") if prefixes else ""

    def draw(
        self, drawing: Drawing, track: Track, stays: Stays, window: Window, rows: list[Band]
    ) -> None:
        """A tag at the end of each prefill. The browser keeps as much of it as fits."""
        size = track.run.scenario.block_size
        for stay, phases in stays.items():
            reads = [phase for phase in phases if phase.state == "prefill"]
            if stay.recomputes or not (reads and (name := self.name(stay.request))):
                continue
            # Only full blocks are cached, and a prompt's last token is always computed.
            shared = sum(tokens for _, tokens in self._traffic.prefix(stay.request))
            findable = min(shared, self._traffic.prompt_tokens[stay.request] - 1) // size * size
            share = stay.cached / (findable or 1)
            verdict = "hit" if share >= 1 else f"{words.percent(share)} hit" if share else "miss"
            left, row = max(window.start, track.left(stay.admitted)), rows[stay.slot]
            x, right = track.right(reads[-1].end - 1), track.right_of(stay.admitted, stay.left)
            right += track.step_length * track.run.only_prefills  # Its bars are all short.
            drawing.add(
                "hits" if share >= 0.5 else "misses", x=x, y=round(0.4 * row[0] + 0.6 * row[1], 2),
                text=f"{name} {verdict}", height=round(row[1] - row[0], 1),
                room=round(x - left, 2), bar=round(right - left, 2),
            )  # fmt: skip


def prefixes_of(comparison: Comparison) -> Prefixes | None:
    """They are named where it matters which one a request has."""
    scenario, traffic = comparison.scenario, comparison.traffic
    matters = scenario.has_a_fleet or scenario.prefix_groups > 1
    return Prefixes(traffic) if traffic.prefixes and matters else None


def _first_segment(prefix: str) -> str:
    return prefix.partition(" ")[0].partition(":")[0]
