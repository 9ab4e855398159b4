"""The Lab: a challenge's brief, the reference above the student's run, and one step explained."""

import inspect

from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.presentation.messages import Picture, Sentence
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.presentation.views.arrivals import ways_here
from batchlab.core.presentation.views.compare import timelines
from batchlab.core.presentation.views.decisions import Decisions
from batchlab.core.results.comparison import Comparison
from batchlab.core.simulator.run import Fleet

ROWS = ("duration", "latency", "ttft", "worst_ttft", "gap", "preemptions")


def lab(comparison: Comparison, settings: Settings) -> Picture:
    challenge, side = CHALLENGES[settings.challenge], comparison.sides[settings.side]
    run, acted = settings.replica_of(side.run), []
    step = None if settings.step is None or not run.steps else min(settings.step, run.steps - 1)
    marked = None if step is None else (side, step)
    strips = False if side.run.replicas[1:] else None  # The bands need all the height.
    picture = timelines(comparison, settings, Exhibit(rows=ROWS, strips=strips), marked)
    if step is not None:
        explanation, record = run.explain(step), run.step(step)
        picture["step"] = {"index": step, "last": run.steps - 1}
        picture["decisions"] = Decisions(run, record, explanation, side.run).sentences()
        if isinstance(side.run, Fleet):  # A late first token comes steps after its cause.
            reading = {seat.request for seat in record.seats if seat.state == "prefill"}
            earlier = sorted(reading.difference(explanation.arrived))
            picture["replica"] = run.index
            picture["decisions"][:0] = [
                Sentence(text=f"Request {run.traffic.name(request)} {way}", by_scheduler=False)
                for request, way in ways_here(side.run, run.index, earlier)
            ]
        if settings.side and challenge.option == "scheduler" and inspect.isfunction(run.scheduler):
            file = run.scheduler.__code__.co_filename
            acted = sorted({call.line for call in explanation.calls if call.file == file})
    picture["challenge"] = {
        "title": challenge.title, "text": challenge.brief, "goal": challenge.goal,
        "hints": list(challenge.hints), "acted": acted,
    }  # fmt: skip
    return picture
