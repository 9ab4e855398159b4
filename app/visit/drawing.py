"""Gets a state's picture from the workers: which queue draws it, and in how many parts."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

from cachetools import LRUCache

from batchlab.app.page import layouts
from batchlab.app.workers import queues
from batchlab.app.workers.queues import BACKGROUND, LONG, QUICK, SMALL, Turn, WorkQueue, simulated
from batchlab.core.errors import TooLargeError
from batchlab.core.presentation import pictures
from batchlab.core.presentation.charts.tradeoffs import knee_picture
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit, State
from batchlab.core.presentation.views.explore import Inquiry
from batchlab.core.presentation.views.inspect import Executed
from batchlab.core.results.knee import knee_study
from batchlab.core.results.studies import MOST_SEEDS, Experiment, seed_study, slot_counts
from batchlab.core.scenarios.scenario import Scenario

T = TypeVar("T")

BY_SIZE: tuple[WorkQueue, ...] = (SMALL, QUICK, LONG)
UNHURRIED: tuple[WorkQueue, ...] = (BACKGROUND, LONG)
REDRAW_S = 0.3
REDRAW_SHARE = 0.05  # Of the event loop's time, for all visitors' unfinished charts together.

_next_redraw = 0.0
_prepared: dict[Experiment[Any], Any] = {}  # Kept apart, or the sliders would push them out.
_without_own_seed = LRUCache[tuple[Scenario, Settings], str](maxsize=16)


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
    if may_be_still and can_be_still(state):
        draw = pictures.draw_still
    return await simulated(state.scenario, by_size, draw, state.scenario, state.settings, exhibit)


def can_be_still(state: State) -> bool:
    return state.exhibit.picture == "timelines" and not state.exhibit.exercise


async def spare_picture(state: State) -> str | None:
    """The whole of a still picture, once the workers have nothing else to do. A larger run, or a
    user's code, would hold up whoever comes next."""
    scenario, limits = state.scenario, SMALL.limits
    if scenario.requests <= limits.requests and not any(s.has_own_code for s in scenario.sides):
        with suppress(TooLargeError):
            asked = (scenario, state.settings, state.exhibit, limits)
            return await queues.shared(SMALL, pictures.draw, *asked, turn=Turn.SPARE)
    return None


async def prepare_explore() -> None:
    """Makes the runs that a class shares when it opens Explore, whatever its seeds and slots."""

    async def run(experiment: Experiment[T]) -> T:
        outcome = await run_experiment(experiment, Turn.SPARE)
        _prepared[experiment] = outcome
        return outcome

    # All at once, so that both workers have started by the time that the class needs them.
    counts = slot_counts(Scenario())
    await asyncio.gather(*(seed_study(Scenario(slots=slots), run) for slots in counts))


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
    own_next_redraw, was_prepared = time.monotonic() + REDRAW_S, False

    async def run(experiment: Experiment[T]) -> T:
        global _next_redraw
        nonlocal own_next_redraw, was_prepared
        if (
            was_prepared
            and state.scenario.seed >= MOST_SEEDS
            and experiment.scenario == state.scenario
        ):
            # Only the visitor's own seed is missing, and without it a class has one picture.
            key = (state.scenario.replace(seed=0), state.settings)
            if key not in _without_own_seed:
                _without_own_seed[key] = pictures.as_json(inquiry.picture())
            send(_without_own_seed[key])
        elif (started := time.monotonic()) > max(own_next_redraw, _next_redraw):
            send(pictures.as_json(inquiry.picture()))
            own_next_redraw = time.monotonic() + REDRAW_S
            _next_redraw = started + (time.monotonic() - started) / REDRAW_SHARE
        if not (was_prepared := experiment in _prepared):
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


async def run_experiment(experiment: Experiment[T], turn: Turn = Turn.SWEEP) -> T:
    """The small queue's workers are already running, and its work is too short to hold up much."""
    scenario, by_size = experiment.scenario, (SMALL, *UNHURRIED)
    if experiment in _prepared:
        return cast("T", _prepared[experiment])
    return await simulated(scenario, by_size, pictures.run_experiment, experiment, turn=turn)
