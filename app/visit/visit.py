"""One visitor of a server or a notebook, whose runs go to the workers."""

import asyncio
import base64
import itertools
import json
import logging
import re
import zlib
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import urljoin

from batchlab.app.export import html_file
from batchlab.app.lesson import teaching
from batchlab.app.page import runtime
from batchlab.app.page.replies import layout_key, showing
from batchlab.app.visit import drawing, room, uploads, watched
from batchlab.app.workers import queues
from batchlab.app.workers.queues import BACKGROUND, LONG, QUICK
from batchlab.core.errors import SchedulerError, TooLargeError
from batchlab.core.inputs.options import CODE_OPTIONS, OPTIONS
from batchlab.core.presentation import pictures
from batchlab.core.presentation.charts.seeds import standing
from batchlab.core.presentation.dispatcher import Dispatcher, Message, Reply, told
from batchlab.core.presentation.own_values import Own
from batchlab.core.presentation.standalone import NOTHING_PACKED
from batchlab.core.presentation.state import State, past_the_limit, resolve
from batchlab.core.presentation.views import explore
from batchlab.core.presentation.views.inspect import NOT_YET
from batchlab.core.presentation.views.real_run import fitted
from batchlab.core.results.studies import seed_study
from batchlab.core.scenarios.model_configs import read_config
from batchlab.core.scenarios.scenario import Scenario

T = TypeVar("T")

SETTLE_S = 0.4  # Sweeps and spare pictures wait this long, or a drag would start one at each notch.
REST_S = 1  # And a seed's rank this long, so that stepping through values does not either.
EXECUTION_S = 0.4  # A step waits this long for its token ids, and else they follow it.
CROWD = 5  # If this many other pictures are asked for meanwhile, a whole class is at work.
SETTLE_IN_CROWD_S = 3
CLASS = 20  # With this many visitors, what they would all need in Explore is made beforehand.
MOST_OWN = 8
QUICK_UPLOAD_BYTES = 100_000
DEFLATE_LEVEL = 3  # Level 5 takes the event loop twice as long, and saves under a tenth.

_DOWNLOADS = ("page", "requests", "sweeps")

_log = logging.getLogger("batchlab")


class Visit(Dispatcher):
    _pictures_asked = 0  # By all visitors together.
    _arrivals = itertools.count(1)
    _preparing: asyncio.Task[None]  # It outlasts the visit that starts it.

    def __init__(self, send: Callable[[str], None]) -> None:
        super().__init__(send, teaching.exhibits)
        self.state: State | None = None
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._executing: tuple[object, ...] = ()

    def receive(self, text: str | bytes) -> None:
        """A new message cancels whatever an earlier one for the same thing is still doing."""
        message = json.loads(text)
        thing = f"answer to {message['kind']}{message.get('what', '')}"
        if hasattr(self, f"on_{message['kind']}") and message.get("what", "") in ("", *_DOWNLOADS):
            self._start(thing, self.answer(message))

    def _start(self, thing: str, work: Coroutine[Any, Any, Any]) -> None:
        if earlier := self._tasks.get(thing):
            earlier.cancel()
        self._tasks[thing] = task = asyncio.ensure_future(work)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # Mark it seen.

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def answer(self, message: Message) -> None:
        try:
            await super().answer(message)
        except Exception:
            _log.exception("A request failed")
            self.reply_to(message, error="The server could not do that; its log says why.")

    def own_for(self, message: Message) -> tuple[Own, ...]:
        return self.own + watched.current()

    async def simulated(self, work: Callable[..., T], scenario: Scenario, *args: Hashable) -> T:
        return await queues.simulated(scenario, drawing.BY_SIZE, work, scenario, *args)

    async def on_show(self, message: Message, reply: Reply) -> None:
        Visit._pictures_asked += 1
        if "watch" not in self._tasks:
            self._start("watch", watched.on_each_save(lambda: self.send('{"kind": "stale"}')))
            if next(Visit._arrivals) == CLASS:
                Visit._preparing = asyncio.ensure_future(drawing.prepare_explore())
        state, picture = await self.picture_or_fallback(message)
        is_same_question = self.state and _question(self.state) == _question(state)
        self.state = state
        html = None if message.get("layout") == layout_key(state) else await drawing.layout(state)
        reply(**showing(state, picture, html))
        if message.get("may_be_still") and drawing.can_be_still(state):
            await asyncio.sleep(SETTLE_S)
            if spare := await drawing.spare_picture(state):
                reply(spare=spare)  # So a hall that presses Play at once asks for nothing.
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
            if sentence := standing(await seed_study(state.scenario, drawing.run_experiment)):
                reply(more=pictures.as_json({"standing": sentence}))

    async def _settle(self) -> None:
        """A seed's rank costs fifty runs, so in a crowd it is only for those who stop to read."""
        before = Visit._pictures_asked
        await asyncio.sleep(REST_S)
        if Visit._pictures_asked - before >= CROWD:
            await asyncio.sleep(SETTLE_IN_CROWD_S)

    async def picture_or_fallback(self, message: Message) -> tuple[State, str]:
        try:
            return await super().picture_or_fallback(message)
        except SchedulerError as error:
            alert = f"{told(error)} Until that is mended, the engine's own rule is shown."
        own = self.own_for(message)
        usual = {name: OPTIONS[name].default for name in CODE_OPTIONS}
        others = (each._replace(value=usual.get(each.option, each.value)) for each in own)
        state = self.state_of(message, tuple(others))
        return replace(state, alerts=(*state.alerts, alert)), await self.picture(state)

    async def picture(self, state: State, may_be_still: bool = False) -> str:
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

    async def on_upload(self, message: Message, reply: Reply) -> None:
        """The trace is kept only once it has been read and has run. No file at all removes it."""
        trace = None
        if "data" in message:
            query = dict(message["query"])
            files = [(file["name"], file["data"]) for file in (*message.get("more", ()), message)]
            queue = QUICK if sum(len(data) for _, data in files) <= QUICK_UPLOAD_BYTES else LONG
            asked = (files, query.get("requests"), query.get("columns"))
            trace = await queues.private(queue, uploads.read, *asked)
            own = self.own_for(message)
            state = resolve(message["query"], {"trace": None}, self.scenes(), trace, own)
            try:
                await drawing.picture(state)
            except TooLargeError as error:
                raise TooLargeError(past_the_limit(error, state.scenario)) from None
        self.trace = trace
        reply(is_benchmark=bool(trace and (trace.summary or trace.others)))

    async def on_model(self, message: Message, reply: Reply) -> None:
        """A config joins this visitor's menu of models, under its file's name."""
        name = re.sub(r"[,:\s]+", " ", message["name"][:60]).strip()
        model = read_config(base64.b64decode(message["data"]), name)
        others = (each for each in self.own if each.name != str(model))
        self.own = (*others, Own("model", str(model), model))[-MOST_OWN:]
        reply(name=str(model))

    async def on_fit(self, message: Message, reply: Reply) -> None:
        scenario = self.state_of(message).scenario
        reply(**await queues.simulated(scenario, (LONG,), fitted, scenario))

    async def on_download(self, message: Message, reply: Reply) -> None:
        if message["what"] == "requests":
            await super().on_download(message, reply)
        elif message["what"] == "sweeps":
            state = self.state_of(message)
            run = drawing.run_experiment
            reply(text=await explore.sweeps_csv(state.scenario, state.settings, run))
        else:
            saved = html_file.exportable(self.state_of(message))
            drawn = [await drawing.finished_picture(each) for _, each in html_file.variants(saved)]
            # A file has no address of its own, against which a path on this server would resolve.
            python = urljoin(room.for_the_room(message["link"]), runtime.address())
            reply(text=html_file.page(saved, drawn, await drawing.layout(saved), python))

    async def on_address(self, message: Message, reply: Reply) -> None:
        link = room.for_the_room(message["link"])
        reply(link=link, qr=room.qr_code(link), local=room.is_local(link))

    async def on_python(self, message: Message, reply: Reply) -> None:
        """What a browser needs to run its visitor's code itself. That code is never sent here."""
        reply(**runtime.setup(NOTHING_PACKED, runtime.address()))

    async def on_ping(self, message: Message, reply: Reply) -> None:
        reply()


def deflated(reply: str) -> bytes:
    return zlib.compress(reply.encode(), DEFLATE_LEVEL)


def _question(state: State) -> tuple[str, str]:
    return state.view, state.settings.question


def _run_on_show(state: State) -> tuple[object, ...]:
    return state.scenario, state.settings.side, state.settings.sampler
