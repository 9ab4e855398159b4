"""Pairs submissions with the roster's students. Where that would take a guess, it says so."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from batchlab.app.course.roster import Roster
from batchlab.app.course.roster_terms import columns_of
from batchlab.app.grading.files import NAMES
from batchlab.app.grading.submissions import CLASSROOM, Submission
from batchlab.core.coursework.homework import plain_text
from batchlab.core.errors import InputError, quoted
from batchlab.core.traces.tables import column_key
from batchlab.core.words import listed


@dataclass(eq=False)
class Person:
    """One row of the gradebook."""

    name: str
    id: str = ""
    cells: dict[str, str] = field(default_factory=dict)  # Of the roster, by `column_key`.
    submission: Submission | None = None
    is_stranger: bool = False  # Whether there is a roster, and this is not a row of it.
    doubt: str = ""  # For the teacher alone, since it names others.

    @property
    def is_undecided(self) -> bool:
        """Their work may be in another row, so they get no mark rather than a 0."""
        return bool(self.doubt) and not self.submission

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.id not in ("", self.name) else self.name


def people_of(submissions: Sequence[Submission], roster: Roster | None) -> list[Person]:
    """The roster's students in its order, and then whoever else handed something in."""
    if not roster:
        return [Person(each.name, each.id, submission=each) for each in submissions]
    keys, logins = [*map(column_key, roster.header)], columns_of(roster.header, "id", "login")
    people = []
    for (name, student_id), row in zip(roster.students, roster.rows, strict=True):
        other_id = next((row[at] for at in logins if row[at] not in ("", name)), "")
        people.append(Person(name, student_id or other_id, dict(zip(keys, row, strict=False))))
    fitting = _Index(people, [keys[at] for at in logins]).candidates(submissions)
    claims = Counter(person for found in fitting.values() for person in found)
    for each, found in fitting.items():
        if len(found) == 1 and claims[found[0]] == 1:
            found[0].submission = each
    strangers, placed = [], {person.submission for person in people}
    for each in (each for each in submissions if each not in placed):
        stranger = Person(each.name, each.id, {}, each, True, "Not on the roster.")
        found = fitting[each] or [p for p in people if _resembles(p, each)]
        if found:
            stranger.doubt = f"Not matched: it may be from {listed([p.label for p in found])}."
        for person in found:
            person.doubt = f"{person.doubt} The submission {stranger.label} may be theirs.".strip()
        strangers.append(stranger)
    if len(strangers) > 2 and not any(each.submission or each.doubt for each in people):
        example = quoted(strangers[0].label)
        raise InputError(
            f"No submission is from anyone on the roster; one is from {example}. "
            f"Give the course system's own export of this class, or leave --roster out."
        )
    return people + strangers


def is_from_canvas(person: Person) -> bool:
    """Whether the roster is Canvas's own export, in which ID is the id in a file's name."""
    return "id" in person.cells and not {"sisuserid", "sisloginid"}.isdisjoint(person.cells)


def system_ids(person: Person) -> dict[str, str]:
    """Where the roster is a system's own export, the id by which that system names their files."""
    participant = re.fullmatch(NAMES["participant"], next(iter(person.cells.values()), ""))
    return {
        "Canvas": person.cells["id"] if is_from_canvas(person) else "",
        "Moodle": participant[1] if participant else "",
        CLASSROOM: person.cells.get("githubusername", ""),
    }


class _Index:
    def __init__(self, people: list[Person], logins: list[str]) -> None:
        self._people, self._logins = people, [*logins, "Name"]  # A plain list may be of logins.
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        self._by_cell: dict[tuple[str, str], list[Person]] = defaultdict(list)
        for person in people:
            for key in _name_keys(person):
                self._by_name[key].append(person)
            cells = person.cells | system_ids(person) | {"Name": person.name}
            for column, cell in cells.items():
                for key in {_id_key(cell), _id_key(cell.partition("@")[0])} - {""}:
                    self._by_cell[column, key].append(person)

    def candidates(self, submissions: Sequence[Submission]) -> dict[Submission, list[Person]]:
        found: dict[Submission, list[Person]] = {}
        for system in {each.system for each in submissions}:
            own = [each for each in submissions if each.system == system]
            columns = self._columns_with_ids(system, own)
            found |= {each: self._candidates(each, columns) for each in own}
        return found

    def _candidates(self, submission: Submission, columns: list[str]) -> list[Person]:
        named = self._named(submission)
        known = self._known(submission.id, columns)
        # Canvas and Moodle number their users themselves. The others go by the school's logins.
        if submission.system not in ("Canvas", "Moodle", *columns):
            known = known or self._known(submission.id, self._logins)
            known = known or self._known(submission.name, self._logins)
        if known and columns == [submission.system]:
            return known
        if known:
            return [each for each in known if each in named] or known + named
        # Whoever has another id in this system is a namesake.
        return [each for each in named if not any(each.cells.get(c, True) for c in columns)]

    def _columns_with_ids(self, system: str, submissions: list[Submission]) -> list[str]:
        """A student number may equal another student's id in the system. So a column counts only
        if it is the system's own, or if its ids and the names mostly agree."""
        if any(column == system for column, _ in self._by_cell):
            return [system]
        named = [(each.id, people) for each in submissions if (people := self._named(each))]

        def agrees(column: str) -> bool:
            stated = [(i, ps) for i, ps in named if i and any(p.cells[column] for p in ps)]
            agreed = sum(not {*ps}.isdisjoint(self._known(i, [column])) for i, ps in stated)
            return 2 * agreed > len(stated)

        return [*filter(agrees, self._people[0].cells)]

    def _named(self, submission: Submission) -> list[Person]:
        return self._by_name.get(column_key(submission.name), [])

    def _known(self, text: str, columns: list[str]) -> list[Person]:
        found = (self._by_cell.get((column, _id_key(text)), ()) for column in columns)
        return [*dict.fromkeys(person for people in found for person in people)]


def _id_key(text: str) -> str:
    """D2L puts a # before an id, and a spreadsheet drops its zeros."""
    return plain_text(text.lstrip("#")) or text


def _words(name: str) -> list[str]:
    return [*filter(None, map(column_key, re.split(r"[\s,_]+", name)))]


def _name_keys(person: Person) -> set[str]:
    """The family name may come first or last, and have several words. Canvas joins them all."""
    words, student_id = _words(person.name), column_key(person.id)
    turns = {"".join(words[at:] + words[:at]) for at in range(len(words))}
    return {key for turn in turns for key in (turn, turn + student_id, student_id + turn)}


def _resembles(person: Person, submission: Submission) -> bool:
    """Such as by all but a middle name, or a second repository, which gets a number."""
    own, words = column_key(submission.name), _words(person.name)
    parts = "-{}-".format(re.sub(r"[\s_]", "-", submission.name.lower()))
    if any(f"-{i.lower()}-" in parts for i in (person.id, system_ids(person)[CLASSROOM]) if i[2:]):
        return True
    shared = [word for word in words if word in own and (len(word) > 2 or not word.isascii())]
    is_alike = len(shared) >= min(2, len(words)) > 0 or own in words
    has_another_id = submission.id.isdecimal() and system_ids(person).get(submission.system)
    return is_alike and not person.submission and not has_another_id
