"""What a server works out before anyone asks for it."""

import asyncio
import json

import pytest

from batchlab.app.visit import drawing, visit
from batchlab.core.presentation import pictures
from batchlab.core.presentation.state import resolve
from batchlab.core.presentation.views.explore import Inquiry
from batchlab.core.results.studies import finish, run_here
from tests.servers import run


@pytest.mark.slow
def test_once_a_class_is_there_explore_runs_only_a_visitors_own_seed(monkeypatch):
    made, sent, neighbours = [], [], []

    async def simulated(scenario, by_size, work, *args, turn=None):
        if work is not pictures.run_experiment:
            return "{}"
        made.append(scenario.seed)
        return await run_here(*args)

    monkeypatch.setattr(drawing, "simulated", simulated)
    monkeypatch.setattr(drawing, "_prepared", {})
    monkeypatch.setattr(drawing, "_without_own_seed", {})
    monkeypatch.setattr(visit.Visit, "_arrivals", iter(range(1, 100)))
    state, neighbour = (
        resolve([("view", "explore"), ("seed", seed), ("slots", "7")], (), {})
        for seed in ("4321", "50")
    )

    async def arrive_and_explore():
        for _ in range(visit.CLASS):
            assert not made
            await visit.Visit(sent.append).answer({"kind": "show", "query": []})
        await asyncio.wait([visit.Visit._preparing])
        await drawing.explore(neighbour, neighbours.append)
        drawing._without_own_seed.clear()
        made.clear()
        await drawing.explore(state, sent.append)

    run(arrive_and_explore())
    assert made == [4321]
    early, neighbours_early = (json.loads(each[-2]) for each in (sent, neighbours))
    for heat, median in (
        (c["heat"], c["median"]) for c in (early["charts"], neighbours_early["charts"])
    ):
        assert all("seed" in each["go"] for each in (*heat["grid"]["columns"], *median["spots"]))
        del heat["go"]["seed"], median["go"]["seed"]  # Each cell and point has its own.
    assert early == neighbours_early  # So one visitor's may be sent to another.
    assert "on all 50 seeds" in early["answer"]
    finish((alone := Inquiry(state.scenario, state.settings, run_here)).run())
    assert json.loads(sent[-1]) == json.loads(pictures.as_json(alone.picture()))
