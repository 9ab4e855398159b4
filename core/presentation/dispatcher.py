"""Turns each message from a page into its replies: on a server, in a notebook, or under Pyodide."""

import json
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from batchlab.core.errors import InputError, OptionError, SchedulerError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation import pictures
from batchlab.core.presentation.own_values import Own
from batchlab.core.presentation.state import Exhibit, State, fallbacks, resolve
from batchlab.core.scenarios.scenario import Scenario

T = TypeVar("T")

Message = Mapping[str, Any]  # From a browser, and so not to be trusted to have any shape.
Reply = Callable[..., None]  # Sends its keyword arguments, as one reply to a message.


class Dispatcher:
    """The method `on_steps` answers a message of the kind "steps", and so on.

    A subclass adds the kinds that only its host can answer, and may simulate somewhere else.
    """

    def __init__(
        self,
        send: Callable[[str], None],
        scenes: Callable[[], Mapping[str, Exhibit]],
        trace: Trace | None = None,
        own: tuple[Own, ...] = (),
    ) -> None:
        self.send, self.scenes, self.trace, self.own = send, scenes, trace, own

    async def answer(self, message: Message) -> None:
        reply = partial(self.reply_to, message)
        try:
            await getattr(self, f"on_{message['kind']}")(message, reply)
        except InputError as error:
            reply(error=told(error), header=getattr(error, "header", ()))

    def reply_to(self, message: Message, /, **fields: Any) -> None:
        self.send(json.dumps({"kind": message["kind"], "id": message.get("id"), **fields}))

    async def on_show(self, message: Message, reply: Reply) -> None:
        state, picture = await self.picture_or_fallback(message)
        reply(state=state.for_controls(), picture=picture)

    async def on_steps(self, message: Message, reply: Reply) -> None:
        state = self.state_of(message)
        asked = (state.scenario, state.settings, float(message["at"]))
        reply(steps=await self.simulated(pictures.steps_near, *asked))

    async def on_download(self, message: Message, reply: Reply) -> None:
        reply(text=await self.simulated(pictures.requests_table, self.state_of(message).scenario))

    def state_of(self, message: Message, own: tuple[Own, ...] | None = None) -> State:
        """A trace is set aside while its visitor looks at a preset."""
        trace = None if message.get("aside") else self.trace
        own = self.own_for(message) if own is None else own
        return resolve(message["query"], message.get("changes", ()), self.scenes(), trace, own)

    async def picture_or_fallback(self, message: Message) -> tuple[State, str]:
        """In place of a run that is too large, the page gets an earlier one, with an alert."""
        state = self.state_of(message)
        try:
            return state, await self.picture(state, bool(message.get("may_be_still")))
        except TooLargeError as error:
            asked = (message["query"], message.get("changes", ()))
            *earlier, defaults = fallbacks(*asked, self.scenes(), state, error)
        for state in earlier:
            with suppress(TooLargeError):
                return state, await self.picture(state)
        return defaults, await self.picture(defaults)

    def own_for(self, message: Message) -> tuple[Own, ...]:
        return self.own

    async def picture(self, state: State, may_be_still: bool = False) -> str:
        return await self.simulated(pictures.draw, state.scenario, state.settings, state.exhibit)

    async def simulated(self, work: Callable[..., T], scenario: Scenario, *args: Hashable) -> T:
        return work(scenario, *args, PAGE_LIMITS)


def told(error: InputError) -> str:
    """Options go by their labels, and a mistake in a scheduler comes with its file and line."""
    if isinstance(error, OptionError):
        return error.on_screen
    return error.with_place if isinstance(error, SchedulerError) else str(error)
