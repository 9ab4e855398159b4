"""A few plain words beside each side's name: what it does that the other does not."""

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.results.sides import Side

BATCHING = {
    "static": "fills the slots, then waits for the slowest answer",
    "continuous": "refills a slot as soon as it is free",
}
_MEMORY = {
    "grow": "takes memory as an answer grows",
    "reserve": "sets memory aside for a whole answer",
    "equal shares": "gives each slot an equal share of memory",
}
_SCHEDULERS = {
    "first-come": "serves in order of arrival",
    "shortest-prompt": "lets the shortest go first",
    "shortest-job": "knows every answer's length, and lets the shortest go first",
}
_ROUTERS = {
    "round-robin": "takes the replicas in turn",
    "least-loaded": "picks the least busy replica",
    "prefix": "picks the replica that has the prompt cached",
}


def blurb(side: Side, other: Side) -> str:
    """Empty unless the sides differ in just one of these ways."""
    schedulers = [
        each.scenario.scheduler for each in (side, other) if each.run.batching != "static"
    ]
    if set(schedulers) - {"engine"}:  # Then the options do not say what is done.
        chosen = side.scenario.scheduler
        if side.run.batching == "static":
            return BATCHING["static"]
        return (
            _SCHEDULERS.get(chosen, "")
            if isinstance(chosen, str) and len(set(schedulers)) > 1
            else ""
        )
    own, others = _ways(side), _ways(other)
    differing = [way for way, rival in zip(own, others, strict=True) if way != rival]
    return differing[0] if len(differing) == 1 else ""


def _ways(side: Side) -> tuple[str, ...]:
    scenario, engine = side.scenario, ENGINES[side.scenario.engine]
    limit = min(filter(None, (scenario.chunk, scenario.token_budget)), default=0)
    in_pieces = limit and scenario.split_prompts == "yes"
    return (
        BATCHING[side.run.batching],
        f"reads prompts in pieces of at most {limit:,} tokens"
        if in_pieces
        else "reads a whole prompt in one step",
        _MEMORY[engine.memory],
        "skips what it has read before" if side.run.caches else "reads every prompt from its start",
        "stops the answers to read a new prompt"
        if engine.prefill_first
        else "reads new prompts while the answers go on",
        "checks guessed tokens, and keeps those that are right"
        if scenario.draft_tokens
        else "writes one token a step",
        _ROUTERS.get(str(scenario.router), "") if scenario.replicas > 1 else "",
        "each replica does only prefill or only decode"
        if side.run.replicas[0].only_prefills
        else "each replica does both prefill and decode",
    )
