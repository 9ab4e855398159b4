"""What the workers run. The last run is kept for the next picture, but two of the largest must not
be in memory at once, so each job first lets go of a run that is not its own."""

from batchlab.core.limits import Limits
from batchlab.core.pictures import draw
from batchlab.core.scenario import Scenario
from batchlab.core.settings import Settings
from batchlab.core.state import Exhibit
from batchlab.core.sweeps import SweepRow, Task

_kept: Scenario | None = None


def picture(scenario: Scenario, settings: Settings, exhibit: Exhibit, limits: Limits) -> str:
    _keep_only(scenario)
    return draw.draw(scenario, settings, exhibit, limits)


def requests_table(scenario: Scenario, limits: Limits) -> str:
    _keep_only(scenario)
    return draw.requests_table(scenario, limits)


def sweep_rows(task: Task, limits: Limits) -> list[SweepRow]:
    _keep_only(None)
    return task(limits)


def _keep_only(scenario: Scenario | None) -> None:
    global _kept
    if scenario != _kept:
        draw.compared.cache_clear()
    _kept = scenario
