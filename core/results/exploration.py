"""Which studies Explore makes of a scenario, and at which values."""

from collections.abc import Awaitable, Callable

from batchlab.core.errors import InputError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.results.knee import find_knee
from batchlab.core.results.saturation import Saturation, affordable_requests
from batchlab.core.results.studies import (
    Runner,
    Study,
    client_counts,
    closed_loop,
    seeds_for,
    slot_counts,
)
from batchlab.core.scenarios.names import differences
from batchlab.core.scenarios.scenario import Scenario, unused_options

REQUESTS_TO_SATURATE = 400  # A dozen requests are over before a queue can build up.
_SPREADS = (0, 0.15, 0.3, 0.5, 0.7, 0.9, 1.2, 1.5)
_CHUNKS = (16, 32, 64, 128, 256, 512, 1024, 2048, 0)
_LOADS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.5)  # Times the saturation rate.


async def find_saturation(study: Study) -> None:
    try:
        study.saturation = await study.run(Saturation.of(study.scenario))
    except InputError as error:
        study.note(error)
    if highest := max(filter(None, study.saturation), default=0):
        await study.over(float(f"{highest * load:.3g}") for load in _LOADS)


class Exploration:
    """All of Explore's studies of one scenario."""

    def __init__(self, scenario: Scenario, target_ms: float, run: Runner) -> None:
        self.scenario, self.target_ms = scenario, target_ms
        busy = backlog = scenario
        if "requests" not in unused_options(scenario) and not scenario.trace:
            lower = scenario.sides[1].scenario
            replicas = max(side.scenario.replicas for side in scenario.sides)
            many = min(REQUESTS_TO_SATURATE * replicas, affordable_requests(scenario, PAGE_LIMITS))
            many = max(many, REQUESTS_TO_SATURATE)
            busy = scenario.replace(requests=max(scenario.requests, many))
            # Queued all at once, so that only the lengths can set the sides apart.
            requests = max(scenario.requests, min(8 * lower.slots * replicas, many))
            backlog = scenario.replace(rate=0, requests=requests)
        studies = {
            "seeds": Study(scenario, "slots", run, seeds_for(scenario, len(slot_counts(scenario)))),
            "knee": Study(scenario, "slots", run),
            "spread": Study(backlog, "spread", run, seeds_for(backlog, 4 * len(_SPREADS))),
            "chunk": Study(scenario, "chunk", run),
            "rate": Study(busy, "rate", run),
            "clients": Study(closed_loop(scenario), "concurrency", run),
        }
        unused = unused_options(scenario)
        self.skipped = {
            name: f"{OPTIONS[s.option].label} does not apply: {unused[s.option]}."
            for name, s in studies.items()
            if s.option in unused
        }
        if "requests" in unused:
            self.skipped["clients"] = f"Clients need many requests, but {unused['requests']}."
        if "slots" in differences(scenario):
            self.skipped["seeds"] = (
                "The sides differ in slots. The next question tries every count."
            )
        self.studies = {name: study for name, study in studies.items() if name not in self.skipped}

    async def run(self, only: str | None = None) -> None:
        scenario = self.scenario
        work: dict[str, Callable[[Study], Awaitable[None]]] = {
            "seeds": lambda study: study.over(slot_counts(scenario)),
            "knee": lambda study: find_knee(study, self.target_ms),
            "spread": lambda study: study.over(sorted({*_SPREADS, scenario.spread})),
            "chunk": lambda study: study.over({*_CHUNKS, scenario.sides[1].scenario.chunk}),
            "rate": find_saturation,
            "clients": lambda study: study.over(client_counts(scenario)),
        }
        for name, study in self.studies.items():
            if only in (None, name):
                await work[name](study)
                study.done = True
