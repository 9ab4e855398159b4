"""A feedback page for each student, and one page about the class. Each is one file."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from batchlab.app import resources
from batchlab.app.grading.marks import Report
from batchlab.app.grading.schedulers import Kind
from batchlab.core import words
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.coursework.scoring import GOAL_POINTS

MOST_BEST = 10
BEST_SHARE = 0.25  # In a small class, the best ten would be everyone.


def feedback_page(report: Report) -> bytes:
    return _page("feedback.html", report=report, person=report.person, goal_points=GOAL_POINTS)


def class_page(reports: Sequence[Report]) -> bytes:
    marked = [report for report in reports if report.is_marked]
    tens = Counter(min(int(report.total // 10), 9) for report in marked)
    columns = zip(*(report.counting for report in marked), strict=True)
    return _page(
        "class.html",
        reports=reports,
        marked=marked,
        median=median([report.total for report in marked] or [0]),
        spread=[tens[ten] for ten in range(10)],
        results={rows[0].challenge: [row.mark for row in rows] for rows in columns},
        unpassed=unpassed(reports),
        best=_best(marked),
        identical=identical(reports),
    )


def unpassed(reports: Sequence[Report]) -> list[str]:
    passed = {row.challenge for report in reports for row in report.rows if row.mark.passed}
    return [row.challenge for row in reports[0].counting if row.challenge not in passed]


def identical(reports: Sequence[Report]) -> list[list[Report]]:
    """Those who share a file, whatever its spacing. The starter is everyone's."""
    sharers: dict[str, dict[int, Report]] = defaultdict(dict)
    for at, report in enumerate(reports):
        for row in report.rows:
            if row.scheduler and row.scheduler.kind != Kind.STARTER:
                sharers["".join(row.scheduler.text.split())][at] = report
    groups = {tuple(group): [*group.values()] for text, group in sharers.items() if text}
    return [group for group in groups.values() if len(group) > 1]


def _best(marked: Sequence[Report]) -> list[tuple[int, Report]]:
    """Each with its place. Equal totals share one."""
    ranked = sorted((each for each in marked if each.total), key=lambda each: -each.total)
    totals, most = [each.total for each in ranked], math.ceil(BEST_SHARE * len(marked))
    return [(totals.index(each.total) + 1, each) for each in ranked[: min(most, MOST_BEST)]]


def _page(template: str, **values: object) -> bytes:
    page = resources.templates().get_template(template)
    style = resources.stylesheet("theme", "marks")
    text = page.render(values, style=style, challenges=CHALLENGES, counted=words.counted)
    return text.encode(errors="replace")
