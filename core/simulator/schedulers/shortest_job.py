"""Shortest job first: the request with the least of its answer still to write.

No real server knows how long an answer will be. This one is told, to show what that would be worth.
"""

from batchlab.core.simulator.schedulers.continuous import fits, make_room
from batchlab.core.simulator.step import Step

ORACLE = True


def schedule(step: Step) -> None:
    while not step.decode_all():
        step.preempt(step.running[-1])
    for request in step.prefilling:
        if make_room(step, request):
            step.give(request, step.room(request))
    for request in step.queue(key=lambda request: request.output_tokens - request.emitted):
        if not fits(step, request):
            break
        step.admit(request)
        step.give(request, step.room(request))
