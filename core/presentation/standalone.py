"""What a page calls under Pyodide: an export in place of a server, and the Lab for its code."""

import json
import signal
import sys
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.coursework.marked_source import MarkedSource
from batchlab.core.coursework.marking import mark
from batchlab.core.coursework.stuck import Watchdog, line_of_no_progress
from batchlab.core.errors import InputError, SchedulerError, TooLargeError
from batchlab.core.inputs.hardware import Model
from batchlab.core.inputs.limits import PAGE_LIMITS, Limits
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.dispatcher import Dispatcher, Message, Reply
from batchlab.core.presentation.last_run import forget
from batchlab.core.presentation.own_values import IN_THE_LAB, Own
from batchlab.core.presentation.state import Exhibit, State
from batchlab.core.results.comparison import Comparison, compare
from batchlab.core.results.studies import finish
from batchlab.core.scenarios.scenario import Scenario

NOTHING_PACKED = '{"scenes": {}, "trace": null, "own": []}'

_IN_THE_EDITOR = "your scheduler"
_OWN_KINDS = {"scheduler": SchedulerSource, "router": SchedulerSource, "model": Model}


class Standalone(Dispatcher):
    """Only here may a message bring code to run: it is the visitor's own, in their own browser."""

    def __init__(self, packed: str) -> None:
        """`packed` is the JSON that `pack` wrote."""
        saved = json.loads(packed, object_hook=_with_tuples)
        scenes = {name: Exhibit(**exhibit) for name, exhibit in saved["scenes"].items()}
        trace = saved["trace"] and _trace(saved["trace"])
        own = (Own(kind, name, _OWN_KINDS[kind](**fields)) for kind, name, fields in saved["own"])
        self._replies: list[str] = []
        super().__init__(self._replies.append, lambda: scenes, trace, tuple(own))

    def answer_now(self, message: str) -> str:
        try:
            finish(self.answer(json.loads(message)))
            return self._replies.pop()
        finally:  # Or a line that was not ended would turn up in the next run's output.
            sys.stdout.flush()
            sys.stderr.flush()

    def own_for(self, message: Message) -> tuple[Own, ...]:
        """Where the code is None, a built-in rule stands in, so the reference keeps its scale."""
        if "code" not in message:
            return self.own
        lower = None if message["code"] is None else _source(message["code"])
        return (*self.own, Own(IN_THE_LAB, "lab", lower))

    async def on_mark(self, message: Message, reply: Reply) -> None:
        """Unlike `grade`, it has only the students' seeds, and so can show where a file stopped."""
        stopped: list[Scenario] = []

        def run(scenario: Scenario, limits: Limits) -> Comparison:
            try:
                return compare(scenario, limits=limits)
            except InputError:
                stopped.append(scenario)
                raise

        result = mark(_source(message["code"]), CHALLENGES[message["challenge"]], runner=run)
        if stopped:
            result = replace(result, line=_line(result.error, result.line, stopped[0]))
        reply(mark=asdict(result) | {"stopped_on": stopped[0].seed if stopped else None})

    async def on_show(self, message: Message, reply: Reply) -> None:
        if message.get("code") is None:
            await super().on_show(message, reply)
        else:
            await self._show_in_the_lab(message, reply)

    async def _show_in_the_lab(self, message: Message, reply: Reply) -> None:
        """After a mistake the reference is still drawn, above a copy of it that the page hides."""
        if message.get("afresh"):
            forget()  # So that what the code prints is printed again.
        state = self.state_of(message)
        try:
            reply(state=state.for_controls(), picture=await self.picture(state))
            return
        except SchedulerError as error:
            sentence, line = error.sentence, _line(error.sentence, error.line, state.scenario)
        except TooLargeError:
            sentence, line = "The run takes far too many steps; do more in each.", None
        mistake = {"sentence": sentence, "line": line}
        await super().on_show({**message, "code": None}, partial(reply, mistake=mistake))


def watch_for_endless_loops() -> None:
    """For a host that then sends SIGINT many times a second."""
    signal.signal(signal.SIGINT, Watchdog("your"))  # Its scheduler, or its router.


def pack(state: State) -> str:
    """What a `Standalone` must know besides the query."""
    saved = {
        "scenes": {state.scene: vars(state.exhibit)} if state.scene else {},
        "trace": state.scenario.trace,
        "own": [(each.option, each.name, vars(each.value)) for each in state.own],
    }
    return json.dumps(saved, separators=(",", ":"), default=vars)


def _trace(fields: dict[str, Any]) -> Trace:
    others = tuple(map(_trace, fields.pop("others")))
    return Trace(**fields, others=others)


def _source(code: str) -> SchedulerSource:
    return MarkedSource(_IN_THE_EDITOR, code)


def _line(sentence: str, line: int | None, scenario: Scenario) -> int | None:
    if line or "the run stops" not in sentence:
        return line
    return line_of_no_progress(_IN_THE_EDITOR, partial(compare, scenario, limits=PAGE_LIMITS))


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has only lists, and the frozen records need hashable fields."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {name: frozen(value) for name, value in fields.items()}
