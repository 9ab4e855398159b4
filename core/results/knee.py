"""The knee: the most slots that keep P99 ITL under a target."""

from batchlab.core.results.studies import Runner, Study, finish, run_here, slot_counts
from batchlab.core.results.sweeps import SweepRow
from batchlab.core.scenarios.scenario import Scenario


def p99_itl(row: SweepRow) -> float:
    return row.b.itl_ms.p99 or 0


def serving_most(study: Study) -> list[float]:
    """The slot counts that reject no more requests than they must. A server that turns requests
    away has an easier job, so it must not count as keeping a target."""
    rejected = {slots: rows[0].b.rejected for slots, rows in study.results.items()}
    return [slots for slots, count in rejected.items() if count == min(rejected.values())]


def knee_of(study: Study, target_ms: float) -> tuple[int | None, int | None]:
    """The most slots that keep the lower side's P99 ITL under the target, and the next tried."""
    under = [s for s in serving_most(study) if p99_itl(study.results[s][0]) < target_ms]
    most = max(under, default=0)
    return int(most) or None, next((int(slots) for slots in study.rows if slots > most), None)


async def find_knee(study: Study, target_ms: float) -> None:
    await study.over(slot_counts(study.scenario))
    await _close_in_on_knee(study, target_ms)


async def _close_in_on_knee(study: Study, target_ms: float) -> None:
    under, over = knee_of(study, target_ms)
    while under and over and over - under > 1 and (under + over) // 2 not in study.refused:
        await study.over([(under + over) // 2])
        under, over = knee_of(study, target_ms)


async def knee_study(scenario: Scenario, target_ms: float, run: Runner) -> Study:
    study = Study(scenario, "slots", run)
    await find_knee(study, target_ms)
    study.done = True
    return study


def knee_now(scenario: Scenario, target_ms: float) -> Study:
    return finish(knee_study(scenario, target_ms, run_here))


def knee_slots(scenario: Scenario, target_ms: float) -> int | None:
    """The knee without its chart. Counts are tried from the top, and once one keeps the target
    and rejects nothing, no smaller one can be the answer."""
    study = Study(scenario, "slots", run_here)
    for slots in reversed(slot_counts(study.scenario)):
        finish(study.over([slots]))
        if knee_of(study, target_ms)[0] == slots and not study.results[slots][0].b.rejected:
            break
    finish(_close_in_on_knee(study, target_ms))
    return knee_of(study, target_ms)[0]
