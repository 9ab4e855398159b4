"""What a router sees of a replica."""

from batchlab.core.simulator.state import ReplicaState
from batchlab.core.simulator.step import Request, Step


class Tally:
    """What the fleet counts for one replica."""

    def __init__(self) -> None:
        self.routed = 0
        self.coming = 0  # Requests that it has been given, but that have not reached its queue.
        self.hits: int | None = None  # For the request being routed, if the router has asked.


class Replica:
    """One server, as it stands at the moment that a request is sent."""

    __slots__ = ("_index", "_slots", "_state", "_step", "_tally")

    def __init__(self, index: int, state: ReplicaState, tally: Tally) -> None:
        self._index, self._state, self._tally = index, state, tally
        self._step, self._slots = Step(state), len(state.free_slots)

    def __repr__(self) -> str:
        return f"<replica {self._index}>"

    def __hash__(self) -> int:
        return self._index  # So that a set of replicas has the same order in every run.

    @property
    def index(self) -> int:
        return self._index

    @property
    def routed(self) -> int:
        """How many requests the router has sent to it so far."""
        return self._tally.routed

    @property
    def load(self) -> int:
        """The requests that it has been given, and that still have work to do there."""
        return self._tally.coming + len(self._state.waiting) + len(self._state.running)

    @property
    def slots(self) -> int:
        return self._slots

    @property
    def free_slots(self) -> int:
        return self._step.free_slots

    @property
    def free_blocks(self) -> int:
        return self._step.free_blocks

    @property
    def waiting(self) -> tuple[Request, ...]:
        return self._step.waiting

    @property
    def running(self) -> tuple[Request, ...]:
        return self._step.running

    def cached_tokens(self, request: Request) -> int:
        """The tokens of its prompt that the prefix cache here could spare it now."""
        state, cache = request._request_state, self._state.cache
        hits = cache.hits_for(state.prefix, state.prompt_tokens) if cache else 0
        if state not in request._replica.running and not state.is_waiting:
            self._tally.hits = hits
        return hits
