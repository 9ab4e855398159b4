"""The model answers quote what the simulator gives, and students are not handed them."""

from batchlab.app.lesson.handout import lab_files
from batchlab.app.page import layouts
from batchlab.core import compare, words
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.coursework.marked_source import STANDARD_IMPORTS
from tests.lab_solutions import scheduler
from tests.servers import ROOT

RUBRIC = (ROOT / "docs/rubric.md").read_text("utf-8")


def result(name, source="first-come", **options):
    return compare(CHALLENGES[name].scenario(source).replace(**options)).b


def row(name, *times_ms):
    return f"| {name} | {' | '.join(map(words.duration, times_ms))} |"


def test_its_figures_are_the_simulators():
    for tokens in (64, 128, 156, 194, 512):
        own = result("smooth", token_budget=tokens)
        assert row(tokens, own.ttft_ms.mean, own.itl_ms.max) in RUBRIC
    for order in ("first-come", "shortest-prompt"):
        own = result("order", order)
        assert row(f"`{order}`", own.ttft_ms.mean, own.ttft_ms.max) in RUBRIC
    reference, spare = result("memory"), result("memory", scheduler(headroom=2))
    assert (
        f"preempts {reference.preemptions} times. Its longest gap is "
        f"{words.duration(reference.itl_ms.max)}, and its mean latency "
        f"{words.duration(reference.latency_ms.mean)}."
    ) in RUBRIC
    assert not spare.preemptions
    assert f"mean latency is {words.duration(spare.latency_ms.mean)}" in RUBRIC
    long = result("memory", scheduler(headroom=2), output_mean=200)
    assert f"gives {long.preemptions} preemptions" in RUBRIC


def test_students_get_the_questions_and_not_the_answers():
    for text in (lab_files()["handout.md"], layouts.layout("lab")):
        assert "Written questions" in text
        assert "rubric" not in text
        assert "1,539 ms" not in text


def test_the_handout_names_every_import():
    handout = lab_files()["handout.md"]
    assert [name for name in STANDARD_IMPORTS if f"`{name}`" not in handout] == []
