"""Marks a file that runs in the sandbox: tells it the news, and checks and makes its calls."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from wasmtime import WasmtimeError

from batchlab.app.grading.sandbox.instance import Instance
from batchlab.core.coursework.challenges import Challenge
from batchlab.core.coursework.marking import LIMITS
from batchlab.core.errors import SchedulerError
from batchlab.core.inputs.options import SIDE_OPTIONS
from batchlab.core.results.comparison import Comparison, compare
from batchlab.core.simulator.step import Request, Step

FUEL_PER_SECOND = 5_000_000_000  # About what a laptop's core gets through.
_LONGEST_SENTENCE = 500
_CRASHED = "It crashed the Python that it ran in."
_TRAPS = {  # By what Wasmtime says.
    "unknown import": "It reached for something outside the sandbox.",
    "call stack exhausted": "A function kept calling itself until there was no stack left.",
}


class SandboxedFile:
    """One file on one challenge. Each run has a fresh Python, and they share the time limit."""

    def __init__(
        self, build: Path, text: str, challenge: Challenge, seconds: float, memory_mb: int
    ) -> None:
        self._build, self._text, self._challenge = build, text, challenge
        self._seconds, self._memory_mb = seconds, memory_mb
        self._fuel = self._all_fuel = round(seconds * FUEL_PER_SECOND)

    def load(self, seed: int = 0) -> None:
        options = self._challenge.scenario("engine", seed).sides[1].scenario.to_dict()
        server = {name: options[name] for name in {*SIDE_OPTIONS} & {*options} - {"scheduler"}}
        self._instance = Instance(self._build, self._all_fuel, self._memory_mb)
        self._instance.store.set_fuel(self._fuel)
        self._sent: list[tuple[object, ...]] = []
        self._known: dict[int, Request] = {}
        self._turns: list[Any] = []
        self._mistake: SchedulerError | None = None
        self._ask("load", self._text, dict(sorted(server.items())))

    def run(self, seed: int) -> Comparison:
        self.load(seed)
        try:
            return compare(self._challenge.scenario(self._schedule, seed), limits=LIMITS)
        except SchedulerError as error:
            raise self._mistake or error from None  # The engine drops a line that it cannot see.

    def _schedule(self, step: Step) -> None:
        """These are the true step's own methods, so they refuse what the rules forbid."""
        try:
            self._turns = self._turns or self._ask("step", *self._news(step))[::-1]
            for action, number, amount in self._turns.pop():
                match action:
                    case "give":
                        step.give(self._known[number], amount)
                    case "admit":
                        step.admit(self._known[number])
                    case "preempt":
                        step.preempt(self._known[number])
                    case "decode_all":
                        step.decode_all()
        except (LookupError, TypeError, ValueError) as error:
            raise error if isinstance(error, SchedulerError) else SchedulerError(_CRASHED) from None

    def _news(self, step: Step) -> tuple[object, ...]:
        """All that the guest is ever told of the traffic: the time, who has left and who came."""
        replica, known = step._replica, self._known
        arrived = [request for request in step.waiting if request.id not in known]
        finished = []
        if len(known) + len(arrived) > len(replica.waiting) + len(replica.running):
            finished = sorted(known.keys() - {each.id for each in step.waiting + step.running})
        for number in finished:
            del known[number]
        known.update((request.id, request) for request in arrived)
        arrivals = [
            (each.id, replica.name_of(each.id), each._request_state.arrival_ns, each.prompt_tokens)
            for each in arrived
        ]
        return replica.now_ns, finished, arrivals

    def _ask(self, *message: object) -> Any:
        try:
            reply = self._instance.ask(*message)
        except (WasmtimeError, ValueError, RecursionError) as error:
            self._mistake = self._why_stopped(str(error), message)
            raise self._mistake from None
        self._fuel = self._instance.store.get_fuel()
        self._sent.append(message)
        if isinstance(reply, dict):
            self._mistake = self._mistake_at(reply.get("sentence"), reply.get("line"))
            raise self._mistake
        return reply

    def _why_stopped(self, trap: str, message: tuple[object, ...]) -> SchedulerError:
        if self._instance.store.get_fuel():
            sentence = next((text for key, text in _TRAPS.items() if key in trap), _CRASHED)
        elif self._fuel < self._all_fuel / 2:
            return SchedulerError(f"It ran for over {self._seconds:g} s; do less in each step.")
        else:
            sentence = f"It ran for over {self._seconds:g} s; look for a loop that never ends."
        return self._mistake_at(sentence, self._last_line(message))

    def _last_line(self, message: tuple[object, ...]) -> int | None:
        """A guest that was stopped cannot be asked. It repeats itself, so another is watched."""
        self._instance.store.close()
        again = Instance(self._build, self._all_fuel, self._memory_mb)
        with suppress(WasmtimeError, ValueError, RecursionError):
            for earlier in self._sent:
                again.ask(*earlier)
            again.store.set_fuel(FUEL_PER_SECOND // 2)
            again.ask("watch")
            again.ask(*message)
        return again.blamed[-1] if again.blamed else None

    def _mistake_at(self, sentence: object, line: object) -> SchedulerError:
        text = "".join(filter(str.isprintable, str(sentence)[:_LONGEST_SENTENCE])) or _CRASHED
        is_a_line = isinstance(line, int) and 0 < line <= self._text.count("\n") + 1
        return SchedulerError(text, line=line if is_a_line else None)
