"""The tokens that a schedule really gives, beside those that each request gets alone.

This is the only picture that needs NumPy.
"""

from batchlab.core import words
from batchlab.core.execution import EXECUTABLE_SIZE, Execution, can_execute, execute
from batchlab.core.execution.runner import outputs_alone
from batchlab.core.presentation.colours import Colours
from batchlab.core.presentation.messages import OutputRow, Outputs, Picture, TokenPair
from batchlab.core.presentation.views.batch import chip
from batchlab.core.simulator.run import Served

LEAST_ROWS = 6  # One for each kind of sampling. A request that differs always has a row.
MOST_TOKENS_SHOWN = 14
TOKENS_BEFORE_A_DIFFERENCE = 3


def executed(run: Served, faulty: bool, colours: Colours) -> tuple[list[list[int]], Picture]:
    """Each request's token ids, and the table of outputs. A large run has neither."""
    if not can_execute(run):
        why = (
            f"This run is too large to execute, so it has no token ids. Limits: {EXECUTABLE_SIZE}."
        )
        return [], {"unexecuted": why}
    execution = execute(run, faulty_sampler=faulty)
    token_ids = [execution.token_ids_of(request) for request in range(len(run.traffic))]
    return token_ids, {"outputs": _table(run, execution, faulty, colours)}


def _table(run: Served, execution: Execution, faulty: bool, colours: Colours) -> Outputs:
    alone = outputs_alone(execution)
    served = [request for request, output in enumerate(alone) if output]
    wrong = [request for request in served if execution.outputs[request] != alone[request]]
    if wrong:
        names = words.listed([run.traffic.name(request) for request in wrong], most=len(wrong))
        caption = (
            f"Wrong tokens: {names}. The sampler used the settings of the first request in each "
            "step for all of them."
        )
    elif faulty:
        caption = (
            "The fault did no harm in this run. It can show only where requests with different "
            "settings share a step."
        )
    elif confirmed := sum(execution.confirmed):
        caption = (
            "Every request gets exactly the tokens that it gets alone, with no drafts. The model "
            f"itself confirmed {words.counted(confirmed, 'draft')}."
        )
    elif any(any(replica.stays.column("cached")) for replica in run.replicas):
        caption = "Every request gets exactly the tokens that it gets alone, with no prefix cache."
    else:
        caption = "Every request gets exactly the tokens that it gets alone."
    shown = sorted({*served[:LEAST_ROWS], *wrong})
    return {"rows": [_row(run, execution, r, alone[r], colours) for r in shown], "caption": caption}


def _row(
    run: Served, execution: Execution, request: int, alone: list[int], colours: Colours
) -> OutputRow:
    """Some of one request's tokens, chosen so that the first that differs is among them."""
    pairs = [
        TokenPair(batched=one, alone=other, differs=one != other)
        for one, other in zip(execution.outputs[request], alone, strict=True)
    ]
    first = next((place for place, pair in enumerate(pairs) if pair["differs"]), None)
    start = first - TOKENS_BEFORE_A_DIFFERENCE if first and first >= MOST_TOKENS_SHOWN else 0
    return {
        **chip(run, request, colours),
        "settings": execution.sampling[request].label,
        "broken": first is not None,
        "verdict": "the same" if first is None else f"wrong from token {first + 1}",
        "tokens": pairs[start : start + MOST_TOKENS_SHOWN],
        "cut_before": start > 0,
        "cut_after": len(pairs) > start + MOST_TOKENS_SHOWN,
    }
