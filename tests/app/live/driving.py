"""A live server on a clock that the test turns."""

from batchlab.app.live.server import LiveServer, Settings
from batchlab.app.live.ticket import Ticket
from batchlab.core import Scenario
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.simulator.run_size import traffic_within
from batchlab.core.simulator.simulate import simulate


def simulated(scenario, batching):
    """The run that Compare would show."""
    return simulate(scenario, batching, traffic_within(scenario, PAGE_LIMITS))


def settings(batching="continuous", slowdown=20, **options):
    return Settings(Scenario(**options), batching, slowdown)


def live(*args, **options):
    return LiveServer(settings(*args, **options), 0)


def ticket(name="A", prompt=8, output=4):
    return Ticket(name, f"{name}’s essay", ["one", "two", "three"], 0, prompt, output)


def sent(server, *args, hindrance=None, after_ns=0, **kwargs):
    server.send(made := ticket(*args, **kwargs), hindrance, after_ns)
    return made


def until(server, condition=lambda: False):
    """Event by event, until the condition holds or nothing is left to do."""
    while not condition() and (wakes_s := server.wakes_s) is not None:
        server.advance(wakes_s + 2e-9 * server.settings.slowdown)
