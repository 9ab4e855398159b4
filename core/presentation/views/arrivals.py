"""How requests came to one replica of a fleet: by the router's choice, or with their KV cache."""

from collections.abc import Iterator

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.simulator.records import Routing
from batchlab.core.simulator.run import Fleet


def ways_here(fleet: Fleet, replica: int, requests: list[int]) -> Iterator[tuple[int, str]]:
    """Each request, with the rest of a sentence that starts with its name."""
    if not requests:
        return
    wanted = set(requests)
    if fleet.runs[replica].prefill_replicas and not fleet.runs[replica].only_prefills:
        for request, source, _, start_ns, end_ns in fleet.transfers:
            if request in wanted:
                yield (
                    request,
                    (
                        f"came from replica {source} with its KV cache, which took "
                        f"{words.duration((end_ns - start_ns) / NS_PER_MS)} to cross. No decode "
                        "replica had fewer requests when it set out."
                    ),
                )
        return
    for routing in fleet.routings:
        if routing.request in wanted:
            yield routing.request, f"was routed here{_why(fleet, routing)}."


def _why(fleet: Fleet, routing: Routing) -> str:
    _, _, load, least, hits, most_hits = routing
    router = fleet.scenario.router
    kind = "prefill replica" if fleet.runs[0].only_prefills else "replica"
    had = f"this one had {words.counted(load, 'request') if load else 'no requests'}"
    if router == "round-robin":
        return ": it was this replica's turn"
    fewest = f"no {kind} was less busy ({had})"
    if router == "least-loaded":
        return f": {fewest}"
    cached = f"{words.counted(hits, 'token')} of its prompt in its cache"
    busy = f"{had}, and the idlest {least:,}" if load > least else f"{had}, and none had fewer"
    if router != "prefix":  # Only its author knows why, so these are the facts that it had.
        looked = f" It asked about this replica, which had {cached}" * (hits >= 0)
        others = f" Another that it asked about had {words.counted(most_hits, 'token')} cached"
        seen = [
            f" by your own router. Of the {kind}s, {busy}",
            looked,
            others * (most_hits > max(hits, 0)),
        ]
        return ".".join(filter(None, seen))
    if hits < 0:
        return f": there is no prefix cache to go by, and {fewest}"
    within = f"{kind} within {words.counted(fleet.scenario.slots, 'request')} of the idlest"
    if not hits:
        return f": no {within} had any of its prompt cached, and none was less busy ({had})"
    return f": this replica had {cached}, and no {within} had more ({busy})"
