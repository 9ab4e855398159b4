"""Marks as a table, as JSON, as CSV and as Gradescope's results.json."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from batchlab.core import words
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.coursework.scoring import Mark
from batchlab.core.results.comparison import JSON_FORMAT
from batchlab.core.results.report import csv_text

POINTS = 25  # For each challenge, on Gradescope.
PAR = 100


class Row(NamedTuple):
    file: str
    challenge: str
    mark: Mark

    @property
    def error(self) -> str:
        return f"Line {self.mark.line}: {self.mark.error}" if self.mark.line else self.mark.error

    @property
    def remarks(self) -> str:
        return f"{self.error} {self.mark.feedback}".strip()

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "challenge": self.challenge,
            "passed": self.mark.passed,
            "score": self.mark.score,
            "error": self.error or None,
            "feedback": self.mark.feedback,
        }


def as_table(rows: Sequence[Row]) -> str:
    lines = [("File", "Challenge", "Passed", "Score", "")]
    lines += [(r.file, r.challenge, _yes_or_no(r), str(r.mark.score), r.remarks) for r in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_json(rows: Sequence[Row]) -> str:
    return json.dumps({"format": JSON_FORMAT, "rows": [row.to_dict() for row in rows]}, indent=2)


def as_csv(rows: Sequence[Row]) -> str:
    """Students choose their files' names, so none may be taken for a formula."""

    def cell(value: object) -> object:
        return words.spreadsheet_text(value) if value and isinstance(value, str) else value

    named = (row.to_dict() | {"passed": _yes_or_no(row)} for row in rows)
    return csv_text({name: cell(v) for name, v in row.items()} for row in named).removesuffix("\n")


def as_gradescope(rows: Sequence[Row]) -> str:
    """The files are one student's. Each challenge is a test, on which the best of them counts."""
    tests: list[dict[str, Any]] = []
    for name in dict.fromkeys(row.challenge for row in rows):
        tries = [row for row in rows if row.challenge == name]
        best = max(tries, key=lambda row: row.mark.score)
        shown = [best] if best.mark.passed else tries
        tests.append(
            {
                "name": CHALLENGES[name].title,
                "score": POINTS * min(best.mark.score, PAR) / PAR,
                "max_score": POINTS,
                "status": "passed" if best.mark.passed else "failed",
                "output": "\n".join(f"{row.file}: {row.remarks}" for row in shown),
                "output_format": "text",
            }
        )
    return json.dumps({"score": sum(test["score"] for test in tests), "tests": tests}, indent=2)


def _yes_or_no(row: Row) -> str:
    return "yes" if row.mark.passed else "no"
