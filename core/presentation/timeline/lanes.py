"""A lane is one side's timeline. Lanes that are drawn together share every scale."""

from itertools import chain

from batchlab.core import words
from batchlab.core.presentation.colours import Colours, colours_of
from batchlab.core.presentation.drawing import Drawing, axis, time_ticks
from batchlab.core.presentation.messages import LanePlot
from batchlab.core.presentation.timeline import bands, strips, tokens, transfers
from batchlab.core.presentation.timeline.prefixes import Prefixes
from batchlab.core.presentation.timeline.samples import samples_of, step_columns
from batchlab.core.presentation.timeline.slots import (
    MOST_BARS,
    MOST_ROWS,
    SLOTS,
    Band,
    Rows,
    Stays,
    Ticks,
    draw_counts,
    draw_rows,
    middle_of,
    name_counts,
    name_prefills,
    name_rows,
    step_edges,
)
from batchlab.core.presentation.timeline.track import FleetTrack, Timeline, Track, Window

MOST_COLUMNS = 300
LEAST_COLUMNS = 60  # Of each replica in a large fleet.
MOST_CUTS_NAMED, MOST_CUTS_DRAWN = 30, 150

STEP_TIME, KV_BLOCKS = "step time", "KV blocks"
_STRIP_BANDS: tuple[Band, ...] = ((12.5, 23.5), (0, 10.5))
_FLOORS = (24, 11.5, 0)  # Where a lane ends with no strip, with one and with both.
_SLOW_STEP = 1.5  # Times the window's quickest.


class Lanes:
    def __init__(
        self,
        tracks: list[Timeline],
        window: Window,
        with_strips: bool | None = None,
        is_still: bool = False,
        prefixes: Prefixes | None = None,
        colours: Colours | None = None,
    ) -> None:
        """Unless `with_strips` says otherwise, a strip shows if it has something to say. Still
        lanes go through their steps one by one only if such a strip may need that."""
        self.tracks, self.window, self.is_still = tracks, window, is_still
        self.prefixes, self._fleets = prefixes, [t for t in tracks if isinstance(t, FleetTrack)]
        self.colours = colours or colours_of(track.side for track in tracks)
        replicas = [replica for track in tracks for replica in track.replicas]
        spans = {track: track.steps_in(window) for track in replicas}
        self.stays = {t: t.run.stays_between(span.start, span.stop) for t, span in spans.items()}
        self._divide([track for track in tracks if isinstance(track, Track)])
        self.phases: dict[Track, Stays] = {
            track: {stay: track.run.phases(stay) for stay in stays if self.in_rows}
            for track, stays in self.stays.items()
        }
        self.crossings = {
            t: transfers.crossings_in(t, window, self.areas) if self.in_rows else [] for t in tracks
        }
        steps_across = (window.end - window.start) / min(track.step_length for track in tracks)
        is_dotted = self.in_rows and steps_across <= tokens.MOST_DOTTED_STEPS
        self.dots = {
            track: tokens.joined(
                tokens.tokens_in(t, self.phases[t], spans[t]) for t in track.replicas if is_dotted
            )
            for track in tracks
        }
        needs_steps = not (is_still and self.in_rows) or self._may_tell(with_strips)
        self.columns = {
            t: t.columns(window, _most_columns(track)) if needs_steps else []
            for track in tracks
            for t in track.replicas
        }
        self._sampled = {t: samples_of(t.run, self.columns[t]) for t in replicas}
        self.samples = {t: [*chain(*map(self._sampled.__getitem__, t.replicas))] for t in tracks}
        times_ms = (sample.ms for samples in self.samples.values() for sample in samples)
        self.top_ms = max([2 * max(track.shortest_step_ms for track in tracks), *times_ms])
        self.top_tokens = max(map(self._memory_top, tracks))
        self.waits: dict[Track, list[strips.Wait]] = {}
        self.queues: dict[Track, list[int]] = {}
        if max(len(track.served) for track in tracks) <= strips.MOST_NAMED_WAITS:
            self.waits = {
                t: strips.waits_of(t, t.run.stays_between(0, t.run.steps)) for t in replicas
            }
            self._depths = {t: 1 + max(strips.stacked(self.waits[t]), default=-1) for t in replicas}
        else:
            self.queues = {track: strips.queue_lengths(track, window) for track in replicas}
            self._depths = {track: max(lengths) for track, lengths in self.queues.items()}
        self.longest_queue = max(1, *self._depths.values())
        tells = {STEP_TIME: self._has_slow_steps, KV_BLOCKS: self._is_short_of_memory}
        self.telling = [
            strip
            for strip, test in tells.items()
            if (any(map(test, tracks)) if with_strips is None else with_strips)
        ]
        # The telling strips lie on top, so that the browser can cut the others off.
        in_order = sorted(tells, key=lambda strip: strip not in self.telling)
        self._bands = dict(zip(in_order, _STRIP_BANDS, strict=True))

    def _divide(self, lone: list[Track]) -> None:
        slots = max((track.run.scenario.slots for track in lone), default=1)
        self.rows = Rows.of(slots, max((bands.slots_used(t.run) for t in lone), default=1))
        shown = {fleet: bands.slots_shown(fleet) for fleet in self._fleets}
        most_rows = max([self.rows.own_rows, *map(sum, shown.values())])
        most_bars = max(sum(len(self.stays[t]) for t in each.replicas) for each in self.tracks)
        self.in_rows = most_rows <= MOST_ROWS and most_bars <= MOST_BARS
        self.areas = {track: bands.lone_area(track, self.rows, self.in_rows) for track in lone}
        most = max(chain([1], *shown.values()))
        for fleet, counts in shown.items():
            if not self.in_rows:  # Stacks compare only if all have one scale.
                counts = [most] * len(counts)
            self.areas |= bands.fleet_areas(fleet, counts, self.in_rows)

    def slots_band(self, track: Timeline) -> Band:
        """From its last replica's slots to its first one's."""
        first, last = self.areas[track.replicas[0]], self.areas[track.replicas[-1]]
        return SLOTS if isinstance(track, Track) else (last.band[0], first.band[1])

    def draw(self, track: Timeline, marked_step: int | None = None, replica: int = 0) -> LanePlot:
        """The marked step is one of that replica's."""
        drawing, window, samples = Drawing(), self.window, self.samples[track]
        for each in track.replicas:
            self._draw_replica(drawing, each)
        ticks, top = self._name_parts(drawing, track), self.slots_band(track)[1]
        tokens.draw_dots(drawing, track, self.dots[track], self.areas)
        transfers.draw_crossings(drawing, self.crossings[track], window, self.colours)
        strips.draw_arrivals(drawing, track, window, self.colours)
        strips.draw_step_times(drawing, track, samples, self._bands[STEP_TIME], self.top_ms)
        top_blocks = self.top_tokens / track.run.scenario.block_size
        strips.draw_memory(drawing, track, samples, self._bands[KV_BLOCKS], top_blocks)
        cuts = track.gaps.between(*window)
        for left, right in cuts if len(cuts) <= MOST_CUTS_DRAWN else ():
            drawing.box("cuts", left + (right - left) / 3, right - (right - left) / 3, 0, top)
        if marked_step is not None:
            marked = track.replicas[replica]
            band = (0, top) if marked is track else self._whole_band(marked)
            drawing.box("marker", marked.left(marked_step), marked.right(marked_step), *band)
        if window.start <= track.length <= window.end:
            drawing.add("finish", x=track.length)
        margin = (window.end - window.start) * 0.006  # Room for the marks on the very edges.
        x = axis(window.start - margin, window.end + margin, self._time_ticks(track))
        y = axis(0, top, ticks + [(middle_of(band), name) for name, band in self._bands.items()])
        lane: LanePlot = {
            **drawing.figure(x, y),  # type: ignore[typeddict-item]
            "side": track.side.key,
            "floors": {"none": _FLOORS[0], "telling": _FLOORS[len(self.telling)], "all": 0},
            "labels": [],
            "peaks": axis(0, top, [(middle_of(band), text) for text, band in self._peaks(track)]),
            "steps": step_columns([] if self.is_still else samples),
            "step_length": track.step_length,
            "dots_in_a_step": 1 + track.run.scenario.draft_tokens,
        }
        if self._fleets:
            names = (bands.name_of(fleet.run.replicas[-1]) for fleet in self._fleets)
            lane["longest_name"] = max(names, key=len)
        if track in self._fleets:
            lane["fleet"] = {
                "bands": [self._whole_band(each) for each in track.replicas],
                "router": bands.ROUTER_Y,
                "height": round((top - _FLOORS[0]) / (100 - _FLOORS[0]), 2),
            }
            lane["steps"]["replica"] = [
                t.run.index for t in track.replicas for _ in self._sampled[t] if not self.is_still
            ]
        return lane

    def _draw_replica(self, drawing: Drawing, track: Track) -> None:
        (band, slots, rows, queue), window = self.areas[track], self.window
        if self.in_rows:
            draw_rows(drawing, track, self.phases[track], window, rows, self.colours)
        else:
            draw_counts(drawing, track, self.columns[track], band, slots)
        if self.prefixes:
            self.prefixes.draw(drawing, track, self.phases[track], window, rows)
        elif track.run.only_prefills:
            name_prefills(drawing, track, self.phases[track], window, rows)
        if self.waits:
            strips.draw_waits(drawing, self.waits[track], self.longest_queue, queue, self.colours)
        else:
            strips.draw_queue_length(drawing, self.queues[track], window, self.longest_queue, queue)

    def _name_parts(self, drawing: Drawing, track: Timeline) -> Ticks:
        """Where two names would overprint, the browser keeps the earlier."""
        if isinstance(track, Track):
            area, queue = self.areas[track], (middle_of(strips.QUEUE), "queue")
            if self.in_rows:
                return [queue, *name_rows(drawing, track, self.window, self.rows)]
            return [queue, *reversed(name_counts(area.band, area.slots))]
        areas = {each: self.areas[each] for each in track.replicas}
        for each, area in areas.items() if self.in_rows else ():
            for x in step_edges(each, self.window):
                drawing.add("band_lines", x=x, bottom=area.band[0], top=area.band[1])
        return bands.name_bands(areas)

    def _whole_band(self, track: Track) -> Band:
        return self.areas[track].queue[0], self.areas[track].band[1]

    def _time_ticks(self, track: Timeline) -> Ticks:
        """Where gaps are cut short, round times would bunch up in them. Each gap's end is named."""
        gaps, window = track.gaps, self.window
        if cuts := gaps.between(*window):
            ends = [window.start, *(right for _, right in cuts if right <= window.end)]
            ends = ends[:: 1 + len(ends) // MOST_CUTS_NAMED]
            time = words.in_unit_of(gaps.time_ms(window.end))
            return [(at, time(gaps.time_ms(at))) for at in ends]
        ticks = time_ticks(gaps.time_ms(window.start), gaps.time_ms(window.end), track.unit)
        return [(gaps.place(at), text) for at, text in ticks]

    def _may_tell(self, with_strips: bool | None) -> bool:
        """From bounds alone. It may say yes where no strip tells, but never no where one does."""
        if with_strips is not None:
            return with_strips
        return any(
            self._stands_out(track, track.shortest_step_ms, each.longest_step_ms)
            or 2 * each.run.most_held_possible >= track.run.scenario.kv_blocks
            for track in self.tracks
            for each in track.replicas
        )

    def _has_slow_steps(self, track: Timeline) -> bool:
        times_ms = [sample.ms for sample in self.samples[track]] or [0]
        return self._stands_out(track, min(times_ms), max(times_ms))

    def _stands_out(self, track: Timeline, quickest_ms: float, slowest_ms: float) -> bool:
        """Where tokens are dots on a time axis, those already show a slow step."""
        is_plain_to_see = self.dots[track] and not track.in_steps
        return not is_plain_to_see and slowest_ms > _SLOW_STEP * quickest_ms

    def _is_short_of_memory(self, track: Timeline) -> bool:
        return 2 * self._most_held(track) >= track.run.scenario.kv_blocks

    def _most_held(self, track: Timeline) -> int:
        return max([1, *(sample.held for sample in self.samples[track])])

    def _memory_top(self, track: Timeline) -> int:
        """In tokens, since blocks may differ in size. A roomy pool would flatten the strip."""
        scenario = track.run.scenario
        blocks = scenario.kv_blocks if self._is_short_of_memory(track) else self._most_held(track)
        return scenario.block_size * blocks

    def _peaks(self, track: Timeline) -> list[tuple[str, Band]]:
        """The strips have no axes; these say how high each one reaches."""
        samples, pool = self.samples[track], track.run.scenario.kv_blocks
        if not samples:
            return []
        deepest = max(track.replicas, key=self._depths.__getitem__)
        held, slowest_ms = self._most_held(track), max(sample.ms for sample in samples)
        memory = f"{held} of {pool}" if pool <= min(2 * held, 999) else f"max {held:,}"
        return [
            (f"max {self._depths[deepest]:,}", self.areas[deepest].queue),
            (f"max {words.duration(slowest_ms)}", self._bands[STEP_TIME]),
            (memory, self._bands[KV_BLOCKS]),
        ]


def _most_columns(track: Timeline) -> int:
    return min(MOST_COLUMNS, max(LEAST_COLUMNS, 4 * MOST_COLUMNS // len(track.replicas)))
