"""For the lesson: which of a layer's experts a step must read, as the batch grows."""

import random

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.messages import ExpertGrid, Picture
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.timing import decode_load, timing_for


def experts_picture(scenario: Scenario) -> Picture:
    model = scenario.deployment.model
    if not model.experts:
        return {"headline": f"{model.label} has no experts.", "nothing": True}
    sizes = sorted({1, round(scenario.slots**0.5), scenario.slots})
    # How many are read is the timing's own mean. Which ones is made up.
    turns = random.Random(0).sample(range(model.experts), model.experts)
    grids = []
    for size in sizes:
        batch, read = scenario.replace(slots=size), model.mean_experts_read(size)
        ms = timing_for(batch).step_ns(decode_load(batch, 1)) / NS_PER_MS
        grid = ExpertGrid(
            name=words.counted(size, "request"),
            experts=[turn < round(read) for turn in turns],
            read=model.experts_read(size),
            time=words.duration(ms),
            pace=f"{words.whole(size / ms * 1000)} tokens a second",
        )
        grids.append(grid)
    last = grids[-1]
    return {
        "headline": f"A step for {last['name']} reads about {last['read']}, in {last['time']}.",
        "grids": grids,
    }
