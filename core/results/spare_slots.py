"""One traffic at several slot counts. Once a slot is left spare, more slots need no new run."""

from collections.abc import Iterable, Iterator

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.limits import Limits
from batchlab.core.results.comparison import run_side
from batchlab.core.results.metrics import with_more_slots
from batchlab.core.results.sides import Side, serve_alike
from batchlab.core.results.sweeps import SweepRow
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run_size import traffic_within


def over_slots(scenario: Scenario, counts: Iterable[int], limits: Limits) -> Iterator[SweepRow]:
    """The rows that `sweep` gives, for sides that have no slot count of their own."""
    traffic = traffic_within(scenario, limits)
    last: dict[int, Side] = {}  # Each side's last run, by its place.
    for slots in counts:
        variant = scenario.replace(slots=slots)  # This refuses a count at odds with an option.
        results = {}
        for index in (0, 1):
            side = last.get(index)
            if side and side.scenario.slots < slots and _has_no_use_for_more(side):
                results[index] = with_more_slots(side.result, side.run, slots)
            else:
                last[index] = run_side(index, traffic, variant, limits)
                results[index] = last[index].result
        is_comparable = serve_alike((last[0], last[1]))
        yield SweepRow("slots", slots, scenario.seed, results[0], results[1], is_comparable)


def _has_no_use_for_more(side: Side) -> bool:
    """The lowest free slot is always taken, so the last one shows whether all were ever needed."""
    scenario = side.scenario
    heeds_the_count = (
        scenario.scheduler != "engine"
        or scenario.replicas > 1  # A router may.
        or scenario.batch_wait_ms > 0  # A static batch waits until it has a request for each slot.
        or ENGINES[scenario.engine].memory == "equal shares"
    )
    return not heeds_the_count and (
        scenario.slots >= len(side.run.traffic)
        or scenario.slots - 1 not in side.run.replicas[0].stays.column("slot")
    )
