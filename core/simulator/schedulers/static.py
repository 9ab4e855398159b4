"""Static batching: fill the slots once, and admit no one else until the whole batch is done."""

from batchlab.core.simulator.step import Request, Step


def schedule(step: Step) -> None:
    if not step.running:  # The last batch is done.
        for request in step.queue():
            if not fits(step, request):
                break
            step.admit(request)  # It gets a slot.
    step.decode_all()  # Each answer gets a token.
    for request in step.prefilling:  # Then prompts.
        if not (tokens := step.room(request)):
            break
        step.give(request, tokens)


def fits(step: Step, request: Request) -> bool:
    """Whether there is a slot for it, and enough memory."""
    blocks = step.blocks_for(request, request.wants)
    return step.free_slots > 0 and blocks <= step.free_blocks
