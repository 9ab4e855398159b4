"""A server may send a picture in parts. They must show what the whole picture would."""

import json
import random

import pytest

from batchlab.core import Scenario
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.presentation import pictures
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.presentation.views.inspect import NOT_YET
from tests.core.simulator.test_properties import draw_scenario

SCENARIOS = [
    *(draw_scenario(random.Random(seed)) for seed in range(60)),
    *(Scenario(slots=slots, chunk=chunk) for slots in (1, 4, 32) for chunk in (0, 16, 128, 512)),
    *(Scenario(preset=preset) for preset in ("tight-memory", "long-prompt", "backlog")),
]
SEEN = ("headline", "price", "notes", "rows", "telling_rows", "in_rows", "editable")


def on_screen(text):
    """Of a finished picture without Details, which cuts off the strips that do not tell."""
    picture = json.loads(text)
    seen = {name: picture[name] for name in SEEN}
    seen["key"] = [entry for entry in picture["key"] if entry["strip"] != "all"]
    for side in "ab":
        lane = picture["charts"][side]
        floor = lane["floors"]["telling"]
        seen[side] = {name: lane[name] for name in ("x", "y", "floors", "labels")}
        seen[side]["peaks"] = lane["peaks"] if floor < lane["floors"]["none"] else None
        for source, columns in lane["sources"].items():
            heights = columns.get("top") or columns.get("y") or [100]
            if max(heights) > floor:
                seen[side][source] = columns
        frames = picture["playback"]["frames"][side]
        seen[side]["counters"] = {name: cells[-1] for name, cells in frames.items()}
    return seen


@pytest.mark.parametrize("axis", ["ms", "steps"])
def test_a_still_picture_looks_like_the_whole_one(axis):
    sizes = []
    for scenario in SCENARIOS:
        asked = (scenario, Settings(axis=axis), Exhibit(), PAGE_LIMITS)
        still, whole = pictures.draw_still(*asked), pictures.draw(*asked)
        assert on_screen(still) == on_screen(whole), scenario
        sizes.append((len(still), len(whole)))
    still_size, whole_size = map(sum, zip(*sizes, strict=True))
    assert still_size < 0.7 * whole_size


@pytest.mark.parametrize("scenario", [Scenario(preset="six-requests"), Scenario(requests=100)])
def test_a_step_and_its_later_execution_add_up_to_inspect(scenario):
    settings = Settings(step=3, sampler="faulty")
    executed = pictures.execute(scenario, settings.side, settings.sampler, PAGE_LIMITS)
    first, later = (
        json.loads(pictures.draw_step(scenario, settings, each, PAGE_LIMITS))
        for each in (NOT_YET, executed)
    )
    assert first["outputs"] == {"rows": [], "caption": "Still running…"}
    assert first["headline"] == later["headline"]
    whole = pictures.draw(scenario, settings, Exhibit("inspect"), PAGE_LIMITS)
    assert first | later == json.loads(whole)
