"""Fills the wording and the templates in assets/homework with one student's problem."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from batchlab.app.course.students import Student
from batchlab.core import words
from batchlab.core.coursework import homework
from batchlab.core.coursework.homework import Problem
from batchlab.core.errors import InputError

_WORDING = "questions.toml"


class Handout(NamedTuple):
    sheet: str
    solution: str
    key: dict[str, str]  # The student's cells of key.csv, by column.


class Pages:
    def __init__(self) -> None:
        self._jinja = jinja2.Environment(
            loader=jinja2.FunctionLoader(_asset),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._jinja.filters.update(
            counted=words.counted, listed=words.listed, percent="{:.1%}".format
        )
        self._compiled = cache(self._jinja.from_string)
        try:
            self._wording = tomllib.loads(_asset(_WORDING))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"assets/homework/{_WORDING} is not valid TOML: {error}.") from None

    def handout(self, assignment: str, student: Student, problem: Problem) -> Handout:
        facts = _facts(problem)
        try:
            text = self._filled(self._wording, facts)
            values = facts | {"assignment": assignment, "student": student, "text": text}
            sheet = self._jinja.get_template("sheet.html").render(values)
            solution = self._jinja.get_template("solution.html").render(values)
        except jinja2.TemplateError as error:
            raise InputError(f"The text in assets/homework has a mistake: {error}.") from None
        key = {column: cell.striptags() for column, cell in text.get("key", {}).items()}
        return Handout(sheet, solution, key)

    def _filled(self, wording: Any, facts: dict[str, Any]) -> Any:
        """The wording, with each of its texts filled in as a template."""
        if isinstance(wording, dict):
            return {name: self._filled(part, facts) for name, part in wording.items()}
        if isinstance(wording, list):
            return [self._filled(part, facts) for part in wording]
        if isinstance(wording, str):
            return Markup(self._compiled(wording).render(facts))
        return wording


def _facts(problem: Problem) -> dict[str, Any]:
    """What the wording may mention. The top of questions.toml explains each."""
    outcome = homework.solve(problem)
    longer = homework.solve(homework.lengthened(problem))
    before_and_after = zip(outcome.continuous.requests, longer.continuous.requests, strict=True)
    gain = max(outcome.gains)
    return {
        "problem": problem,
        "prompt_tokens": homework.PROMPT_TOKENS,
        "grid_steps": homework.MOST_STEPS + 2,  # A grid cut to size would give an answer away.
        "static": outcome.static,
        "continuous": outcome.continuous,
        "gain": gain,
        "gainer": outcome.gains.index(gain),
        "extra_tokens": homework.EXTRA_TOKENS,
        "lengthened": homework.first_to_finish(problem),
        "longer": longer,
        "delayed": [after.name for before, after in before_and_after if after.wait > before.wait],
        "roomy": homework.solve(homework.with_a_slot_each(problem)),
    }


def _asset(name: str) -> str:
    return files("batchlab.assets").joinpath("homework", name).read_text(encoding="utf-8-sig")
