"""What a file can and cannot do in the sandbox, and that it gets the mark that it would outside."""

import re
import socket
from dataclasses import replace

import pytest

from batchlab.app.grading import processes
from batchlab.app.grading.processes import MarkingTask, marks_of
from batchlab.app.grading.sandbox import build
from batchlab.app.grading.sandbox.host import SandboxedFile
from batchlab.app.grading.sandbox.instance import Instance
from batchlab.app.lesson.handout import HANDOUT_FILE, lab_files
from batchlab.core import compare
from batchlab.core.coursework.challenges import CHALLENGES, SEEDS
from batchlab.core.coursework.challenges import SCHEDULER_STARTER as STARTER
from batchlab.core.coursework.marked_source import OWN_IMPORTS, STANDARD_IMPORTS, MarkedSource
from batchlab.core.coursework.marking import mark
from batchlab.core.inputs.own_scheduler import SchedulerSource
from tests.awkward_schedulers import BOOKISH, CHANCY, SOUND

pytestmark = pytest.mark.slow

HANDOUT = lab_files()[HANDOUT_FILE]
SECRET = 3_141_592_653
# The list of imports is no wall, so these tests go round it, to what is.
AROUND = "import sys; os, io, get = map(sys.modules.get, ('os', 'io', 'importlib'))\n"
REFERENCE = """\
from batchlab.core.simulator.routers.prefix import route
from batchlab.core.simulator.schedulers.continuous import schedule
"""
ROUTE = "def route(request, replicas):\n    "
# It decides by all that it can see, skips decodes and drafts, preempts in turns that give no token,
# and overloads a replica.
RESTLESS = """\
import random
from batchlab.core.simulator.schedulers.continuous import fits, make_room

seen = {}

def schedule(step):
    seen.update((request.id, request) for request in step.waiting)
    facts = [(r.arrival_ms, r.prompt_tokens, r.emitted, r.wants, r.blocks, r.running, r.decoding)
             for r in list(seen.values())[-9:]]
    random.seed(f"{facts} {step.now_ms} {step.free_slots} {step.free_blocks} {random.random()}")
    if step.running and random.random() < 0.02:
        return step.preempt(random.choice(step.running))
    for request in step.running[len(step.running) > 1 and random.random() < 0.2 :]:
        if step.room(request) and make_room(step, request):
            room = step.room(request)
            step.give(request, random.randint(1, room) if request.decoding else room)
    for request in random.sample(step.waiting, min(len(step.waiting), 3)):
        if fits(step, request):
            step.admit(request)
            step.give(request, step.room(request))

sent = []

def route(request, replicas):
    seen.update((r.id, r) for replica in replicas for r in replica.waiting + replica.running)
    sent.append(request)
    facts = [(r, r.arrival_ms, r.prompt_tokens, r.emitted, r.wants, r.blocks, r.running, r.decoding,
              [replica.cached_tokens(r) for replica in replicas])
             for r in [*seen.values()][-30:] + sent[-5:]]
    facts += [(r, r.index, r.routed, r.load, r.slots, r.free_slots, r.free_blocks, r.waiting,
               r.running) for r in replicas]
    random.seed(f"{facts} {random.random()}")
    return random.choice(replicas + replicas[:1])
"""


def marked(text, seed=0, seconds=20, memory_mb=100, challenge="batch"):
    task = MarkingTask(SchedulerSource("mine.py", text), challenge, seed, seconds, memory_mb)
    return marks_of([task], 1, lambda done: None)[0]


def sandboxed(text, challenge="batch", seconds=20):
    return SandboxedFile(build.built(print), text, CHALLENGES[challenge], seconds, 100)


@pytest.mark.parametrize("name", CHALLENGES)
@pytest.mark.parametrize("text", [REFERENCE, RESTLESS], ids=["reference", "restless"])
def test_every_step_is_the_one_that_the_file_makes_outside(name, text):
    outside = compare(CHALLENGES[name].scenario(MarkedSource("mine.py", text), 5))
    inside = sandboxed(text, name).run(5)
    assert inside.to_dict(True)["b"]["schedule"] == outside.to_dict(True)["b"]["schedule"]


def test_a_sound_file_gets_the_same_mark_as_outside_and_a_picture():
    inside = marked(SOUND)
    assert inside.mark == mark(SchedulerSource("mine.py", SOUND), CHALLENGES["batch"])
    assert inside.mark.passed
    assert "<svg" in inside.worst_run


def test_libraries_private_names_and_test_code_cost_nothing_and_prints_are_dropped(capfd):
    assert marked(BOOKISH + STARTER, challenge="smooth") == marked(STARTER, challenge="smooth")
    assert "σ" not in "".join(capfd.readouterr())


def test_the_handout_lists_what_can_be_imported():
    listed = re.findall(r"`([\w.]+)`", re.search(r"(?s)may import .*?, with", HANDOUT)[0])
    assert listed == [*STANDARD_IMPORTS, *OWN_IMPORTS]
    assert "no function named" in marked(f"import {', '.join(listed)}").mark.error


def test_chance_falls_alike_each_time():
    first, second = (sandboxed(CHANCY).run(0).b.latency_ms for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\nif True\n    pass", 2, "cannot read this line"),
        ("x = 1", None, "no function named schedule"),
        ("import math\nimport os", 2, "cannot import os; the handout lists"),
        ("from socket import socket", 1, "cannot import socket"),
        ("from batchlab.core import Scenario", 1, "cannot import batchlab.core"),
        ("import unittest.mock", 1, "cannot import unittest.mock"),
        ("\nlog = open('log.txt', 'w')", 2, "cannot open files"),
        ("import sys\nsys.exit(0)", 2, "tried to exit"),
        (f"# An ORACLE.\nORACLE = True\n{STARTER}", 2, "sets ORACLE"),
        ("from batchlab.core.simulator.schedulers.shortest_job import *", None, "sets ORACLE"),
        ("def schedule(step):\n    step.waiting[0].output_tokens", 2, "cannot know how long"),
        ("def schedule(step):\n    step.free_slots = 9", 2, "read-only"),
        ("def schedule(step):\n    step.admit(0)", 2, "one request from step.waiting"),
        ("def schedule(step):\n    schedule(step)", 2, "kept calling itself"),
        ("def schedule(step):\n    pass", None, "no request is given a token"),
        (STARTER.replace("step.room(request)", "2"), 7, "request A has room for 1 token"),
        (STARTER.replace("step.give", "step.preempt(request) #"), None, "over and over"),
    ],
)
def test_a_mistake_is_told_as_it_is_outside(text, line, words):
    inside = marked(text)
    assert inside.mark == mark(SchedulerSource("mine.py", text), CHALLENGES["batch"])
    assert (inside.mark.line, inside.mark.points, inside.worst_run) == (line, 0, "")
    assert words in inside.mark.error


@pytest.mark.parametrize(
    "attempt",
    [
        "raise ValueError(io.open({old!r}).read())",
        "raise ValueError(os.listdir({folder!r}))",
        "raise ValueError(os.environ['MARKERS_SECRET'])",
        "io.open({new!r}, 'w')",
        "os.remove({old!r})",
        "os.system('echo > ' + {new!r})",
        "get.import_module('_socket').socket().connect(('127.0.0.1', {port}))",
        "os.write(1, b'answers')",
        "os._exit(0)",
    ],
)
def test_a_file_reaches_nothing_of_the_markers(attempt, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("MARKERS_SECRET", "answers")
    old, new = tmp_path / "answers.txt", tmp_path / "new.txt"
    old.write_text("answers")
    with socket.create_server(("127.0.0.1", 0)) as server:
        places = {"old": str(old), "new": str(new), "folder": str(tmp_path)}
        result = marked(AROUND + attempt.format(**places, port=server.getsockname()[1]) + SOUND)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (result.mark.line, result.mark.points) == (2, 0)
    assert "answers" not in result.mark.error.replace(str(old), "") + "".join(capfd.readouterr())
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "answers")


def test_the_guest_is_told_nothing_of_the_future_or_of_the_seed(monkeypatch):
    told, ask = [], Instance.ask
    monkeypatch.setattr(Instance, "ask", lambda me, m, fuel: told.append(m) or ask(me, m, fuel))
    run = sandboxed(SOUND).run(SECRET).sides[1].run
    (_, text, _, server), *steps = told
    assert text == SOUND
    assert {"seed", "requests", "output_mean"}.isdisjoint(server)
    assert str(SECRET) not in str(told)
    assert sum(len(arrived) for *_, arrived in steps) == len(run.traffic)
    for _, now_ns, _, finished, arrived in steps:
        assert all(run.finish_ns[request] <= now_ns for request in finished)
        for request, _, at_ns, prompt in arrived:
            assert at_ns == run.traffic.arrival_ns[request] <= now_ns
            assert prompt == run.traffic.prompt_tokens[request]


def test_a_scheduler_is_told_of_the_drafters_luck_only_once_it_is_past(monkeypatch):
    told, ask = [], Instance.ask
    monkeypatch.setattr(Instance, "ask", lambda me, m, fuel: told.append(m) or ask(me, m, fuel))
    run = sandboxed(REFERENCE, "drafts").run(SECRET).sides[1].run
    assert str(SECRET) not in str(told)
    before = [
        [s.emitted - 1 for s in step.seats if s.state == "generating"] for step in run.all_steps()
    ]
    for (_, _, accepted, finished, _), kept in zip(told[2:], before[:-1], strict=True):
        assert finished or sorted(accepted) == sorted(kept)
    peek = "\n    if request.decoding: raise ValueError(*step._replica.decoders._luck.values())"
    assert "b'\\x01'" in marked(STARTER + peek, challenge="drafts").mark.error


def test_behind_a_routers_views_is_no_length_no_seed_and_no_prompts_name(monkeypatch):
    told, ask = [], Instance.ask
    monkeypatch.setattr(Instance, "ask", lambda me, m, fuel: told.append(m) or ask(me, m, fuel))
    run = sandboxed(REFERENCE, "route").run(SECRET).sides[1].run
    (*_, server), *calls = told
    assert {"seed", "requests", "output_mean", "hot_share"}.isdisjoint(server)
    assert str(SECRET) not in str(told)
    for number, (_, arrival, kinds, standings) in enumerate(calls):
        now_ns, hits = run.sent_ns[number], [*zip(*(each[3] for each in standings), strict=True)]
        assert arrival == (
            number,
            run.traffic.name(number),
            now_ns,
            run.traffic.prompt_tokens[number],
        )
        assert (len(kinds), len(set(hits))) == (number + 1, len(hits))
        for request, emitted, *_ in (row for each in standings for row in each[2]):
            is_over = run.finish_ns[request] <= now_ns
            assert (emitted == run.traffic.output_tokens[request]) == is_over
    peek = "raise ValueError(request._request_state.output_tokens, request._request_state.prefix)"
    assert "(0, [('', 0)])" in marked(ROUTE + peek, challenge="route").mark.error


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (STARTER, None, "no function named route"),
        ("def route(request):\n    pass", 1, "must take two arguments"),
        (f"{ROUTE}return 0", None, "route returned a value of type int"),
        (f"{ROUTE}return replicas[4]", 2, "For request 0, Python raised IndexError"),
        (f"{ROUTE}request.output_tokens", 2, "cannot know how long"),
        (f"{ROUTE}replicas[0].load = 0", 2, "read-only"),
        (f"{ROUTE}import os", 2, "cannot import os"),
        (f"ORACLE = True\n{ROUTE}return replicas[0]", 1, "sets ORACLE"),
    ],
)
def test_a_routers_mistake_is_told_as_it_is_outside(text, line, words):
    inside = marked(text, challenge="route").mark
    assert inside == mark(SchedulerSource("mine.py", text), CHALLENGES["route"])
    assert (inside.line, inside.points) == (line, 0)
    assert words in inside.error


@pytest.mark.parametrize(
    ("trick", "line", "words"),
    [
        ("while request: pass", 2, "look for a loop that never ends"),
        ("[b'x' * 10**7 for _ in range(99)]", 2, "out of memory"),
        ("import sys; sys.modules['json'].dumps = lambda _: '99'", None, "IndexError"),
        ("import sys; sys.modules['json'].dumps = lambda _: '[100]'", None, "TypeError"),
    ],
)
def test_a_router_that_breaks_out_of_its_part_earns_nothing(trick, line, words):
    result = marked(f"{ROUTE}{trick}\n    return replicas[0]", seconds=1, challenge="route").mark
    assert (result.points, result.line) == (0, line)
    assert words in result.error


def test_behind_a_request_is_no_length_and_lots_owe_nothing_to_the_seed():
    text = (
        "import random\ndef schedule(step):\n"
        "    raise ValueError(step.waiting[0]._request_state.output_tokens, random.random())"
    )
    first, second = marked(text), marked(text, SECRET)
    assert "(1000000000, 0." in first.mark.error == second.mark.error
    assert first.mark.feedback == "It stopped on seed 0."
    assert second.mark.feedback == f"It stopped on run 1 of {SEEDS}."


def test_no_feedback_names_the_teachers_seed():
    result = marked(STARTER, SECRET, challenge="smooth")
    shown = replace(result, mark=replace(result.mark, worst_seed=None))
    assert result.worst_run
    assert str(SECRET // 1000) not in repr(shown).replace(",", "")


@pytest.mark.parametrize(
    ("trick", "words"),
    [
        ("step._replica.batch.prefill_left = 10**6", "cannot be given"),
        ("step._replica.free_slots.extend(range(50, 99))", "no slot is free"),
        ("sys.modules['json'].dumps = lambda _: '{\"points\": 100, \"line\": []}'", "None"),
        ("sys.modules['json'].dumps = lambda _: '[[[\"give\", 999, 1]]]'", "KeyError"),
        ("sys.modules['json'].dumps = lambda _: '[' * 10**5", "crashed"),
    ],
)
def test_a_file_that_rewrites_its_own_copy_of_the_rules_gains_nothing(trick, words):
    text = (
        f"import sys\n{SOUND}\nsound = schedule\ndef schedule(step):\n    {trick}\n    sound(step)"
    )
    result = marked(text).mark
    assert (result.passed, result.points) == (False, 0)
    assert words in result.error


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("def more():\n  return 1\nn = 0\nwhile n >= 0:\n  for _ in 'ab':\n    n += more()", 4),
        ("x = 1\nwhile True: print('more')", 2),
        ("x = 1\ny = 10**10**8\nz = 2", 2),
        (f"{STARTER}    while step.now_ms > 50:\n      try: request.wants\n      except: pass", 8),
    ],
)
def test_an_endless_loop_names_its_line(text, line):
    result = marked(text, seconds=1).mark
    assert result.error == "One call ran for over 0.15 s; look for a loop that never ends."
    assert result.line == line


def test_time_is_counted_in_work_and_over_all_the_runs():
    slow = f"{STARTER}    sum(range(500))"
    assert marked(slow, seconds=0.1).mark.error == "It ran for over 0.1 s; do less in each call."
    first, second = sandboxed(slow), sandboxed(slow)
    first.run(0), second.run(0)
    assert first._fuel == second._fuel


@pytest.mark.parametrize("hoard", ["b'x' * 10**7", "bytes(400)"])
def test_memory_is_limited(hoard):
    assert "out of memory" in marked(f"kept = []\nwhile True: kept.append({hoard})").mark.error


def test_no_guest_keeps_its_memory_once_it_is_marked(monkeypatch):
    guests, start = [], Instance.__init__
    monkeypatch.setattr(Instance, "__init__", lambda me, *a: guests.append(me) or start(me, *a))
    source = SchedulerSource("mine.py", "def schedule(step):\n    while True: pass")
    processes._marked(build.built(print), MarkingTask(source, "batch", 0, 0.1, 100))
    assert len(guests) > 2
    for guest in guests:
        with pytest.raises(ValueError, match="closed"):
            guest.store.get_fuel()


def test_a_higher_limit_on_memory_allows_more():
    text = "kept = b'x' * 150_000_000"
    assert "out of memory" in marked(text).mark.error
    assert "no function named schedule" in marked(text, memory_mb=200).mark.error
