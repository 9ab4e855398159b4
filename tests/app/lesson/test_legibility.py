"""What makes every scene's picture fit for a slide: its colours, its units and its footer."""

import random
import re
from itertools import combinations

import pytest

from batchlab.app.lesson import teaching
from batchlab.core import Scenario, compare
from batchlab.core.results import footnotes
from tests.app.lesson.test_teaching import picture as picture_of_scene
from tests.core.presentation.reading import rows
from tests.core.presentation.test_pictures import SCENARIOS, picture

SCENES = list(teaching.scenes())
CROWDED = [
    Scenario(requests=60, slots=slots, seed=slots, output_mean=12, **options)
    for slots in (1, 4, 12)
    for options in ({}, {"rate": 0}, {"replicas": 2}, {"b": "scheduler:shortest-job"})
]


def bars_of(lane):
    """Each bar's request, start, end, row and colour, as they are drawn."""
    boxes = [
        box
        for source in ("prefill", "generating", "stalled")
        for box in rows(lane, source, "left", "bottom", "colour")
    ]
    colours = {(left, bottom): colour for left, bottom, colour in boxes}
    heights = sorted(bottom for (bottom,) in rows(lane, "idle", "bottom"))
    for spot in lane["spots"]:
        left, right, bottom, _ = spot["box"]
        if "request" in spot and (left, bottom) in colours and bottom in heights:
            yield spot["request"], left, right, heights.index(bottom), colours[left, bottom]


def check_colours(drawn):
    """Gives how many bars it has seen."""
    lanes = [chart for chart in drawn.get("charts", {}).values() if "peaks" in chart]
    colours = {}
    for lane in lanes:
        bars = sorted(bars_of(lane), key=lambda bar: (bar[3], bar[1]))
        for request, *_, colour in bars:
            assert colours.setdefault(request, colour) == colour
        gaps = [bottom for bottom, _ in lane.get("fleet", {}).get("bands", [])]
        heights = sorted(bottom for (bottom,) in rows(lane, "idle", "bottom"))
        for (index, one), (later, other) in combinations(enumerate(bars), 2):
            if one[4] == other[4] and one[0] != other[0]:
                assert not (one[3] == other[3] and later == index + 1)
                is_apart = any(heights[one[3]] < gap < heights[other[3]] for gap in gaps)
                is_above = other[3] == one[3] + 1 and not is_apart
                assert not (is_above and max(one[1], other[1]) < min(one[2], other[2]))
    for request, actor in enumerate((drawn.get("cast") or {}).get("actors", [])):
        assert colours.get(request, actor["colour"]) == actor["colour"]
    return len(colours)


def units_in(texts):
    return {unit for text in texts for unit in re.findall(r"\d (ms|s)\b", text)}


@pytest.mark.parametrize("scene", SCENES)
def test_a_scenes_neighbours_differ_in_colour_and_each_axis_has_one_unit(scene):
    drawn = picture_of_scene(scene)
    check_colours(drawn)
    on_axes = set()
    for chart in drawn.get("charts", {}).values():
        for axis in filter(None, map(chart.get, "xy")):
            units = units_in(text for _, text in axis["ticks"])
            assert len(units) <= 1
            on_axes |= units
    if "rows" in drawn:
        finishes = [each for each in drawn["charts"]["b"]["labels"] if each["kind"] == "finish"]
        assert units_in(text for each in finishes for text in each["texts"]) <= on_axes
        assert bool(units_in([drawn["headline"]])) == (drawn["playback"]["unit"] == "ms")


@pytest.mark.parametrize("scenario", CROWDED)
def test_neighbours_differ_in_colour_though_there_are_more_requests_than_colours(scenario):
    assert check_colours(picture(scenario)) > 12


def test_inspect_has_the_colours_of_the_timelines():
    scenario = Scenario(requests=24, slots=6, rate=0)
    cast = picture(scenario)["cast"]["actors"]
    colours = {actor["name"]: actor["colour"] for actor in cast}
    assert list(colours.values()) != [request % 12 for request in range(24)]
    for step in random.Random(0).sample(range(60), 5):
        inside = picture(scenario, "inspect", step=step)
        chips = [*inside["ragged"]["groups"], *inside["shapes"]["rows"], *inside["pool"]["blocks"]]
        assert all(colours[each["name"]] == each["colour"] for each in chips if "colour" in each)
        assert all(cast[bar[0]]["colour"] == bar[4] for bar in bars_of(inside["charts"]["lane"]))


@pytest.mark.parametrize(
    ("axis", "told"), [("ms", "450 ms against 763 ms"), ("steps", "takes 95 steps")]
)
def test_the_usual_headline_has_the_unit_of_the_axis(axis, told):
    assert told in picture(Scenario(), axis=axis)["headline"]


def test_a_footer_names_the_pool_unless_a_larger_one_would_change_nothing():
    assert "KV" not in picture(Scenario())["setting"]
    assert picture(Scenario(preset="tight-memory"))["setting"].endswith("11 KV blocks")
    assert "KV blocks" in picture(Scenario(preset="chat", slots=1), "explore")["setting"]
    unnamed = [each for each in SCENARIOS if not footnotes.pool_matters(compare(each).sides)]
    assert unnamed
    for scenario in unnamed:
        roomier = compare(scenario.replace(kv_blocks=4 * scenario.kv_blocks))
        for one, other in zip(compare(scenario).sides, roomier.sides, strict=True):
            assert list(one.run.finish_ns) == list(other.run.finish_ns)
