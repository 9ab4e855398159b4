import json
import re
from urllib.parse import parse_qsl, urlencode

import pytest

from batchlab.app.lesson import teaching
from batchlab.app.lesson.lesson_files import pattern_of
from batchlab.app.page import layouts
from batchlab.core import Scenario, compare, words
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import SETTINGS
from batchlab.core.presentation.state import Exhibit, resolve
from tests.core.presentation.test_playback import cue_at


def picture(scene, **options):
    changes = {name: str(value) for name, value in options.items()}
    state = resolve([("scene", scene)], changes, teaching.exhibits())
    assert not state.alerts
    return json.loads(draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS))


@pytest.mark.parametrize("name", teaching.scenes())
@pytest.mark.slow
def test_a_scene_renders_and_draws(name):
    assert "{{" not in layouts.layout("lesson", name)
    assert set(teaching.scenes()[name].get("controls", ())) <= {*OPTIONS, *SETTINGS}
    assert picture(name)["headline"]


def test_the_lessons_numbers_come_from_the_simulator():
    for scene, numbers in (("how-much", ("56", "40")), ("big-prompt", ("26.5 ms", "32.1 ms"))):
        for number in numbers:
            assert number in layouts.layout("lesson", scene)
            assert not re.search(rf"\b{number}\b", str(teaching.scenes()[scene]))


def words_of(scene):
    prediction = scene.get("prediction", {})
    told = [*map(scene.get, ("title", "text", "remember")), *prediction.get("choices", ())]
    told += [prediction.get("question"), prediction.get("result")]
    return re.sub(r"\{[{%].*?[%}]\}", "", " ".join(filter(None, told)))


def test_no_scene_uses_a_term_before_the_one_that_defines_it():
    scenes = [*teaching.scenes().values()]
    defined = {term: n for n, scene in enumerate(scenes) for term in scene.get("defines", ())}
    main = {"slot", "token", "step", "batch", "prefill", "decode", "padding", "ridge", "KV cache"}
    assert main | {"TTFT", "TPOT", "P99", "goodput", "draft", "replica"} <= defined.keys()
    for term, place in defined.items():
        # An aside's terms are its own, since the main path skips it.
        others = scenes[place + 1 :] if "aside" in scenes[place] else []
        using = [
            s["name"] for s in scenes[:place] + others if re.search(pattern_of(term), words_of(s))
        ]
        assert using == [], term
    for jargon in ("seed", "knee", "backlog", "policy", "policies", "kernel", "attention", "admit"):
        using = [s["name"] for s in scenes if re.search(pattern_of(jargon), words_of(s))]
        assert using == ["schedulers"] * (jargon == "admit"), jargon


def test_a_question_uses_only_the_terms_of_its_own_part_and_those_before():
    scenes = teaching.scenes()
    parts = [*dict.fromkeys(scene["part"] for scene in scenes.values())]
    questions = teaching.quiz_questions()
    places = [parts.index(scenes[question["scene"]]["part"]) for question in questions]
    assert places == sorted(places)
    for question, place in zip(questions, places, strict=True):
        told = " ".join(
            [question["text"], *(f"{c['text']} {c['why']}" for c in question["choice"])]
        )
        unknown = [s for s in scenes.values() if parts.index(s["part"]) > place or "aside" in s]
        terms = [term for scene in unknown for term in scene.get("defines", ())]
        assert [term for term in terms if re.search(pattern_of(term), told)] == [], question["name"]


def test_a_term_is_marked_once_and_text_stays_text():
    marked = teaching.with_terms(["<b>Slots</b> & a slot", "A <dfn> step"], ["slot", "step", "dfn"])
    assert marked == [
        "&lt;b&gt;<dfn>Slots</dfn>&lt;/b&gt; &amp; a slot",
        "A &lt;<dfn>dfn</dfn>&gt; <dfn>step</dfn>",
    ]


def test_each_part_ends_with_its_exercises_and_next_passes_an_aside_by():
    def turns(scene):
        html = layouts.layout("lesson", scene)
        return re.findall(r'scene=([\w-]+)" data-turn', html)

    assert turns("engine") == ["when", "big-prompt"]
    assert turns("sampler") == ["engine", "big-prompt"]
    assert turns("metrics") == ["exercise-chunk", "load"]
    assert turns("exercise-slots") == ["split", "exercise-replicas"]
    assert "scene=sampler" in layouts.layout("lesson", "engine")


@pytest.mark.parametrize(
    ("scene", "changes", "is_altered"),
    [
        ("how-much", [{"axis": "ms"}, {"theme": "dark"}, {"start": "3"}], False),
        ("how-much", [{"slots": "2"}], True),
        ("how-much", [{"slots": "2"}, {"slots": "4"}], False),
        ("big-prompt", [{"chunk": "64"}], True),
        ("big-prompt", [{"chunk": "64"}, {"chunk": "128"}], False),
        ("limits", [{"target": "30"}], True),
        ("engine", [{"step": "9"}], True),
    ],
)
def test_a_scene_knows_when_its_text_is_about_other_settings(scene, changes, is_altered):
    state = resolve([("scene", scene)], changes, teaching.exhibits())
    assert state.for_controls()["is_altered"] == is_altered


ODD_OPTIONS = [
    {"slots": 1, "requests": 1, "prompt_mean": 1, "output_mean": 1, "spread": 0},
    {"kv_blocks": 1},
    {"rate": 0, "replicas": 2, "prefill_replicas": 1, "draft_tokens": 2},
    {"model": "gpt-oss-120b", "kv_bits": 8, "timing": "flat", "slots": 1024},
    {"model": "qwen2.5-7b", "gpus": 4, "listed": "0:5:2", "concurrency": 1},
]


@pytest.mark.parametrize("options", ODD_OPTIONS)
@pytest.mark.slow
def test_the_lessons_own_pictures_take_any_link(options):
    for scene in ("orca", "engine", "sampler", "kv-cache", "memory", "prefix", "metrics", "load",
                  "experts", "exercise-replicas"):  # fmt: skip
        link = [("scene", scene), *((name, str(value)) for name, value in options.items())]
        state = resolve(link, (), teaching.exhibits())
        drawn = json.loads(draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS))
        assert drawn["headline"].endswith("."), scene
        for group in drawn.get("bars", ()):
            widths = (sum(piece["size"] for piece in row["pieces"]) for row in group["rows"])
            assert max(widths) <= group["scale"], scene


def test_each_question_has_one_right_answer_and_a_scene_for_every_choice():
    questions = teaching.quiz_questions()
    assert len({question["name"] for question in questions}) == len(questions) >= 6
    for question in questions:
        choices = question["choice"]
        assert sum(choice.get("right", False) for choice in choices) == 1
        assert len({choice["name"] for choice in choices}) == len(choices)
        assert all(
            c["why"] and c.get("scene", question["scene"]) in teaching.scenes() for c in choices
        )


@pytest.mark.parametrize(
    ("scene", "options", "outcome"),
    [
        ("exercise-slots", {}, "under"),
        ("exercise-slots", {"slots": 232}, "right"),
        ("exercise-slots", {"slots": 300}, "over"),
        ("exercise-chunk", {"chunk": 152}, "under"),
        ("exercise-chunk", {"chunk": 153}, "right"),
        ("exercise-chunk", {"chunk": 154}, "over"),
        ("exercise-chunk", {"chunk": 0}, "over"),
        ("exercise-vanish", {}, "over"),
        ("exercise-replicas", {}, "under"),
        ("exercise-replicas", {"replicas": 1, "router": "prefix"}, "under"),
        ("exercise-replicas", {"replicas": 4}, "under"),
        ("exercise-replicas", {"replicas": 4, "router": "prefix"}, "right"),
        ("exercise-replicas", {"replicas": 5}, "over"),
        ("exercise-replicas", {"replicas": 64, "router": "prefix"}, "over"),
    ],
)
def test_exercises_are_marked_by_the_simulator(scene, options, outcome):
    assert picture(scene, **options)["verdict"]["outcome"] == {outcome: True}
    assert outcome in teaching.scenes()[scene]["feedback"]


@pytest.mark.parametrize(
    ("options", "reasons"),
    [
        ({"spread": 0}, {"equal"}),
        ({"slots": 1}, {"alone"}),
        ({"rate": 2}, {"light"}),
        ({"rate": 0.01}, {"alone", "light"}),
        ({"spread": 0, "rate": 5, "slots": 3}, {"equal"}),
        ({"slots": 256}, {"roomy", "longest"}),
    ],
)
def test_the_reasons_for_losing_the_advantage_are_those_that_hold(options, reasons):
    verdict = picture("exercise-vanish", **options)["verdict"]
    assert verdict["outcome"] == {"right": True}
    assert {name for name, holds in verdict["reasons"].items() if holds} == reasons
    assert reasons <= {reason["name"] for reason in teaching.scenes()["exercise-vanish"]["reason"]}


@pytest.mark.slow
def test_an_accepted_figure_is_shown_under_its_bound():
    for slots in range(230, 245):
        verdict = picture("exercise-slots", slots=slots)["verdict"]
        assert (float(verdict["figure"].split()[0]) < 50) == ("over" not in verdict["outcome"])
    assert picture("exercise-slots", slots=1)["verdict"]["answer"] == "1 slot"


def test_a_scene_may_have_its_own_sides_and_requests():
    scene = {"options": {"a": {"chunk": 0}, "b": "chunk:8", "listed": [["Q", 0, 20, 3]]}}
    scenes = {"own": Exhibit(options=tuple(teaching.starting_options(scene).items()))}
    state = resolve([("scene", "own")], {"chunk": "4"}, scenes)
    assert state.scenario == Scenario(a="chunk:0", b="chunk:4", listed="Q:0:20:3")


def test_the_opening_scene_opens_on_a_blank_answer_beside_a_padding_slot():
    drawn = picture("chats")
    at, scripts = drawn["playback"]["opens_at"], drawn["cast"]["scripts"]
    states = {side: [cue_at(p, at)["state"] for p in scripts[side]["parts"]] for side in "ab"}
    assert states["a"] == ["padding", "generating", "waiting"]
    assert states["b"] == ["done", "generating", "generating"]


def test_an_old_link_to_the_big_prompt_sets_the_lower_chunk():
    state = resolve([("scene", "big-prompt"), ("chunk", "64")], (), teaching.exhibits())
    assert [(s.batching, s.scenario.chunk) for s in state.scenario.sides] == [
        ("continuous", 0),
        ("continuous", 64),
    ]


@pytest.mark.slow
def test_the_knee_of_the_steady_service_keeps_up_and_names_its_first_token():
    drawn = picture("limits")
    result = compare(Scenario(preset="steady", slots=int(drawn["headline"].split()[0]))).b
    assert result.ttft_ms.mean < 500
    assert result.latency_ms.p99 < result.duration_ms / 4
    assert words.duration(result.ttft_ms.mean) in drawn["price"]
    assert "cannot keep up" in picture("limits", target=40)["price"]


def test_a_released_link_opens_on_the_control_that_it_sets():
    def opened(link, *changes):
        return resolve(parse_qsl(link), changes, teaching.exhibits())

    assert opened("view=lesson").scene == "chats"
    assert opened("view=lesson&slots=32&gpu=h100").scene == "why-batch"
    assert opened("view=explore&target=30").settings.question == "knee"
    chosen = opened("view=explore&target=30", {"question": "seeds"}).query
    assert opened(urlencode(chosen)).settings.question == "seeds"
