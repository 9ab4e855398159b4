"""How to split some GPUs: the rate that they sustain with prefill apart, and together."""

import math
from dataclasses import dataclass, field

from batchlab.core.errors import OptionError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.results import capacity
from batchlab.core.results.saturation import Saturation
from batchlab.core.results.studies import Runner
from batchlab.core.results.surveys.survey import Found, Options, Survey
from batchlab.core.scenarios.scenario import Scenario, unused_options

CHUNKS = (128, 256, 512, 2048)  # Apart, a prefill holds up no decode, so it takes the largest.
PRECISION = 1.04
LEAST_REQUESTS = 1000
REQUESTS_PER_SLOT = 8
MOST_SPLITS = 7  # Of more, so many are spread evenly, and then the best one's neighbours follow.
# Shares of the saturation rate. The last stands for the least that can be set.
_LADDER = (1, 0.8, 0.5, 0.25, 0.1, 0.01, 0)
_AROUND = (0.4, 0.7, 1, 1.3)  # Times the best rate.


@dataclass
class Layout:
    """One way to use the GPUs."""

    prefill_replicas: int
    chunk: int
    tried: dict[float, Found] = field(default_factory=dict)  # By the value of the load's option.
    saturation: float = 0  # Above this value the queue grows.
    sustained: float = 0  # The highest that holds.

    @property
    def options(self) -> Options:
        return {"prefill_replicas": self.prefill_replicas, "chunk": self.chunk}

    def goodput(self, value: float) -> float:
        return self.tried[value].result.goodput or 0


class SplitSurvey(Survey):
    option, of_sides = "prefill_replicas", ("prefill_replicas", "chunk")

    def __init__(self, scenario: Scenario, run: Runner) -> None:
        super().__init__(scenario, run)
        self.load = capacity.load_option(scenario)
        self.layouts: list[Layout] = []  # Those whose search has ended.
        self.unsettled = 0
        self._per_s = 1.0

    def per_gpu(self, value: float) -> float:
        """Arrivals a second for each GPU, at a value of the load's option."""
        return value * self._per_s / capacity.gpus_in_all(self.scenario)

    def best(self, apart: bool) -> Layout | None:
        kind = [each for each in self.layouts if bool(each.prefill_replicas) == apart]
        return max(kind, key=lambda each: each.sustained, default=None)

    async def _survey(self) -> None:
        self._prepare()
        replicas, parts = self.scenario.replicas, MOST_SPLITS + 1
        splits = {round(replicas * n / parts) for n in range(1, parts)} - {0, replicas}
        planned = [Layout(0, chunk) for chunk in CHUNKS]
        planned += [Layout(count, CHUNKS[-1]) for count in sorted(splits)]
        for layout in planned:
            await self._search(layout)
            self.progress += 0.9 / len(planned)
        while best := self.best(apart=True):
            beside = {best.prefill_replicas + step for step in (-1, 1)} - {0, replicas, *splits}
            if not beside:
                break
            splits |= beside
            for count in sorted(beside):
                await self._search(Layout(count, CHUNKS[-1]))
        rivals = [each for each in map(self.best, (False, True)) if each]
        for layout in rivals:
            for share in _AROUND if (most := max(each.sustained for each in rivals)) else ():
                await self._try(layout, min(share * most, layout.saturation))

    def _prepare(self) -> None:
        scenario = self.scenario
        if why := scenario.sides[1].why_no_split:
            raise OptionError(f"These GPUs cannot be split: {why}.")
        if scenario.replicas == 1:
            raise OptionError("To split GPUs, this scenario needs two or more replicas.")
        if why := unused_options(scenario).get("requests", ""):
            raise OptionError(f"A rate needs many requests, but {why}.")
        # The smallest chunk makes the most work, so it says how many requests the page can run.
        scenario = scenario.replace(chunk=CHUNKS[0], split_prompts="yes", prefill_replicas=0)
        wanted = max(LEAST_REQUESTS, REQUESTS_PER_SLOT * scenario.replicas * scenario.slots)
        self.scenario = capacity.long_enough(scenario, wanted, PAGE_LIMITS)
        self._per_s = capacity.rate_at_1(self.scenario)

    async def _search(self, layout: Layout) -> None:
        """As for a capacity, but with fewer and shorter runs."""
        at_once = capacity.all_at_once(self.scenario.replace(**layout.options))
        if not (rates := await self._outcome(Saturation(at_once, (1,)))):
            return
        if not rates[0]:
            self.unsettled += 1
            return
        layout.saturation = rates[0] / self._per_s
        holds, fails = 0.0, layout.saturation
        for value in [share * fails for share in _LADDER]:
            if holds := await self._try(layout, value):
                break
            fails = value
        while holds and fails > PRECISION * holds:
            value = math.sqrt(holds * fails)
            held = await self._try(layout, value)
            holds, fails = (held, fails) if held > holds else (holds, value)
        if layout.tried:
            layout.sustained = holds
            self.layouts.append(layout)

    async def _try(self, layout: Layout, value: float) -> float:
        """Gives the value as it was set if goodput holds there, and otherwise 0."""
        value = capacity.settable(self.load, value)
        if value not in layout.tried:
            if not (found := await self._found({**layout.options, self.load: value})):
                return 0
            layout.tried[value] = found
        holds = layout.goodput(value) >= capacity.LEAST_GOODPUT and value <= layout.saturation
        return value if holds else 0
