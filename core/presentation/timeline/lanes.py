"""A lane is one side's timeline. Lanes that are drawn together share every scale."""

from batchlab.core import words
from batchlab.core.presentation.drawing import Drawing, axis, time_ticks
from batchlab.core.presentation.messages import LanePlot
from batchlab.core.presentation.timeline import strips, tokens
from batchlab.core.presentation.timeline.samples import samples_of, step_columns
from batchlab.core.presentation.timeline.slots import (
    MOST_BARS,
    MOST_ROWS,
    Band,
    Rows,
    Stays,
    Ticks,
    draw_counts,
    draw_rows,
    middle_of,
)
from batchlab.core.presentation.timeline.track import Track, Window

MOST_COLUMNS = 300
MOST_CUTS_NAMED, MOST_CUTS_DRAWN = 30, 150

STEP_TIME, KV_BLOCKS = "step time", "KV blocks"
_STRIP_BANDS: tuple[Band, ...] = ((12.5, 23.5), (0, 10.5))
_FLOORS = (24, 11.5, 0)  # Where a lane ends with no strip, with one and with both.
_SLOW_STEP = 1.5  # Times the window's quickest.


class Lanes:
    def __init__(
        self,
        tracks: list[Track],
        window: Window,
        with_strips: bool | None = None,
        is_still: bool = False,
    ) -> None:
        """Unless `with_strips` says otherwise, a strip shows if it has something to say. Still
        lanes go through their steps one by one only if such a strip may need that."""
        self.tracks, self.window, self.is_still = tracks, window, is_still
        spans = {track: track.steps_in(window) for track in tracks}
        self.stays = {t: t.run.stays_between(span.start, span.stop) for t, span in spans.items()}
        used = 1 + max(max(track.run.stays.column("slot"), default=0) for track in tracks)
        self.rows = Rows.of(max(track.run.scenario.slots for track in tracks), used)
        most_bars = max(map(len, self.stays.values()))
        self.in_rows = self.rows.own_rows <= MOST_ROWS and most_bars <= MOST_BARS
        self.phases: dict[Track, Stays] = {
            track: {stay: track.run.phases(stay) for stay in stays if self.in_rows}
            for track, stays in self.stays.items()
        }
        steps_across = (window.end - window.start) / min(track.step_length for track in tracks)
        is_dotted = self.in_rows and steps_across <= tokens.MOST_DOTTED_STEPS
        self.dots = {
            t: tokens.tokens_in(t, self.phases[t], span) if is_dotted else {}
            for t, span in spans.items()
        }
        needs_steps = not (is_still and self.in_rows) or self._may_tell(with_strips)
        self.columns = {t: t.columns(window, MOST_COLUMNS) if needs_steps else [] for t in tracks}
        self.samples = {track: samples_of(track.run, self.columns[track]) for track in tracks}
        times_ms = (sample.ms for samples in self.samples.values() for sample in samples)
        self.top_ms = max([2 * max(track.shortest_step_ms for track in tracks), *times_ms])
        self.top_tokens = max(map(self._memory_top, tracks))
        self.waits: dict[Track, list[strips.Wait]] = {}
        self.queues: dict[Track, list[int]] = {}
        if max(len(track.served) for track in tracks) <= strips.MOST_NAMED_WAITS:
            self.waits = {
                t: strips.waits_of(t, t.run.stays_between(0, t.run.steps)) for t in tracks
            }
            depths = [level + 1 for waits in self.waits.values() for level in strips.stacked(waits)]
        else:
            self.queues = {track: strips.queue_lengths(track, window) for track in tracks}
            depths = [max(lengths) for lengths in self.queues.values()]
        self.longest_queue = max([1, *depths])
        tells = {STEP_TIME: self._has_slow_steps, KV_BLOCKS: self._is_short_of_memory}
        self.telling = [
            strip
            for strip, test in tells.items()
            if (any(map(test, tracks)) if with_strips is None else with_strips)
        ]
        # The telling strips lie on top, so that the browser can cut the others off.
        in_order = sorted(tells, key=lambda strip: strip not in self.telling)
        self._bands = dict(zip(in_order, _STRIP_BANDS, strict=True))

    def draw(self, track: Track, marked_step: int | None = None) -> LanePlot:
        drawing, window, samples = Drawing(), self.window, self.samples[track]
        if self.in_rows:
            ticks = draw_rows(drawing, track, self.phases[track], window, self.rows)
            tokens.draw_dots(drawing, track, self.dots[track], self.rows.bands(track))
        else:
            ticks = draw_counts(drawing, track, self.columns[track], self.rows)
        if self.waits:
            strips.draw_waits(drawing, self.waits[track], self.longest_queue)
        else:
            strips.draw_queue_length(drawing, self.queues[track], window, self.longest_queue)
        strips.draw_arrivals(drawing, track, window)
        strips.draw_step_times(drawing, track, samples, self._bands[STEP_TIME], self.top_ms)
        top_blocks = self.top_tokens / track.run.scenario.block_size
        strips.draw_memory(drawing, track, samples, self._bands[KV_BLOCKS], top_blocks)
        cuts = track.gaps.between(*window)
        for left, right in cuts if len(cuts) <= MOST_CUTS_DRAWN else ():
            drawing.box("cuts", left + (right - left) / 3, right - (right - left) / 3, 0, 100)
        if marked_step is not None:
            drawing.box("marker", track.left(marked_step), track.right(marked_step), 0, 100)
        if window.start <= track.length <= window.end:
            drawing.add("finish", x=track.length)
        margin = (window.end - window.start) * 0.006  # Room for the marks on the very edges.
        named = {"queue": strips.QUEUE, **self._bands}
        x = axis(window.start - margin, window.end + margin, self._time_ticks(track))
        y = axis(0, 100, ticks + [(middle_of(band), name) for name, band in named.items()])
        return {
            **drawing.figure(x, y),
            "side": track.side.key,
            "floors": {"none": _FLOORS[0], "telling": _FLOORS[len(self.telling)], "all": 0},
            "labels": [],
            "peaks": axis(0, 100, [(middle_of(band), text) for text, band in self._peaks(track)]),
            "steps": step_columns([] if self.is_still else samples),
            "step_length": track.step_length,
            "dots_in_a_step": 1 + track.run.scenario.draft_tokens,
        }

    def _time_ticks(self, track: Track) -> Ticks:
        """Where gaps are cut short, round times would bunch up in them. Each gap's end is named."""
        gaps, window = track.gaps, self.window
        if cuts := gaps.between(*window):
            ends = [window.start, *(right for _, right in cuts if right <= window.end)]
            ends = ends[:: 1 + len(ends) // MOST_CUTS_NAMED]
            return [(at, words.duration(gaps.time_ms(at))) for at in ends]
        ticks = time_ticks(gaps.time_ms(window.start), gaps.time_ms(window.end), track.unit)
        return [(gaps.place(at), text) for at, text in ticks]

    def _may_tell(self, with_strips: bool | None) -> bool:
        """From bounds alone. It may say yes where no strip tells, but never no where one does."""
        if with_strips is not None:
            return with_strips
        return any(
            self._stands_out(track, track.shortest_step_ms, track.longest_step_ms)
            or 2 * track.run.most_held_possible >= track.run.scenario.kv_blocks
            for track in self.tracks
        )

    def _has_slow_steps(self, track: Track) -> bool:
        times_ms = [sample.ms for sample in self.samples[track]] or [0]
        return self._stands_out(track, min(times_ms), max(times_ms))

    def _stands_out(self, track: Track, quickest_ms: float, slowest_ms: float) -> bool:
        """Where tokens are dots on a time axis, those already show a slow step."""
        is_plain_to_see = self.dots[track] and not track.in_steps
        return not is_plain_to_see and slowest_ms > _SLOW_STEP * quickest_ms

    def _is_short_of_memory(self, track: Track) -> bool:
        return 2 * self._most_held(track) >= track.run.scenario.kv_blocks

    def _most_held(self, track: Track) -> int:
        return max([1, *(sample.held for sample in self.samples[track])])

    def _memory_top(self, track: Track) -> int:
        """In tokens, since blocks may differ in size. A roomy pool would flatten the strip."""
        scenario = track.run.scenario
        blocks = scenario.kv_blocks if self._is_short_of_memory(track) else self._most_held(track)
        return scenario.block_size * blocks

    def _peaks(self, track: Track) -> list[tuple[str, Band]]:
        """The strips have no axes; these say how high each one reaches."""
        samples, pool = self.samples[track], track.run.scenario.kv_blocks
        if not samples:
            return []
        if self.waits:
            queue = max(strips.stacked(self.waits[track]), default=-1) + 1
        else:
            queue = max(self.queues[track])
        held, slowest_ms = self._most_held(track), max(sample.ms for sample in samples)
        memory = f"{held} of {pool}" if pool <= min(2 * held, 999) else f"max {held:,}"
        return [
            (f"max {queue:,}", strips.QUEUE),
            (f"max {words.duration(slowest_ms)}", self._bands[STEP_TIME]),
            (memory, self._bands[KV_BLOCKS]),
        ]
