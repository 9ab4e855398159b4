"""One visitor: turns each message from their browser into replies. It knows nothing of Panel."""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from typing import Any

from batchlab.app import export, layouts, teaching
from batchlab.app.replies import layout_key, showing
from batchlab.app.serving import room, uploads, workers
from batchlab.app.serving.workers import BACKGROUND, LONG, QUICK, SMALL, Lane
from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.inputs.scenario import Scenario
from batchlab.core.inputs.traffic import Trace
from batchlab.core.page.state import State, fallbacks, past_the_limit, resolve
from batchlab.core.pictures import draw, explore
from batchlab.core.pictures.drawing import Json
from batchlab.core.pictures.seeds import standing
from batchlab.core.results.studies import Exploration, seed_study
from batchlab.core.results.sweeps import SweepRow, Task

SETTLE_S = 0.4  # Sweeps wait this long, so that a drag does not start one at every notch.
REST_S = 1  # And a seed's rank this long, so that stepping through values does not either.
REDRAW_S = 0.3
CROWD = 5  # If this many other pictures are asked for meanwhile, a whole class is at work.
SETTLE_IN_CROWD_S = 3

_log = logging.getLogger("batchlab")


class Visit:
    _pictures_asked = 0  # By all visitors together.

    def __init__(self, send: Callable[[str], None], trace: Trace | None = None) -> None:
        self._send, self.trace = send, trace
        self.state: State | None = None
        self._exploration: Exploration | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def receive(self, text: str) -> None:
        """A new message cancels whatever an earlier one of its kind is still doing."""
        message = json.loads(text)
        kind = message["kind"]
        if earlier := self._tasks.get(kind):
            earlier.cancel()
        if kind in _HANDLERS:
            self._tasks[kind] = asyncio.ensure_future(self._answer(message))

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def _answer(self, message: Json) -> None:
        def reply(**fields: Any) -> None:
            self._send(json.dumps({"kind": message["kind"], "id": message["id"], **fields}))

        try:
            await _HANDLERS[message["kind"]](self, message, reply)
        except InputError as error:
            reply(error=str(error))
        except Exception:
            _log.exception("A request failed")
            reply(error="The server could not do that; its log says why.")

    async def _show(self, message: Json, reply: Callable[..., None]) -> None:
        Visit._pictures_asked += 1
        state, picture = await self._picture_or_fallback(message)
        self.state, self._exploration = state, None
        html = None if message.get("layout") == layout_key(state) else await _layout(state)
        reply(**showing(state, picture, html))
        if state.view == "explore":
            await asyncio.sleep(0 if html else SETTLE_S)
            await self._explore(state, lambda more: reply(more=more))
        elif state.view == "compare" and "embed" not in state.query:
            await self._settle()
            if sentence := standing(await seed_study(state.scenario, _run_task)):
                reply(more={"standing": sentence})

    async def _settle(self) -> None:
        """A seed's rank costs fifty runs, so in a crowd it is only for those who stop to read."""
        before = Visit._pictures_asked
        await asyncio.sleep(REST_S)
        if Visit._pictures_asked - before >= CROWD:
            await asyncio.sleep(SETTLE_IN_CROWD_S)

    async def _picture_or_fallback(self, message: Json) -> tuple[State, str]:
        state = resolve(message["query"], message["changes"], teaching.exhibits(), self.trace)
        try:
            return state, await _picture(state)
        except TooLargeError as error:
            as_it_was, plain = fallbacks(message["query"], teaching.exhibits(), state, error)
        try:
            return as_it_was, await _picture(as_it_was)
        except TooLargeError:
            return plain, await _picture(plain)

    async def _explore(self, state: State, send: Callable[[Json], None]) -> None:
        drawn: dict[str, tuple[int, bool]] = {}
        next_redraw = 0.0

        def redraw() -> None:
            charts: Json = {}
            for name, study in exploration.studies.items():
                if drawn.get(name, (0, False)) != (study.tried, study.done):
                    drawn[name] = (study.tried, study.done)
                    charts |= explore.study_charts(name, study, state.settings)
            progress = exploration.progress
            send({"charts": charts, "progress": progress, "done": progress == 1})

        async def run(task: Task) -> list[SweepRow]:
            nonlocal next_redraw
            if time.monotonic() > next_redraw:
                redraw()
                next_redraw = time.monotonic() + REDRAW_S
            await asyncio.sleep(0)  # Cached results never wait, and others need a turn.
            return await _run_task(task)

        self._exploration = exploration = Exploration(state.scenario, state.settings.target, run)
        for name, why in exploration.skipped.items():
            send({"charts": explore.empty(name, why)})
        await exploration.run()
        redraw()

    async def _upload(self, message: Json, reply: Callable[..., None]) -> None:
        """The trace is kept only once it has been read and has run. No file at all removes it."""
        trace = None
        if "data" in message:
            rows = dict(message["query"]).get("requests")
            name = message["name"][:200]
            trace = await workers.private(LONG, uploads.read, message["data"], name, rows)
            state = resolve(message["query"], {"trace": None}, teaching.exhibits(), trace)
            try:
                await _picture(state)
            except TooLargeError as error:
                raise TooLargeError(past_the_limit(error, state.scenario)) from None
        self.trace = trace
        reply()

    async def _download(self, message: Json, reply: Callable[..., None]) -> None:
        state = resolve(message["query"], {}, teaching.exhibits(), self.trace)
        if message["what"] == "sweeps":
            if not self._exploration:
                raise InputError("The sweeps have not started yet.")
            reply(text=explore.exploration_csv(self._exploration))
        elif message["what"] == "requests":
            lanes = _fitting(state.scenario, QUICK, LONG)
            reply(text=await workers.within_limits(lanes, draw.requests_table, state.scenario))
        else:
            state = export.exportable(state)
            pictures = {axis: await _picture(s) for axis, s in export.on_each_axis(state).items()}
            reply(text=export.page(state, pictures, await _layout(state)))

    async def _address(self, message: Json, reply: Callable[..., None]) -> None:
        link = room.for_the_room(message["link"])
        reply(link=link, qr=room.qr_code(link), local=room.is_local(link))

    async def _ping(self, message: Json, reply: Callable[..., None]) -> None:
        reply()


_HANDLERS = {
    "show": Visit._show,
    "upload": Visit._upload,
    "download": Visit._download,
    "address": Visit._address,
    "ping": Visit._ping,
}


def _fitting(scenario: Scenario, *lanes: Lane) -> tuple[Lane, ...]:
    """Spares a worker from starting only to refuse. The last lane refuses for the page."""
    *smaller, largest = lanes
    return (*(lane for lane in smaller if scenario.requests <= lane.limits.requests), largest)


def _lanes_for(state: State) -> tuple[Lane, ...]:
    exhibit = state.exhibit
    if exhibit.picture == "knee" or exhibit.exercise == "most-slots":  # These make many runs.
        return (BACKGROUND, LONG)
    return (QUICK, LONG) if exhibit.picture == "inspect" else (SMALL, QUICK, LONG)


async def _layout(state: State) -> str:
    if state.view in ("lesson", "quiz"):  # Their texts quote the simulator.
        return await workers.shared(BACKGROUND, layouts.layout, state.view, state.scene)
    return layouts.layout(state.view, state.scene)


async def _picture(state: State) -> str:
    if state.view == "quiz":
        return "{}"
    arguments = (state.scenario, state.settings, state.exhibit)
    lanes = _fitting(state.scenario, *_lanes_for(state))
    return await workers.within_limits(lanes, draw.draw, *arguments)


async def _run_task(task: Task) -> list[SweepRow]:
    lanes = _fitting(task.scenario, BACKGROUND, LONG)
    return await workers.within_limits(lanes, draw.sweep_rows, task, can_wait=True)
