"""All that the guest is ever told of the traffic. Each of these serves one run."""

from collections import defaultdict
from collections.abc import Sequence

from batchlab.core.simulator.drafts.decoders import DraftingDecoders
from batchlab.core.simulator.fleet.views import Replica
from batchlab.core.simulator.step import Request, Step


class StepNews:
    """For `Mirror.turns`: the time, the drafts that were accepted, who has left and who came."""

    def __init__(self) -> None:
        self.known: dict[int, Request] = {}

    def __call__(self, step: Step) -> tuple[object, ...]:
        replica, known = step._replica, self.known
        arrived = [request for request in step.waiting if request.id not in known]
        finished = []
        if len(known) + len(arrived) > len(replica.waiting) + len(replica.running):
            finished = sorted(known.keys() - {each.id for each in step.waiting + step.running})
        for number in finished:
            del known[number]
        known.update((request.id, request) for request in arrived)
        decoders = replica.decoders
        accepted = [*decoders.accepted.values()] if isinstance(decoders, DraftingDecoders) else []
        return replica.now_ns, accepted, finished, [*map(_arrival, arrived)]


class FleetNews:
    """For `FleetMirror.choice`: the request, and what the views of the replicas show now."""

    def __init__(self) -> None:
        self._shown: dict[int, tuple[Request, ...]] = defaultdict(tuple)  # By replica, last time.
        self._starts: dict[tuple[object, ...], tuple[int, Request]] = {}  # A number and an example.
        self._start_of: list[int] = []  # In order of sending.

    def __call__(self, request: Request, replicas: Sequence[Replica]) -> tuple[object, ...]:
        prefix = request._request_state.prefix
        start = *prefix, request.prompt_tokens > sum(tokens for _, tokens in prefix)
        self._start_of.append(self._starts.setdefault(start, (len(self._starts), request))[0])
        # A router may ask about any request that it has met, so it needs the hits of them all.
        kinds: dict[tuple[int, ...], int] = {}
        kind_of = [
            kinds.setdefault(tuple(each.cached_tokens(example) for each in replicas), len(kinds))
            for _, example in self._starts.values()
        ]
        standings = [
            (each.free_slots, each.free_blocks, self._seen(each), hits)
            for each, hits in zip(replicas, zip(*kinds, strict=True), strict=True)
        ]
        return _arrival(request), [kind_of[start] for start in self._start_of], standings

    def _seen(self, replica: Replica) -> list[tuple[object, ...]]:
        present = replica.waiting + replica.running
        requests = dict.fromkeys(present + self._shown[replica.index])
        self._shown[replica.index] = present
        return [(r.id, r.emitted, r.wants, r.blocks, r.running, r.decoding) for r in requests]


def _arrival(request: Request) -> tuple[int, str, int, int]:
    name, state = request._replica.name_of(request.id), request._request_state
    return request.id, name, state.arrival_ns, request.prompt_tokens
