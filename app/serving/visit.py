"""One visitor: turns each message from their browser into replies. It knows nothing of Panel."""

import asyncio
import base64
import json
import logging
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from batchlab.app.serving import drawing, queues, room, uploads, watched
from batchlab.app.serving.queues import BACKGROUND, LONG, QUICK
from batchlab.app.serving.runs import simulated
from batchlab.app.web import export, runtime, teaching
from batchlab.app.web.replies import layout_key, showing
from batchlab.core.errors import InputError, SchedulerError, TooLargeError
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation import pictures
from batchlab.core.presentation.charts.seeds import standing
from batchlab.core.presentation.own_values import Own
from batchlab.core.presentation.standalone import NOTHING_PACKED
from batchlab.core.presentation.state import State, fallbacks, past_the_limit, resolve
from batchlab.core.presentation.views import explore
from batchlab.core.presentation.views.inspect import NOT_YET
from batchlab.core.presentation.views.real_run import fitted
from batchlab.core.results.studies import Exploration, seed_study
from batchlab.core.scenarios.model_configs import read_config

Message = dict[str, Any]  # From a browser, and so not to be trusted to have any shape.

SETTLE_S = 0.4  # Sweeps wait this long, so that a drag does not start one at every notch.
REST_S = 1  # And a seed's rank this long, so that stepping through values does not either.
EXECUTION_S = 0.4  # A step waits this long for its token ids, and else they follow it.
CROWD = 5  # If this many other pictures are asked for meanwhile, a whole class is at work.
SETTLE_IN_CROWD_S = 3
MOST_OWN = 8
QUICK_UPLOAD_BYTES = 100_000

_DOWNLOADS = ("page", "requests", "sweeps")

_log = logging.getLogger("batchlab")


class Visit:
    _pictures_asked = 0  # By all visitors together.

    def __init__(self, send: Callable[[str], None], trace: Trace | None = None) -> None:
        self._send, self.trace = send, trace
        self.own: tuple[Own, ...] = ()
        self.state: State | None = None
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._executing: tuple[object, ...] = ()

    def receive(self, text: str | bytes) -> None:
        """A new message cancels whatever an earlier one for the same thing is still doing."""
        message = json.loads(text)
        thing = f"answer to {message['kind']}{message.get('what', '')}"
        if message["kind"] in _HANDLERS and message.get("what", "") in ("", *_DOWNLOADS):
            self._start(thing, self._answer(message))

    def _start(self, thing: str, work: Coroutine[Any, Any, Any]) -> None:
        if earlier := self._tasks.get(thing):
            earlier.cancel()
        self._tasks[thing] = task = asyncio.ensure_future(work)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # Mark it seen.

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def _answer(self, message: Message) -> None:
        def reply(**fields: Any) -> None:
            self._send(json.dumps({"kind": message["kind"], "id": message["id"], **fields}))

        try:
            await _HANDLERS[message["kind"]](self, message, reply)
        except InputError as error:
            reply(error=str(error), header=getattr(error, "header", ()))
        except Exception:
            _log.exception("A request failed")
            reply(error="The server could not do that; its log says why.")

    async def _show(self, message: Message, reply: Callable[..., None]) -> None:
        Visit._pictures_asked += 1
        if "watch" not in self._tasks:
            self._start("watch", watched.on_each_save(lambda: self._send('{"kind": "stale"}')))
        state, picture = await self._picture_or_fallback(message)
        is_same_question = self.state and _question(self.state) == _question(state)
        self.state = state
        html = None if message.get("layout") == layout_key(state) else await drawing.layout(state)
        reply(**showing(state, picture, html))
        if state.view == "explore":
            await asyncio.sleep(SETTLE_S if is_same_question else 0)
            await drawing.explore(state, lambda more: reply(more=more))
        elif state.view == "inspect":
            executed = await asyncio.shield(self._tasks["execution"])
            if (whole := await drawing.step(state, executed)) != picture:
                reply(more=whole)
        elif state.layout == "compare" and state.query.get("rows") == "all":
            if state.scenario.has_own_sides:
                return  # The rank is of the speed-up, which other sides may not be about.
            await self._settle()
            if sentence := standing(await seed_study(state.scenario, drawing.run_job)):
                reply(more=pictures.as_json({"standing": sentence}))

    async def _settle(self) -> None:
        """A seed's rank costs fifty runs, so in a crowd it is only for those who stop to read."""
        before = Visit._pictures_asked
        await asyncio.sleep(REST_S)
        if Visit._pictures_asked - before >= CROWD:
            await asyncio.sleep(SETTLE_IN_CROWD_S)

    def _state_of(self, message: Message, own: tuple[Own, ...] | None = None) -> State:
        """A trace is set aside while its visitor looks at a preset."""
        trace = None if message.get("aside") else self.trace
        own = own or self.own + watched.current()
        return resolve(
            message["query"], message.get("changes", ()), teaching.exhibits(), trace, own
        )

    async def _picture_or_fallback(self, message: Message) -> tuple[State, str]:
        state, asked = self._state_of(message), (message["query"], message["changes"])
        try:
            return state, await self._picture(state, bool(message.get("may_be_still")))
        except SchedulerError as error:
            others = (
                o._replace(value="engine") if o.option == "scheduler" else o for o in state.own
            )
            state = self._state_of(message, tuple(others))
            told = f"{error.place}: " * bool(error.place) + error.sentence
            alerts = (
                *state.alerts,
                f"{told} Until that is mended, the engine's own rule is shown.",
            )
            return replace(state, alerts=alerts), await self._picture(state)
        except TooLargeError as error:
            *earlier, defaults = fallbacks(*asked, teaching.exhibits(), state, error)
        for state in earlier:
            with suppress(TooLargeError):
                return state, await self._picture(state)
        return defaults, await self._picture(defaults)

    async def _picture(self, state: State, may_be_still: bool = False) -> str:
        """A run's execution is a task of its own, so that stepping on does not cancel it."""
        if state.exhibit.picture != "inspect":
            return await drawing.picture(state, may_be_still)
        if self._executing != _run_on_show(state):
            self._executing = _run_on_show(state)
            self._start("execution", drawing.execution(state))
        execution = self._tasks["execution"]
        if not execution.done():
            await asyncio.wait([execution], timeout=0 if BACKGROUND.is_behind else EXECUTION_S)
        return await drawing.step(state, execution.result() if execution.done() else NOT_YET)

    async def _upload(self, message: Message, reply: Callable[..., None]) -> None:
        """The trace is kept only once it has been read and has run. No file at all removes it."""
        trace = None
        if "data" in message:
            query, name = dict(message["query"]), message["name"][:200]
            asked = (message["data"], name, query.get("requests"), query.get("columns"))
            queue = QUICK if len(message["data"]) <= QUICK_UPLOAD_BYTES else LONG
            trace = await queues.private(queue, uploads.read, *asked)
            own = self.own + watched.current()
            state = resolve(message["query"], {"trace": None}, teaching.exhibits(), trace, own)
            try:
                await drawing.picture(state)
            except TooLargeError as error:
                raise TooLargeError(past_the_limit(error, state.scenario)) from None
        self.trace = trace
        reply()

    async def _model(self, message: Message, reply: Callable[..., None]) -> None:
        """A config joins this visitor's menu of models, under its file's name."""
        name = re.sub(r"[,:\s]+", " ", message["name"][:60]).strip()
        model = read_config(base64.b64decode(message["data"]), name)
        others = (each for each in self.own if each.name != str(model))
        self.own = (*others, Own("model", str(model), model))[-MOST_OWN:]
        reply(name=str(model))

    async def _fit(self, message: Message, reply: Callable[..., None]) -> None:
        scenario = self._state_of(message).scenario
        reply(**await simulated(scenario, (LONG,), fitted, scenario))

    async def _download(self, message: Message, reply: Callable[..., None]) -> None:
        state = self._state_of(message)
        if message["what"] == "sweeps":
            exploration = Exploration(state.scenario, state.settings.target, drawing.run_job)
            await exploration.run()
            reply(text=explore.exploration_csv(exploration))
        elif message["what"] == "requests":
            scenario = state.scenario
            reply(text=await simulated(scenario, (QUICK, LONG), pictures.requests_table, scenario))
        else:
            saved = export.exportable(state)
            drawn = [await drawing.finished_picture(each) for _, each in export.variants(saved)]
            reply(text=export.page(saved, drawn, await drawing.layout(saved)))

    async def _steps(self, message: Message, reply: Callable[..., None]) -> None:
        state = self._state_of(message)
        asked = (state.scenario, state.settings, float(message["at"]))
        reply(steps=await simulated(state.scenario, drawing.BY_SIZE, pictures.steps_near, *asked))

    async def _address(self, message: Message, reply: Callable[..., None]) -> None:
        link = room.for_the_room(message["link"])
        reply(link=link, qr=room.qr_code(link), local=room.is_local(link))

    async def _python(self, message: Message, reply: Callable[..., None]) -> None:
        """What a browser needs to run its visitor's code itself. That code is never sent here."""
        reply(**runtime.setup(NOTHING_PACKED, runtime.address()))

    async def _ping(self, message: Message, reply: Callable[..., None]) -> None:
        reply()


_HANDLERS = {
    "show": Visit._show,
    "upload": Visit._upload,
    "model": Visit._model,
    "fit": Visit._fit,
    "download": Visit._download,
    "steps": Visit._steps,
    "address": Visit._address,
    "python": Visit._python,
    "ping": Visit._ping,
}


def _question(state: State) -> tuple[str, str]:
    return state.view, state.settings.question


def _run_on_show(state: State) -> tuple[object, ...]:
    return state.scenario, state.settings.side, state.settings.sampler
