import random

import pytest

from batchlab.app.live import server as live_server
from batchlab.app.live.hindrance import Hindrance
from batchlab.app.live.server import LiveServer, QueueFullError, Settings
from batchlab.core import InputError
from tests.app.live.driving import live, sent, settings, simulated, until
from tests.core.simulator.test_mechanisms import draw_with
from tests.core.simulator.test_properties import draw_scenario


@pytest.mark.parametrize("batching", ["static", "continuous"])
@pytest.mark.parametrize("has_drafts", [False, True])
def test_every_request_is_timed_as_in_compare_however_late_the_timer_is(batching, has_drafts):
    draw, preemptions = random.Random(batching), 0
    for _ in range(150):
        fixed = {"concurrency": 0}
        scenario = (
            draw_with(draw, "drafts", **fixed) if has_drafts else draw_scenario(draw, **fixed)
        )
        run = simulated(scenario, batching)
        server, traffic = LiveServer(Settings(scenario, batching, 3), 0), run.traffic
        tickets = {}
        for n in range(len(traffic)):
            lengths = traffic.prompt_tokens[n], traffic.output_tokens[n]
            if n in run.rejected:
                with pytest.raises(InputError, match="can never be served"):
                    sent(server, "A", *lengths)
                next(server._ids)  # A request's drafts are drawn by its id.
            else:
                tickets[n] = sent(server, "A", *lengths, after_ns=traffic.arrival_ns[n])
                tickets[n].prefix = traffic.prefix(n)
        while server.wakes_s is not None:
            server.advance(server.wakes_s + draw.choice([1e-8, 0.01, 0.5]))
        for n, ticket in tickets.items():
            assert ticket.emitted == traffic.output_tokens[n]
            assert ticket.first_ns == run.first_token_ns[n], scenario
            assert ticket.last_s == pytest.approx(3 * run.finish_ns[n] / 1e9, abs=1e-9), scenario
        assert not server.timeline.seats
        preemptions += len(run.stays) - len(tickets)
    assert preemptions or batching == "static"


def test_a_listener_hears_of_each_step_and_is_then_let_go():
    server, heard = live(), []
    ticket = sent(server, output=5)
    ticket.listener = heard.append
    until(server)
    assert (heard, ticket.listener) == ([1] * 5, None)
    assert ticket.text(0, 2) + ticket.text(2, 5) == "one two three one two"


def test_switching_to_continuous_ends_the_wait_and_no_word_comes_twice():
    server, heard = live("static", slots=2), []
    essay, _, waiter = sent(server, output=200), sent(server, output=1), sent(server)
    essay.listener = heard.append
    until(server, lambda: essay.emitted == 20)
    assert server.queue == [waiter]
    server.change(settings("continuous", slots=2))
    until(server, lambda: waiter.is_over)
    assert essay.emitted < 30
    until(server)
    assert heard == [1] * 200


def test_a_change_of_speed_keeps_the_simulated_times():
    steady, changed = live(), live()
    expected, ticket = sent(steady, prompt=900), sent(changed, prompt=900)
    changed.advance(0.5)
    changed.change(settings(slowdown=2))
    until(steady), until(changed)
    assert ticket.first_ns == expected.first_ns
    assert ticket.first_s == pytest.approx(0.5 + (expected.first_s - 0.5) / 10)


def test_a_request_that_new_settings_cannot_hold_is_stopped_with_the_reason():
    server = live()
    large, small = sent(server, prompt=500, output=50), sent(server, output=50)
    until(server, lambda: small.emitted)
    server.change(settings(kv_blocks=10))
    until(server)
    assert "Under the new settings" in large.stopped
    assert small.emitted == 50


@pytest.mark.parametrize("batching", ["static", "continuous"])
def test_whoever_leaves_frees_the_slot_or_the_place_in_the_queue(batching):
    server = live(batching, slots=1)
    running, queued, last = (sent(server, output=1000) for _ in range(3))
    until(server, lambda: running.emitted == 3)
    server.stop(queued, "Left.")
    assert server.queue == [last]
    server.stop(running, "Left.")
    until(server, lambda: last.emitted)
    assert (running.emitted, queued.emitted) == (3, 0)
    assert last.first_s - running.last_s < 0.5


def test_random_use_leaves_nothing_behind():
    draw = random.Random(1)
    for engine in ("textbook", "vllm", "sglang", "orca", "llama.cpp") * 6:
        fixed = {
            "engine": engine,
            "kv_blocks": 30,
            "block_size": 16,
            "request_delay_ms": draw.choice([0, 25]),
        }
        server, tickets = live(**fixed), []
        for _ in range(150):
            server.advance(server.now_s + draw.choice([0, 0.05, 0.4]))
            if (chance := draw.random()) < 0.6:
                lengths = draw.randint(1, 60), draw.randint(1, 40)
                tickets.append(sent(server, "A", *lengths, hindrance=Hindrance()))
            elif chance < 0.85 and tickets:
                server.stop(draw.choice(tickets[-8:]), "Left.")
            elif chance < 0.99:
                batching, slots = draw.choice(["static", "continuous"]), draw.randint(1, 5)
                server.change(settings(batching, draw.choice([5, 20]), slots=slots, **fixed))
            else:
                server.stop_all("Cleared.")
        until(server)
        assert all(ticket.is_over for ticket in tickets)
        assert [*server._requests, *server._tickets, *server._hindrances, *server.queue] == []
        assert not server.timeline.seats


def test_after_a_sleep_the_server_goes_on_where_it_was():
    server = live()
    ticket = sent(server, output=1000)
    server.advance(3600)
    assert 0 < ticket.emitted < 10
    assert server.wakes_s > 3600


def test_a_full_queue_refuses_until_there_is_room(monkeypatch):
    monkeypatch.setattr(live_server, "MOST_QUEUED", 3)
    server = live(slots=1)
    first, *_ = [sent(server) for _ in range(3)]
    with pytest.raises(QueueFullError, match="holds 3 requests"):
        sent(server)
    until(server, lambda: first.emitted)
    assert sent(server).id == 3


@pytest.mark.parametrize(
    ("options", "others", "told"),
    [
        ({}, [], "You waited for no one else."),
        ({}, [("B", 8, 50)], "You waited for no one else."),
        ({"slots": 1}, [("B", 8, 50)], "You waited for B’s essay."),
        ({"batching": "static"}, [("B", 8, 50)], "You waited for B’s essay."),
        (
            {"batching": "static"},
            [("B", 8, 9), ("C", 8, 50), ("D", 8, 5)],
            "You waited for C’s essay, and for 2 other requests.",
        ),
        ({"slots": 2}, [("B", 8, 9), ("C", 8, 50)], "You waited for B’s essay."),
        ({}, [("B", 3000, 5)], "The server was also reading the prompt of B’s essay."),
    ],
)
def test_whom_a_request_waited_for(options, others, told):
    server, hindrance = live(**options), Hindrance()
    for other in others:
        sent(server, *other)
    server.advance(0.5)
    sent(server, hindrance=hindrance)
    until(server)
    assert hindrance.sentence == told
