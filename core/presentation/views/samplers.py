"""For the lesson: each request's tokens alone, in a batch, and with a faulty sampler."""

from batchlab.core import words
from batchlab.core.presentation.drawing import colour_of
from batchlab.core.presentation.messages import BarRow, Picture
from batchlab.core.presentation.views.bars import piece, row, to_one_scale
from batchlab.core.simulator.run import Served

REQUESTS_SHOWN, TOKENS_SHOWN = 3, 8


def samplers_picture(run: Served) -> Picture:
    try:
        from batchlab.core.execution import can_execute, runner  # It needs NumPy.
    except ModuleNotFoundError:
        return {"headline": "An exported file cannot draw this picture again.", "nothing": True}
    if run.rejected or not can_execute(run):
        return {"headline": "This picture needs a few short requests.", "nothing": True}
    right, faulty = (runner.execute(run, faulty_sampler=fault) for fault in (False, True))
    alone, shown = runner.outputs_alone(right), range(min(REQUESTS_SHOWN, len(run.traffic)))

    def tokens(request: int, outputs: list[list[int]]) -> BarRow:
        wish, pairs = right.sampling[request], zip(outputs[request], alone[request], strict=True)
        how = f"one of the best {wish.top_k}" if wish.top_k else "any, at random"
        cells = [
            piece("held", 1, str(got), colour_of(request))
            if got == own
            else piece("wrong", 1, str(got))
            for got, own in pairs
        ]
        name = f"{run.traffic.name(request)}: {'greedy' if wish.greedy else how}"
        verdict = "the same" if outputs[request] == alone[request] else "changed"
        return row(name, *cells[:TOKENS_SHOWN], value="" if outputs is alone else verdict)

    groups = {
        "Each request alone on the server": alone,
        "In one batch, each sampled by its own settings": right.outputs,
        "In one batch, with a bug: the first one's settings for all": faulty.outputs,
    }
    changed = [run.traffic.name(r) for r in shown if faulty.outputs[r] != alone[r]]
    return {
        "headline": f"Batching changes no token. The bug changes those of {words.listed(changed)}."
        if changed
        else "Batching changes no token, and here the bug does not either.",
        "bars": to_one_scale({t: [tokens(r, each) for r in shown] for t, each in groups.items()}),
    }
