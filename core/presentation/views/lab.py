"""The Lab: a challenge's brief, the reference above the student's run, and one step explained."""

import inspect

from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.presentation.messages import Picture
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.presentation.views.compare import timelines
from batchlab.core.presentation.views.decisions import Decisions
from batchlab.core.results.comparison import Comparison

ROWS = ("duration", "latency", "ttft", "worst_ttft", "gap", "preemptions")


def lab(comparison: Comparison, settings: Settings) -> Picture:
    challenge, side = CHALLENGES[settings.challenge], comparison.sides[settings.side]
    run, acted = side.run, []
    step = None if settings.step is None else min(settings.step, run.steps - 1)
    marked = None if step is None else (side, step)
    picture = timelines(comparison, settings, Exhibit(rows=ROWS), marked)
    if step is not None:
        explanation = run.explain(step)
        picture["step"] = {"index": step, "last": run.steps - 1}
        picture["decisions"] = Decisions(run, run.step(step), explanation).sentences()
        if settings.side and inspect.isfunction(run.scheduler):
            file = run.scheduler.__code__.co_filename
            acted = sorted({call.line for call in explanation.calls if call.file == file})
    picture["challenge"] = {
        "title": challenge.title, "text": challenge.brief, "goal": challenge.goal,
        "hints": list(challenge.hints), "acted": acted,
    }  # fmt: skip
    return picture
