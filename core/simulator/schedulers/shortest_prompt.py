"""Shortest prompt first. First tokens come sooner on average, but a long prompt can starve.

Unlike vLLM's rule, it also admits in a step that has preempted: a short prompt may well fit.
"""

from batchlab.core.simulator.schedulers.continuous import fits, make_room
from batchlab.core.simulator.step import Step


def schedule(step: Step) -> None:
    while not step.decode_all():
        step.preempt(step.running[-1])
    for request in step.prefilling:
        if make_room(step, request):
            step.give(request, step.room(request))
    for request in step.queue(key=lambda request: request.prompt_tokens):
        if not fits(step, request):
            break
        step.admit(request)
        step.give(request, step.room(request))
