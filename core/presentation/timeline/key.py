"""The key: an entry for each thing that is drawn. The browser hides those that have a label."""

from collections.abc import Iterable

from batchlab.core.presentation.messages import LaneKeyEntry, LanePlot
from batchlab.core.presentation.timeline.lanes import KV_BLOCKS, STEP_TIME, Lanes

# By Bokeh source: the entry's name, its swatch's classes, and the strip that it belongs to.
_ENTRIES = {
    "prefill": ("prefill", "prefill", ""),
    "count_prefill": ("prefill", "count-prefill", ""),
    "recompute": ("recomputed prefill", "prefill recompute", ""),
    "generating": ("generating", "generating", ""),
    "count_generating": ("generating", "count-generating", ""),
    "stalled": ("stalled: has a slot, but waits its turn", "stalled", ""),
    "count_stalled": ("stalled", "count-stalled", ""),
    "rejected": ("hollow or pale: drafts that were thrown away", "rejected", ""),
    "hits": ("shared prefix (P1, P2…) found in the cache", "hit", ""),
    "misses": ("shared prefix (P1, P2…) read afresh, or most of it", "miss", ""),
    "transfers": ("a KV cache goes to a decode replica", "transfer", ""),
    "padding": ("padding", "padding", ""),
    "count_padding": ("padding", "padding", ""),
    "idle": ("idle", "idle", ""),
    "preemptions": ("preempted", "cross", ""),
    "arrivals": ("arrival", "arrival", ""),
    "cuts": ("idle time cut short", "cut", ""),
    "memory_bound": ("memory-bound", "memory-bound", STEP_TIME),
    "compute_bound": ("compute-bound", "compute-bound", STEP_TIME),
    "overhead_bound": ("overhead-bound", "overhead-bound", STEP_TIME),
    "held": ("KV held", "held", KV_BLOCKS),
    "filled": ("KV filled", "filled", KV_BLOCKS),
}


def key_of(lanes: Lanes, figures: Iterable[LanePlot]) -> list[LaneKeyEntry]:
    drawn = {source for figure in figures for source in figure["sources"]}
    if lanes.tracks[0].gaps.between(*lanes.window):  # Even if they are too many to draw.
        drawn.add("cuts")
    key = [
        LaneKeyEntry(name=name, look=look, strip=_need(strip, lanes))
        for source, (name, look, strip) in _ENTRIES.items()
        if source in drawn
    ]
    fleets = [track for track in lanes.tracks if track.replicas[1:]]
    slots = max(track.run.scenario.slots for track in lanes.tracks)
    if fleets:
        most = max(lanes.areas[t].slots for fleet in fleets for t in fleet.replicas)
        note = "" if lanes.in_rows else f"(a band stacks up to {most:,} slots, above its queue)"
        replicas = (replica for fleet in fleets for replica in fleet.replicas if lanes.in_rows)
        if any(lanes.areas[each].slots < each.run.scenario.slots for each in replicas):
            note = "(slots that are never used are left out)"
        if note:
            key.append(LaneKeyEntry(name=note, look="", strip=""))
        strip = "telling" if lanes.telling else "all"
        key.append(LaneKeyEntry(name="(strips show the highest replica)", look="", strip=strip))
    elif not lanes.in_rows:
        used = f"; at most {lanes.rows.own_rows:,} of {slots:,} are used" * lanes.rows.is_folded
        key.append(LaneKeyEntry(name=f"(slots stacked by state{used})", look="", strip=""))
    return key


def _need(strip: str, lanes: Lanes) -> str:
    return strip and ("telling" if strip in lanes.telling else "all")
