"""The main picture: both timelines, the headline and the head-to-head table."""

import math

from batchlab.core import words
from batchlab.core.inputs.listed import read_listed
from batchlab.core.inputs.options import MOST_LISTED
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.last_run import kept
from batchlab.core.presentation.messages import (
    SIDE_NAMES,
    Charts,
    LanePlot,
    Picture,
    Playback,
    TextTable,
)
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.presentation.timeline import long_runs
from batchlab.core.presentation.timeline.cast import cast_of
from batchlab.core.presentation.timeline.idle_gaps import IdleGaps
from batchlab.core.presentation.timeline.key import key_of
from batchlab.core.presentation.timeline.labels import labels_of
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.playback import playback
from batchlab.core.presentation.timeline.prefixes import prefixes_of
from batchlab.core.presentation.timeline.track import FleetTrack, Timeline, Track, Window
from batchlab.core.presentation.timeline.transfers import transfers_of
from batchlab.core.presentation.views.head_to_head import rows_of, telling_rows
from batchlab.core.presentation.views.listing import loop_of, rule_of
from batchlab.core.presentation.views.pools import pools
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.headlines import headline_about
from batchlab.core.results.sides import Side
from batchlab.core.simulator.run import Fleet

MOST_TABLE_ROWS = 40
STEPS_IN_CLOSE_UP = 100  # Each way.


def timelines(
    comparison: Comparison,
    settings: Settings,
    exhibit: Exhibit,
    marked: tuple[Side, int] | None = None,
    is_still: bool = False,
) -> Picture:
    """`marked` is a side, and a step to point out, of the replica that the settings choose."""
    tracks, sides = kept(tracks_of, comparison, settings.axis), comparison.sides
    window = long_runs.choose_window(tracks, settings)
    lanes = Lanes(tracks, window, exhibit.strips, is_still, kept(prefixes_of, comparison))
    shown = tracks[:1] if exhibit.upper_only else tracks
    held, steps = pools(sides) if exhibit.pools else (Picture(), [None, None])
    drawn = [
        lanes.draw(t, marked[1], settings.replica_of(t.run).index)
        if marked and marked[0] is t.side
        else lanes.draw(t, step)
        for t, step in zip(tracks, steps, strict=True)
    ]
    for lane, labels in zip(drawn, labels_of(lanes, shown).values(), strict=True):
        lane["labels"] = labels
    charts: Charts = dict(zip(SIDE_NAMES, drawn, strict=True))
    if long_runs.needs_overview(tracks, window):
        is_moved = settings.start is not None or settings.end is not None
        charts["overview"] = long_runs.overview(tracks, window, is_moved)
    many = max(comparison.a.completed, comparison.b.completed) > long_runs.FEW_REQUESTS
    if many:
        charts |= kept(long_runs.distribution_charts, comparison)
    headline = headline_about(exhibit.headline, sides)
    picture: Picture = {
        "headline": headline.text,
        "price": headline.price,
        "rows": rows_of(sides, tracks),
        "telling_rows": list(exhibit.rows) or telling_rows(sides),
        "charts": charts,
        "many": many,
        "key": key_of(lanes, drawn[: len(shown)]),
        "in_rows": lanes.in_rows,
        "editable": _editable(comparison),
    }
    picture |= held
    if is_still:
        picture |= {"is_still": True, "playback": playback(lanes)}
    else:
        picture |= _for_a_closer_look(lanes, drawn)
    if exhibit.loops or exhibit.rules:
        loops = ((loop_of if exhibit.loops else rule_of)(side.run) for side in sides)
        picture["loops"] = dict(zip(SIDE_NAMES, loops, strict=True))
        picture["playback"]["seconds"] *= 2  # There is more to read.
    return picture


def _for_a_closer_look(lanes: Lanes, drawn: list[LanePlot]) -> Picture:
    pointed = {spot["request"] for lane in drawn for spot in lane["spots"] if "request" in spot}
    seen = sorted({stay.request for stays in lanes.stays.values() for stay in stays})
    cast = cast_of(lanes)
    pointed.update(range(len(cast["actors"]) if cast else 0))  # Each has a chip to point at.
    return {
        "playback": playback(lanes, has_cast=bool(cast)),
        "cast": cast,
        "stories": {request: _story(lanes, request) for request in sorted(pointed)},
        "requests": _request_table(lanes.tracks, seen),
    }


def close_up(comparison: Comparison, settings: Settings, at: float) -> Playback:
    """Playback of the steps around a place, one by one, where the window has too many for that."""
    tracks = kept(tracks_of, comparison, settings.axis)
    start, end = long_runs.choose_window(tracks, settings)
    for track in tracks:
        around = max(1, STEPS_IN_CLOSE_UP // len(track.replicas))
        for replica in track.replicas:
            step = replica.steps_ended_by(at)
            if step >= around:
                start = max(start, replica.left(step - around))
            if step + around < replica.run.steps:
                end = min(end, replica.right(step + around))
    return playback(Lanes(tracks, Window(start, end)))


def tracks_of(comparison: Comparison, unit: str) -> list[Timeline]:
    sides, unit = comparison.sides, "ms" if comparison.scenario.has_a_fleet else unit
    gaps = IdleGaps.of(side.run for side in sides) if unit == "ms" else None
    return [
        FleetTrack(side, side.run, gaps) if isinstance(side.run, Fleet) else Track(side, unit, gaps)
        for side in sides
    ]


def _editable(comparison: Comparison) -> list[list[str]]:
    """The requests as the cells of the editor, with their arrivals in base steps."""
    scenario, traffic = comparison.scenario, comparison.traffic
    if len(traffic) > MOST_LISTED:
        return []
    step_ns = scenario.deployment.base_step_ns
    # Rounded up, so that a request that just missed a step still misses it.
    arrivals = [math.ceil(100 * arrival / step_ns) / 100 for arrival in traffic.arrival_ns]
    if scenario.listed:
        arrivals = [request.arrival_step for request in read_listed(scenario.listed)]
    numbers = zip(arrivals, traffic.prompt_tokens, traffic.output_tokens, strict=True)
    return [[traffic.name(n), *(f"{cell:.12g}" for cell in row)] for n, row in enumerate(numbers)]


def _spans(track: Timeline, request: int) -> list[str]:
    """A request's wait, TTFT and latency."""
    if request in track.run.rejected:
        return ["rejected"] * 3
    run, arrival = track.run, track.arrival[request]
    times_ns = (run.start_ns[request], run.first_token_ns[request], run.finish_ns[request])
    return [track.span_text(track.place(time_ns or 0) - arrival) for time_ns in times_ns]


def _replicas(track: FleetTrack, request: int) -> str:
    if transfer := kept(transfers_of, track).get(request):
        return f"{transfer.source}, then {transfer.target}"
    return "none" if (replica := track.run.replica_of[request]) is None else str(replica)


def _hits(track: Timeline) -> dict[int, int]:
    """By request, the tokens that it found in the prefix cache when it was first admitted."""
    hits: dict[int, int] = {}
    for run in track.run.replicas:
        for request, cached in zip(*map(run.stays.column, ("request", "cached")), strict=True):
            hits.setdefault(request, cached)
    return hits


def _story(lanes: Lanes, request: int) -> str:
    tracks = lanes.tracks
    traffic = tracks[0].run.traffic
    lines = [
        f"Request {traffic.name(request)}",
        f"Arrives at {words.duration(traffic.arrival_ns[request] / NS_PER_MS)} with "
        f"{words.counted(traffic.prompt_tokens[request], 'prompt token')}, and its answer has "
        f"{words.counted(traffic.output_tokens[request], 'token')}.",
    ]
    if prefix := lanes.prefixes and lanes.prefixes.name(request):
        lines[-1] += f" Its prompt starts with shared prefix {prefix}."
    for track in tracks:
        wait, first, done = _spans(track, request)
        story = f"waits {wait}, first token after {first}, done after {done}"
        if prefix and track.run.caches:
            found = words.counted(kept(_hits, track).get(request, 0), "token")
            story = f"finds {found} cached, {story}"
        if isinstance(track, FleetTrack):
            if transfer := kept(transfers_of, track).get(request):
                crossing = words.duration((transfer.end_ns - transfer.start_ns) / NS_PER_MS)
                story += f"; its KV cache crosses to replica {transfer.target} in {crossing}"
            story = f"goes to replica {track.run.replica_of[request]}, {story}"
        if (sent_ns := track.run.sent_ns[request]) > traffic.arrival_ns[request]:
            story = f"sent at {words.duration(sent_ns / NS_PER_MS)}, {story}"
        lines.append(
            f"{track.side.label}: {'rejected' if request in track.run.rejected else story}."
        )
    return "\n".join(lines)


def _request_table(tracks: list[Timeline], requests: list[int]) -> TextTable:
    """The timelines' equivalent in text."""
    traffic = tracks[0].run.traffic
    spans = [f"{t.side.label} {span}" for t in tracks for span in ("wait", "TTFT", "latency")]
    fleets = [track for track in tracks if isinstance(track, FleetTrack)]
    spans += [f"{fleet.side.label} replica" for fleet in fleets]
    more = len(requests) - MOST_TABLE_ROWS
    return {
        "head": ["Request", "Arrives", "Prompt", "Output", *spans],
        "rows": [
            [
                traffic.name(request),
                words.duration(traffic.arrival_ns[request] / NS_PER_MS),
                f"{traffic.prompt_tokens[request]:,}",
                f"{traffic.output_tokens[request]:,}",
                *(span for track in tracks for span in _spans(track, request)),
                *(_replicas(fleet, request) for fleet in fleets),
            ]
            for request in requests[:MOST_TABLE_ROWS]
        ],
        "more": f"This window has {more:,} more; the requests' CSV has all." if more > 0 else "",
    }
