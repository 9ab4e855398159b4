"""How a timeline's height is divided. In a fleet, each replica has its slots above its queue."""

from typing import NamedTuple

from batchlab.core.presentation.timeline.slots import SLOTS, Band, Rows, Ticks, middle_of
from batchlab.core.presentation.timeline.strips import QUEUE
from batchlab.core.presentation.timeline.track import Timeline, Track
from batchlab.core.simulator.run import Run

ROUTER_Y = 28.5
FEW_ROWS = 6  # Up to so many in a fleet are all shown, even if some are never used.

# In the units of a timeline, which is 100 high for one replica. A fleet's may be taller.
_FLOOR, _ROW, _COUNTS, _QUEUE = 33, 12, 22, 9
_TALLEST_ROWS, _TALLEST_COUNTS = 120, 72  # All of the bands together,
_THINNEST = 2.5  # unless one would then be thinner than this.
_NAME = 7  # The height that a name on the axis needs.


class Area(NamedTuple):
    """One replica's part of a timeline."""

    band: Band  # That of its slots,
    slots: int  # of which it has room for so many.
    rows: list[Band]  # Empty where they are only counted.
    queue: Band


def lone_area(track: Track, shared: Rows, in_rows: bool) -> Area:
    slots = min(track.run.scenario.slots, shared.own_rows)
    top = SLOTS[0] + slots * ((SLOTS[1] - SLOTS[0]) / shared.own_rows)
    return Area((SLOTS[0], top), slots, shared.bands(track) if in_rows else [], QUEUE)


def slots_used(run: Run) -> int:
    return 1 + max(run.stays.column("slot"), default=0)


def slots_shown(fleet: Timeline) -> list[int]:
    """Replicas with the same job show as many, so that an uneven load looks uneven."""
    runs, slots = fleet.run.replicas, fleet.run.scenario.slots
    if len(runs) * slots <= FEW_ROWS:
        return [slots] * len(runs)
    most = {False: 1, True: 1}
    for run in runs:
        most[run.only_prefills] = max(most[run.only_prefills], slots_used(run))
    return [most[run.only_prefills] for run in runs]


def fleet_areas(fleet: Timeline, shown: list[int], in_rows: bool) -> dict[Track, Area]:
    heights = [_ROW * slots if in_rows else _COUNTS for slots in shown]
    wanted = sum(heights) + _QUEUE * len(shown)
    tallest = _TALLEST_ROWS if in_rows else _TALLEST_COUNTS
    whole = max(SLOTS[1] - _FLOOR, min(wanted, tallest), _THINNEST * len(shown))
    scale, top, areas = whole / wanted, _FLOOR + whole, {}
    for track, slots, height in zip(fleet.replicas, shown, heights, strict=True):
        bottom, pitch = top - scale * height, scale * height / slots
        tops = (top - slot * pitch for slot in range(slots if in_rows else 0))
        rows = [(round(each - 0.92 * pitch, 2), round(each, 2)) for each in tops]
        queue = (round(bottom - 0.85 * scale * _QUEUE, 2), round(bottom - 0.05 * scale * _QUEUE, 2))
        areas[track] = Area((round(bottom, 2), round(top, 2)), slots, rows, queue)
        top = bottom - scale * _QUEUE
    return areas


def name_of(run: Run) -> str:
    job = ": prefill" if run.only_prefills else ": decode"
    return f"replica {run.index}{job * (run.prefill_replicas > 0)}"


def name_bands(areas: dict[Track, Area]) -> Ticks:
    """As many as there is room for, and always the first of each job."""
    ticks: Ticks = [(ROUTER_Y, "router")]
    bands = [(middle_of(area.band), area, track.run) for track, area in areas.items()]
    is_roomy = all(middle - middle_of(area.queue) >= 1.4 * _NAME for middle, area, _ in bands)
    firsts = [band for band in bands if band[2].index in (0, band[2].prefill_replicas)]
    for middle, _, run in (*reversed(firsts), *bands):
        if all(abs(middle - taken) >= _NAME for taken, _ in ticks):
            ticks.append((middle, name_of(run)))
    return ticks + [(middle_of(area.queue), "queue") for area in areas.values() if is_roomy]
