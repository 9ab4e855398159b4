"""Marks a file that runs in the sandbox: tells it the news, and checks and makes its calls."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from wasmtime import WasmtimeError

from batchlab.app.grading.sandbox.instance import FUEL_PER_SECOND, Instance
from batchlab.app.grading.sandbox.news import FleetNews, StepNews
from batchlab.core.coursework.challenges import FIRST_SEED, Challenge
from batchlab.core.coursework.marking import LIMITS
from batchlab.core.errors import SchedulerError, TimeUpError
from batchlab.core.inputs.options import CODE_OPTIONS, SIDE_OPTIONS
from batchlab.core.results.comparison import Comparison, compare
from batchlab.core.simulator.fleet.views import Replica
from batchlab.core.simulator.step import Request, Step

_ONE_CALLS_SHARE = 0.15  # Of the time limit. By default that is 3 s, as on the page.
_LONGEST_SENTENCE = 500
_CRASHED = "It crashed the Python that it ran in."
_TRAPS = {  # By what Wasmtime says.
    "unknown import": "It reached for something outside the sandbox.",
    "call stack exhausted": "A function kept calling itself until there was no stack left.",
}
_NO_REPLY = (WasmtimeError, ValueError, RecursionError)  # It was stopped, or did not send JSON.


class SandboxedFile:
    """One file on one challenge. Each run has a fresh Python, and they share the time limit."""

    def __init__(
        self, build: Path, text: str, challenge: Challenge, seconds: float, memory_mb: int
    ) -> None:
        self._build, self._text, self._challenge = build, text, challenge
        self._seconds, self._memory_mb = seconds, memory_mb
        self._instance = Instance(build, memory_mb)
        self._fuel = round(seconds * FUEL_PER_SECOND)
        self._fuel_per_call = round(self._fuel * _ONE_CALLS_SHARE)

    def load(self, seed: int = FIRST_SEED) -> None:
        """The guest is told the server's options, and none of the traffic's."""
        options = self._challenge.scenario(None, seed).sides[1].scenario.to_dict()
        server = {n: v for n, v in options.items() if n in SIDE_OPTIONS and n not in CODE_OPTIONS}
        self.close()
        self._instance = Instance(self._build, self._memory_mb)
        self._sent: list[tuple[object, ...]] = []
        self._news, self._fleet_news = StepNews(), FleetNews()
        self._turns: list[Any] = []
        self._mistake: SchedulerError | None = None
        self._ask("load", self._text, self._challenge.function, server)

    def run(self, seed: int) -> Comparison:
        self.load(seed)
        stand_in = self._route if self._challenge.function == "route" else self._schedule
        try:
            return compare(self._challenge.scenario(stand_in, seed), limits=LIMITS)
        except SchedulerError as error:
            # The engine takes this module for the scheduler's file, and blames a line of it.
            raise self._mistake or SchedulerError(error.sentence) from None

    def close(self) -> None:
        """Gives the guest's memory back now. A mistake's traceback would keep it for long."""
        self._instance.store.close()

    def _schedule(self, step: Step) -> None:
        """These are the true step's own methods, so they refuse what the rules forbid."""
        self._turns = self._turns or self._ask("step", *self._news(step))
        known = self._news.known
        for action, number, amount in self._turns.pop(0):
            match action:
                case "give":
                    step.give(known[number], amount)
                case "admit":
                    step.admit(known[number])
                case "preempt":
                    step.preempt(known[number])
                case "decode_all":
                    step.decode_all()

    def _route(self, request: Request, replicas: Sequence[Replica]) -> Replica:
        index: int = self._ask("route", *self._fleet_news(request, replicas))
        return replicas[index]

    def _ask(self, *message: object) -> Any:
        try:
            reply, used = self._instance.ask(message, self._fuel_per_call)
        except _NO_REPLY as error:
            self._stop(self._why_stopped(str(error)), self._last_line(message))
        self._fuel -= used
        if isinstance(reply, dict):
            sentence = str(reply.get("sentence"))[:_LONGEST_SENTENCE]
            sentence = "".join(filter(str.isprintable, sentence)) or _CRASHED
            self._stop(SchedulerError(sentence), reply.get("line"))
        if self._fuel < 0:
            self._stop(TimeUpError(f"It ran for over {self._seconds:g} s; do less in each call."))
        self._sent.append(message)
        return reply

    def _stop(self, mistake: SchedulerError, line: Any = None) -> NoReturn:
        mistake.line = int(line) if line in range(1, self._text.count("\n") + 2) else None
        self._mistake = mistake
        raise mistake

    def _why_stopped(self, trap: str) -> SchedulerError:
        if self._instance.store.get_fuel():
            return SchedulerError(next((v for key, v in _TRAPS.items() if key in trap), _CRASHED))
        seconds = self._seconds * _ONE_CALLS_SHARE
        return TimeUpError(f"One call ran for over {seconds:g} s; look for a loop that never ends.")

    def _last_line(self, message: tuple[object, ...]) -> int | None:
        """A guest that was stopped cannot be asked. It repeats itself, so another is watched."""
        self.close()
        self._instance = again = Instance(self._build, self._memory_mb)
        with suppress(*_NO_REPLY):
            for earlier in (*self._sent, ("watch",)):
                again.ask(earlier, self._fuel_per_call)
            again.ask(message, FUEL_PER_SECOND // 2)
        return again.blamed[-1] if again.blamed else None
