"""Homework problems, small enough to schedule by hand, and their answers from the simulator.

A sheet handed out today must match a key made again next year. So how a problem is drawn, and which
draws are kept, is fixed for ever; the tests hold golden problems.
"""

import hashlib
import random
import unicodedata
from dataclasses import dataclass, replace
from typing import NamedTuple

from batchlab.core.inputs.traffic import Trace
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.simulate import simulate
from batchlab.core.words import request_name

SLOTS = 3
PROMPT_TOKENS = 16
MOST_STEPS = 20
EXTRA_TOKENS = 2  # How much longer one answer gets in the "what if" question.


@dataclass(frozen=True)
class Problem:
    arrival_steps: tuple[int, ...]
    output_tokens: tuple[int, ...]
    slots: int = SLOTS

    @property
    def names(self) -> list[str]:
        count = len(self.output_tokens)
        return [request_name(request, count) for request in range(count)]

    def scenario(self) -> Scenario:
        """Flat timing and no chunks: every step is as long, and a prompt takes just one."""
        prompts = (PROMPT_TOKENS,) * len(self.output_tokens)
        trace = Trace("homework", prompts, self.output_tokens, arrival_step=self.arrival_steps)
        return Scenario(trace=trace, slots=self.slots, timing="flat", chunk=0)


class Cell(NamedTuple):
    """One slot in one step."""

    state: str
    request: int | None = None


class Served(NamedTuple):
    """One request's story, in steps."""

    name: str
    arrival: int
    output: int
    slot: int
    first_step: int
    last_step: int

    @property
    def wait(self) -> int:
        return self.first_step - self.arrival

    @property
    def latency(self) -> int:
        return self.last_step + 1 - self.arrival


@dataclass(frozen=True)
class Schedule:
    """What one policy does with a problem."""

    grid: list[list[Cell]]  # By slot, then by step.
    requests: list[Served]

    @property
    def steps(self) -> int:
        return len(self.grid[0])

    @property
    def padding(self) -> int:
        return sum(cell.state == "padding" for row in self.grid for cell in row)

    @property
    def idle(self) -> int:
        return sum(cell.state == "idle" for row in self.grid for cell in row)

    @property
    def slot_steps(self) -> int:
        return len(self.grid) * self.steps

    @property
    def busy(self) -> int:
        return self.slot_steps - self.padding - self.idle

    @property
    def utilization(self) -> float:
        return self.busy / self.slot_steps

    @property
    def mean_latency(self) -> float:
        return sum(request.latency for request in self.requests) / len(self.requests)

    @property
    def admissions(self) -> list[list[Served]]:
        """The requests that start together: under static batching, the batches."""
        starts = sorted({request.first_step for request in self.requests})
        return [[each for each in self.requests if each.first_step == start] for start in starts]

    def waiting(self, step: int) -> list[str]:
        return [each.name for each in self.requests if each.arrival <= step < each.first_step]


@dataclass(frozen=True)
class Outcome:
    """Both policies on one problem."""

    static: Schedule
    continuous: Schedule

    @property
    def gains(self) -> list[int]:
        """For each request, how many steps sooner continuous batching finishes it."""
        pairs = zip(self.static.requests, self.continuous.requests, strict=True)
        return [static.latency - continuous.latency for static, continuous in pairs]


def problem_for(assignment: str, student: str) -> Problem:
    """The problem of the student with this id, or this name. Case and spacing do not matter."""
    words = "\n".join(map(plain_text, (assignment, student)))
    stream = random.Random(int.from_bytes(hashlib.sha256(words.encode()).digest()))

    def between(low: int, high: int) -> int:
        return low + int(stream.random() * (high - low + 1))

    while True:  # About one draw in fifteen is kept.
        arrivals = (0, 0, *sorted(between(1, 6) for _ in range(4)))
        problem = Problem(arrivals, tuple(between(2, 9) for _ in arrivals))
        if _is_fair(problem):
            return problem


def solve(problem: Problem) -> Outcome:
    scenario = problem.scenario()
    return Outcome(*(_schedule(problem, scenario, policy) for policy in ("static", "continuous")))


def first_to_finish(problem: Problem) -> int:
    """The shorter of the two requests that arrive first: the one that pads the first batch."""
    return min((0, 1), key=problem.output_tokens.__getitem__)


def lengthened(problem: Problem) -> Problem:
    outputs = list(problem.output_tokens)
    outputs[first_to_finish(problem)] += EXTRA_TOKENS
    return replace(problem, output_tokens=tuple(outputs))


def with_a_slot_each(problem: Problem) -> Problem:
    return replace(problem, slots=len(problem.output_tokens))


def _is_fair(problem: Problem) -> bool:
    """Whether it is as much work as any other, and gives each question one clear answer."""
    outputs = problem.output_tokens
    if not 28 <= sum(outputs) <= 32 or abs(outputs[0] - outputs[1]) < EXTRA_TOKENS:
        return False
    outcome = solve(problem)
    static, continuous, gains = outcome.static, outcome.continuous, outcome.gains
    return (
        # A batch that starts part-full, a full one, and a request that is left over.
        [len(batch) for batch in static.admissions] == [2, 3, 1]
        # All arrive during the first batch, so that even a slot each does not bring a tie.
        and max(problem.arrival_steps) < static.admissions[1][0].first_step
        and 17 <= static.steps <= MOST_STEPS
        and 4 <= static.steps - continuous.steps <= 8
        and sum(request.wait > 0 for request in continuous.requests) >= 2
        and gains.count(max(gains)) == 1
    )


def _schedule(problem: Problem, scenario: Scenario, policy: str) -> Schedule:
    (run,) = simulate(scenario, policy, scenario.traffic()).replicas
    step_ns = scenario.deployment.base_step_ns
    # Columns follow the clock, so that a spell with no work would show as idle columns.
    grid = [[Cell("idle")] * (run.duration_ns // step_ns) for _ in range(problem.slots)]
    worked: list[list[tuple[int, int]]] = [[] for _ in problem.output_tokens]
    for step in run.replay(range(run.steps)):
        column = step.start_ns // step_ns
        for seat in step.seats:
            grid[seat.slot][column] = Cell(seat.state, seat.request)
            if seat.new:
                worked[seat.request].append((seat.slot, column))
    requests = [
        Served(name, arrival, output, *cells[0], last_step=cells[-1][1])
        for name, arrival, output, cells in zip(
            problem.names, problem.arrival_steps, problem.output_tokens, worked, strict=True
        )
    ]
    return Schedule(grid, requests)


def plain_text(text: str) -> str:
    """The same for every way in which a computer or a spreadsheet may store the same words."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    number = plain.removesuffix(".0")  # A spreadsheet turns 0042 into 42, and pandas into 42.0.
    return number.lstrip("0") if number.isdecimal() else plain
