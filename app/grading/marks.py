"""Each person's marks. A file that several handed in is marked once."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from batchlab.app.grading.matching import Person
from batchlab.app.grading.processes import Marked
from batchlab.app.grading.schedulers import Scheduler
from batchlab.core.coursework.scoring import Mark
from batchlab.core.traces.text import printable

NOTHING = "Nothing was handed in."
UNDECIDED = "There is no mark yet, since it is not certain which submission is this student's."

_SECRET_SEEDS = range(10**9, 4 * 10**9)  # Far from the students', and too many to try.


class Row(NamedTuple):
    """One file on one challenge."""

    person: Person
    challenge: str
    mark: Mark
    scheduler: Scheduler | None = None
    worst_run: str = ""

    @property
    def file(self) -> str:
        found = self.scheduler or self.person.submission
        return found.path if found else ""

    @property
    def error(self) -> str:
        return f"Line {self.mark.line}: {self.mark.error}" if self.mark.line else self.mark.error

    @property
    def remarks(self) -> str:
        return printable(f"{self.error} {self.mark.feedback}".strip())


@dataclass(frozen=True)
class Report:
    person: Person
    rows: list[Row]

    @property
    def counting(self) -> list[Row]:
        """The best on each challenge."""
        names = dict.fromkeys(row.challenge for row in self.rows)
        return [max((r for r in self.rows if r.challenge == name), key=_merit) for name in names]

    @property
    def total(self) -> float:
        """Out of 100."""
        points = [row.mark.points for row in self.counting]
        return round(sum(points) / len(points), 2)

    @property
    def is_marked(self) -> bool:
        return bool(self.rows[0].scheduler)


def texts_of(people: Sequence[Person]) -> list[str]:
    return [*dict.fromkeys(each.text for person in people for each in _schedulers(person))]


def secret_seed(people: Sequence[Person]) -> int:
    """No student knows all the class's files, and the same files always give the same seed."""
    digest = hashlib.sha256(ascii(sorted(texts_of(people))).encode()).digest()
    return _SECRET_SEEDS[int.from_bytes(digest) % len(_SECRET_SEEDS)]


def reports_of(
    people: Sequence[Person],
    challenges: Sequence[str],
    mark_all: Callable[[list[tuple[str, str]]], list[Marked]],
) -> list[Report]:
    """`mark_all` gets pairs of a file's text and a challenge."""
    wanted = [(text, name) for text in texts_of(people) for name in challenges]
    marked = dict(zip(wanted, mark_all(wanted), strict=True))

    def rows(person: Person) -> list[Row]:
        found = [(s, n, marked[s.text, n]) for s in _schedulers(person) for n in challenges]
        if found:
            return [Row(person, name, m.mark, each, m.worst_run) for each, name, m in found]
        reason = UNDECIDED if person.is_undecided else NOTHING
        if person.submission:
            reason = " ".join(person.submission.work.notes)
        return [Row(person, name, Mark(error=reason)) for name in challenges]

    return [Report(person, rows(person)) for person in people]


def _schedulers(person: Person) -> list[Scheduler]:
    return person.submission.work.schedulers if person.submission else []


def _merit(row: Row) -> tuple[int, int, bool]:
    return row.mark.points, row.mark.score, not row.mark.error
