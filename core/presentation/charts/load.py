"""For the lesson: waits under clients and under open arrivals, and against the arrival rate."""

from statistics import fmean

from batchlab.core import words
from batchlab.core.inputs.limits import Limits
from batchlab.core.presentation.charts.chart import Chart, linear, time_tick
from batchlab.core.presentation.drawing import plain
from batchlab.core.presentation.messages import Picture
from batchlab.core.results.overload import Waits, mean_wait, overload
from batchlab.core.scenarios.scenario import Scenario

POINTS = 20  # Of a line over time. Each is the mean of some requests in a row.


def load_picture(scenario: Scenario, limits: Limits) -> Picture:
    found, rate = overload(scenario, limits), scenario.rate
    if not (found.capacity and rate in found.by_rate):
        why = "This picture needs many requests that arrive one after another."
        return {"headline": why, "nothing": True}
    clients, arrivals = words.counted(found.clients, "client"), f"{plain(rate)} arrivals a second"
    lines = [*map(_smoothed, (found.of_clients, found.of_arrivals))]
    points = [point for line in lines for point in line]
    course = Chart(
        linear("Seconds since the start", (at for at, _ in points), words.number),
        linear("Wait for a slot", (ms for _, ms in points), words.duration, time_tick),
    )
    closed = Chart(course.x, course.y)
    closed.line(clients, "lower", lines[0], dots=False)
    course.line(arrivals, "lower", lines[1], dots=False)
    rates = Chart(
        linear("Arrivals a second", found.by_rate),
        linear("Mean wait for a slot", found.by_rate.values(), words.duration, time_tick),
    )
    rates.line("Open loop", "lower", found.by_rate.items())
    rates.ring(arrivals, rate, found.by_rate[rate])
    rates.vertical(found.capacity, f"capacity: {words.rate(found.capacity, digits=2)}")
    each = f"Each run has {words.counted(len(found.of_arrivals), 'request')}."
    return {
        "headline": f"The mean wait is {words.duration(mean_wait(found.of_clients))} with "
        f"{clients}, and {words.duration(found.by_rate[rate])} with {arrivals}.",
        "charts": {
            "clients": closed.figure(""),
            "course": course.figure(""),
            "rates": rates.figure(each),
        },
    }


def _smoothed(waits: Waits) -> Waits:
    size = -(-len(waits) // POINTS)
    parts = (waits[first : first + size] for first in range(0, len(waits), size))
    return [(fmean(at for at, _ in part), mean_wait(part)) for part in parts]
