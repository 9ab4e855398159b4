"""Gets a state's picture from the workers: which queue draws it, and in how many parts."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from batchlab.app.page import layouts
from batchlab.app.workers import queues
from batchlab.app.workers.queues import BACKGROUND, LONG, QUICK, SMALL, WorkQueue, simulated
from batchlab.core.presentation import pictures
from batchlab.core.presentation.charts.tradeoffs import knee_picture
from batchlab.core.presentation.state import Exhibit, State
from batchlab.core.presentation.views.explore import Inquiry
from batchlab.core.presentation.views.inspect import Executed
from batchlab.core.results.studies import Experiment, knee_study

T = TypeVar("T")

BY_SIZE: tuple[WorkQueue, ...] = (SMALL, QUICK, LONG)
UNHURRIED: tuple[WorkQueue, ...] = (BACKGROUND, LONG)
REDRAW_S = 0.3
REDRAW_SHARE = 0.05  # Of the event loop's time, for all visitors' unfinished charts together.

_next_redraw = 0.0


async def picture(state: State, may_be_still: bool = False) -> str:
    exhibit, draw, by_size = state.exhibit, pictures.draw, BY_SIZE
    if exhibit.picture == "quiz":
        return "{}"
    if exhibit.picture == "inspect":
        return await step(state, await execution(state))
    if exhibit.picture == "knee":
        return await _knee(state)
    if exhibit.exercise == "most-slots":  # It may make many runs, and must not hold up the sliders.
        by_size = BY_SIZE[1:]
    if may_be_still and exhibit.picture == "timelines" and not exhibit.exercise:
        draw = pictures.draw_still
    return await simulated(state.scenario, by_size, draw, state.scenario, state.settings, exhibit)


async def _knee(state: State) -> str:
    """Run by run, so that others get a turn in between."""
    footnotes = json.loads(await picture(replace(state, exhibit=Exhibit("footnotes"))))
    study = await knee_study(state.scenario, state.settings.target, run_experiment)
    return pictures.as_json(footnotes | knee_picture(study, state.settings.target))


async def step(state: State, executed: Executed) -> str:
    arguments = (state.scenario, state.settings, executed)
    return await simulated(state.scenario, BY_SIZE, pictures.draw_step, *arguments)


async def execution(state: State) -> Executed:
    arguments = (state.scenario, state.settings.side, state.settings.sampler)
    return await simulated(state.scenario, UNHURRIED, pictures.execute, *arguments)


async def explore(state: State, send: Callable[[str], None]) -> None:
    """Sends the answer to Explore's question as it fills in."""
    own_next_redraw = time.monotonic() + REDRAW_S

    async def run(experiment: Experiment[T]) -> T:
        global _next_redraw
        nonlocal own_next_redraw
        if (started := time.monotonic()) > max(own_next_redraw, _next_redraw):
            send(pictures.as_json(inquiry.picture()))
            own_next_redraw = time.monotonic() + REDRAW_S
            _next_redraw = started + (time.monotonic() - started) / REDRAW_SHARE
        await asyncio.sleep(0)  # Cached results never wait, and others need a turn.
        return await run_experiment(experiment)

    inquiry = Inquiry(state.scenario, state.settings, run)
    await inquiry.run()
    send(pictures.as_json(inquiry.picture()))


async def finished_picture(state: State) -> str:
    """With all that would otherwise follow it."""
    parts = [await picture(state)]
    if state.view == "explore":
        await explore(state, parts.append)
    return json.dumps(json.loads(parts[0]) | json.loads(parts[-1]))


async def layout(state: State) -> str:
    if state.view in ("lesson", "quiz"):  # Their texts quote the simulator.
        return await queues.shared(BACKGROUND, layouts.layout, state.view, state.scene)
    return layouts.layout(state.layout, state.scene)


async def run_experiment(experiment: Experiment[T]) -> T:
    """The small queue's workers are already running, and its work is too short to hold up much."""
    by_size = (SMALL, *UNHURRIED)
    return await simulated(
        experiment.scenario, by_size, pictures.run_experiment, experiment, can_wait=True
    )
