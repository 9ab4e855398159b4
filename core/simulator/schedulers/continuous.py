"""Continuous batching: fill any free slot, in every step. This is vLLM's rule."""

from batchlab.core.simulator.step import Request, Step


def schedule(step: Step) -> None:
    free_before = step.free_slots
    while not step.decode_all():  # Answers first.
        step.preempt(step.running[-1])  # No memory.
    for request in step.prefilling:  # Then prompts.
        if make_room(step, request):
            step.give(request, step.room(request))
    if step.free_slots > free_before:
        return  # After preempting, admit no one.
    for request in step.queue():  # In every step.
        if not fits(step, request):
            break
        step.admit(request)  # It gets a slot.
        step.give(request, step.room(request))


def fits(step: Step, request: Request) -> bool:
    """Whether there is a slot, memory and a token for it."""
    if not step.free_slots or not step.room(request):
        return False
    return step.blocks_for(request, request.wants) <= step.free_blocks


def make_room(step: Step, request: Request) -> bool:
    """Preempts the newest until it fits, or has gone itself."""
    while request.running and (tokens := step.room(request)):
        if step.blocks_for(request, tokens) <= step.free_blocks:
            return True
        step.preempt(step.running[-1])
    return False
