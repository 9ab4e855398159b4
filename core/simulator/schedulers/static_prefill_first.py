"""Static batching in which a batch reads all of its prompts before anyone decodes."""

from batchlab.core.simulator.schedulers.static import fits
from batchlab.core.simulator.step import Step


def schedule(step: Step) -> None:
    if not step.running:
        for request in step.queue():
            if not fits(step, request):
                break
            step.admit(request)
    if not step.prefilling:
        step.decode_all()
    for request in step.prefilling:
        if not (tokens := step.room(request)):
            break
        step.give(request, tokens)
