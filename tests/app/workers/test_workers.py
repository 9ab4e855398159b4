"""The queues, their processes and the shared cache. The work here is functions of this module."""

import asyncio
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from batchlab.app.workers import queues
from batchlab.app.workers.cache import Results
from batchlab.app.workers.worker import Worker, WorkerDiedError
from batchlab.core import Scenario
from batchlab.core.errors import OptionError, SchedulerError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS, Limits
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.state import resolve
from tests.servers import eventually, run


def record(log, word):
    with Path(log).open("a") as file:
        print(word, file=file)
    return word


def wait_for_file(path):
    while not Path(path).exists():
        time.sleep(0.01)
    return "released"


def record_and_wait(log, path):
    record(log, "begun")
    return wait_for_file(path)


def most_requests(log, requests, limits):
    record(log, limits.requests)
    limits.check(requests=requests)
    return limits.requests


def refuse():
    raise OptionError("slots is wrong.", ("slots",))


def die():
    os._exit(1)


def use_the_standard_streams():
    print("from a scheduler")
    return sys.stdin.read()


def has_numpy():
    return "numpy" in sys.modules


@pytest.fixture
def new_queue():
    made = []

    def make(limits=PAGE_LIMITS, **settings):
        made.append(queues.WorkQueue(limits, **settings))
        return made[-1]

    yield make
    for queue in made:
        for worker in queue.workers:
            worker.stop()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


async def started(job):
    task = asyncio.ensure_future(job)
    await asyncio.sleep(0)
    return task


def test_a_class_that_asks_for_the_same_thing_gets_one_job(new_queue, log):
    queue = new_queue()

    async def ask():
        at_once = await asyncio.gather(*(queues.shared(queue, record, log, "a") for _ in range(9)))
        return [*at_once, await queues.shared(queue, record, log, "a")]

    assert run(ask()) == ["a"] * 10
    assert log.read_text().split() == ["a"]


def test_private_work_is_never_shared(new_queue, log):
    queue = new_queue()
    for _ in range(2):
        run(queues.private(queue, record, log, "a"))
    assert log.read_text().split() == ["a", "a"]


def test_work_goes_to_the_first_queue_that_allows_it_and_refusals_are_kept(new_queue, log):
    made = (new_queue(Limits(10, 1, 1)), new_queue(Limits(100, 1, 1)))

    def ask(requests):
        return run(queues.simulated(Scenario(requests=1), made, most_requests, log, requests))

    assert [ask(5), ask(50)] == [10, 100]
    for _ in range(2):
        with pytest.raises(TooLargeError, match="500 requests; the limit is 100"):
            ask(500)
    assert log.read_text().split() == ["10", "10", "100", "10", "100"]


@pytest.mark.slow
def test_a_busy_queue_holds_up_no_other_and_runs_what_is_still_wanted(new_queue, log, tmp_path):
    busy, other, gate = new_queue(), new_queue(), tmp_path / "gate"

    async def ask():
        blocker = await started(queues.private(busy, wait_for_file, gate))
        spare, later = [
            await started(queues.shared(busy, record, log, word, turn=queues.Turn.SPARE))
            for word in ("spare", "kept")
        ]
        sweep = await started(queues.shared(busy, record, log, "sweep", turn=queues.Turn.SWEEP))
        dropped = await started(queues.shared(busy, record, log, "dropped"))
        left, stayed = [await started(queues.shared(busy, record, log, "kept")) for _ in "12"]
        dropped.cancel(), left.cancel()
        await queues.shared(other, record, log, "other")
        gate.touch()
        await asyncio.gather(blocker, spare, later, sweep, stayed)

    run(ask())
    assert log.read_text().split() == ["other", "kept", "sweep", "spare", "kept"]
    assert not queues._tickets


def test_a_queue_adds_a_worker_only_when_it_is_behind(new_queue, tmp_path):
    queue, gate = new_queue(most_workers=2), tmp_path / "gate"

    async def ask():
        alone = {await queues.private(queue, os.getpid) for _ in range(3)}
        blocker = await started(queues.private(queue, wait_for_file, gate))
        crowd = await asyncio.gather(*(queues.private(queue, os.getpid) for _ in range(5)))
        gate.touch()
        await blocker
        return alone, crowd

    alone, crowd = run(ask())
    assert (len(alone), len(crowd), len(queue.workers)) == (1, 5, 2)


def test_an_error_comes_back_as_it_was_raised(new_queue):
    with pytest.raises(OptionError, match="slots is wrong") as raised:
        run(queues.private(new_queue(), refuse))
    assert raised.value.names == ("slots",)


def test_a_job_may_use_the_standard_streams(new_queue, capfd):
    assert run(queues.private(new_queue(), use_the_standard_streams)) == ""
    assert "from a scheduler" in capfd.readouterr().err


@pytest.mark.slow
def test_a_worker_loads_numpy_only_for_inspect(new_queue):
    queue = new_queue()
    for view, needs_numpy in (("compare", False), ("inspect", True)):
        state = resolve([("view", view)], {}, {})
        run(queues.private(queue, draw, state.scenario, state.settings, state.exhibit, PAGE_LIMITS))
        assert run(queues.private(queue, has_numpy)) == needs_numpy


@pytest.mark.slow
def test_a_worker_that_dies_is_replaced():
    worker = Worker(niceness=0)
    first = worker.run(os.getpid)
    psutil.Process(first).kill()
    second = worker.run(os.getpid)
    with pytest.raises(WorkerDiedError):
        worker.run(die)
    assert len({os.getpid(), first, second, worker.run(os.getpid)}) == 4
    worker.stop()


@pytest.mark.slow
def test_a_worker_runs_neither_the_users_script_nor_a_file_of_their_folder(tmp_path):
    (tmp_path / "signal.py").write_text("print('a scheduler')")
    (tmp_path / "tools").mkdir()
    (script := tmp_path / "tools" / "mine.py").write_text(
        "import os\n"
        "from batchlab.app.workers.worker import Worker\n"
        "before = dict(os.environ)\n"
        "print(Worker().run(os.getpid) != os.getpid(), os.environ == before)\n"
    )
    command = [sys.executable, script]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (ended.stdout, ended.stderr) == ("True True\n", "")


def test_an_idle_worker_ends_and_another_starts_when_needed(new_queue):
    queue = new_queue(idle_s=0.5)
    first = run(queues.private(queue, os.getpid))
    assert eventually(lambda: not psutil.pid_exists(first))
    assert run(queues.private(queue, os.getpid)) != first


def test_the_cache_drops_what_was_used_longest_ago():
    results = Results(most_bytes=1_000_000)
    for number in range(100):
        results.add((record, number), "x" * 95_000)
        assert results.get((record, 0))
    assert [n for n in range(100) if results.get((record, n))] == [0, *range(91, 100)]


def test_the_cache_counts_an_upload_once_however_many_results_it_has():
    def scenario(name):
        return Scenario(trace=Trace(name, (1,) * 5000, (1,) * 5000))

    results, first, second = Results(most_bytes=1_000_000), scenario("a"), scenario("b")
    keys = [(record, first.replace(slots=slots)) for slots in range(1, 11)]
    for key in keys:
        results.add(key, "picture")
    assert all(map(results.get, keys))
    results.add((record, second), "picture")
    assert results.get((record, second))
    assert not any(map(results.get, keys))


def test_the_cache_passes_over_what_is_larger_than_itself():
    results = Results(most_bytes=100_000)
    huge_upload = (record, Scenario(trace=Trace("a", (1,) * 5000, (1,) * 5000)))
    for key, result in (((record, 1), "kept"), ((record, 2), "x" * 200_000), (huge_upload, "x")):
        results.add(key, result)
        assert results.get(key) == (result if result == "kept" else None)
    assert results.get((record, 1)) == "kept"


def test_a_scheduler_that_never_returns_is_stopped_and_the_next_job_runs():
    worker = Worker(0, most_s=0.5)
    with pytest.raises(SchedulerError, match="a loop that never ends"):
        worker.run(partial(exec, "while True: pass"))
    worker._most_s = None
    assert worker.run(partial(abs, -1)) == 1
    worker.stop()


@pytest.mark.slow
def test_a_job_that_no_one_waits_for_is_stopped_and_not_tried_again(new_queue, log, tmp_path):
    queue = new_queue()

    async def ask():
        endless = await started(queues.shared(queue, record_and_wait, log, tmp_path / "never"))
        while not log.exists():
            await asyncio.sleep(0.01)
        endless.cancel()
        return await queues.shared(queue, record, log, "next")

    assert run(ask()) == "next"
    assert log.read_text().split() == ["begun", "next"]


def test_no_queue_allows_more_than_the_page_does():
    for queue in (queues.SMALL, queues.QUICK, queues.BACKGROUND, queues.OWN_CODE):
        assert all(most <= getattr(PAGE_LIMITS, name) for name, most in vars(queue.limits).items())
