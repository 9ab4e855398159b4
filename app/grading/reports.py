"""Marks as a table, as JSON, as CSV and as Gradescope's results.json."""

import json
from collections.abc import Sequence
from typing import Any

from batchlab.app.grading.marks import Report, Row
from batchlab.core import words
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.results.comparison import JSON_FORMAT
from batchlab.core.results.report import csv_text

GRADESCOPE_POINTS = 25  # For each challenge, unless that would come to more than 100.


def as_table(reports: Sequence[Report]) -> str:
    lines = [("Student", "File", "Challenge", "Passed", "Points", "")]
    lines += [
        (r.person.label, r.file, r.challenge, _yes_or_no(r), str(r.mark.points), r.remarks)
        for r in _rows(reports)
    ]
    if len(reports) == 1:
        lines = [line[1:] for line in lines]  # type: ignore[misc]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_json(reports: Sequence[Report]) -> str:
    return json.dumps({"format": JSON_FORMAT, "rows": [*map(_as_dict, _rows(reports))]}, indent=2)


def as_csv(reports: Sequence[Report]) -> str:
    """Students choose their files' names, so none may be taken for a formula."""

    def cell(value: object) -> object:
        return words.spreadsheet_text(value) if value and isinstance(value, str) else value

    named = (_as_dict(row) | {"passed": _yes_or_no(row)} for row in _rows(reports))
    return csv_text({name: cell(v) for name, v in row.items()} for row in named).removesuffix("\n")


def as_gradescope(reports: Sequence[Report]) -> str:
    """Each challenge is a test. The student reads this."""
    (report,) = reports
    worth = min(GRADESCOPE_POINTS, 100 / len(report.counting))
    tests: list[dict[str, Any]] = [
        {
            "name": CHALLENGES[row.challenge].title,
            "score": round(worth * row.mark.points / 100, 4),
            "max_score": round(worth, 4),
            "status": "passed" if row.mark.passed else "failed",
            "output": (f"{row.scheduler.name}: " if row.scheduler else "") + row.remarks,
            "output_format": "text",
        }
        for row in report.counting
    ]
    score = round(worth * sum(row.mark.points for row in report.counting) / 100, 2)
    return json.dumps({"score": score, "tests": tests}, indent=2)


def _rows(reports: Sequence[Report]) -> list[Row]:
    return [row for report in reports for row in report.rows]


def _as_dict(row: Row) -> dict[str, Any]:
    return {
        "file": row.file,
        "challenge": row.challenge,
        "passed": row.mark.passed,
        "score": row.mark.score,
        "error": row.error or None,
        "feedback": row.mark.feedback,
        "student": row.person.name,
        "points": row.mark.points,
        "student_id": row.person.id,
    }


def _yes_or_no(row: Row) -> str:
    return "yes" if row.mark.passed else "no"
