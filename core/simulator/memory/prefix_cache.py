"""The KV pool under prefix caching, by vLLM's rules: a full block has a name, and can be shared.

A name stands for all of a request's tokens, from the first to the block's own last. A block is
held, by one request or more, or it is free. A free block is empty, or still has its name and
stands in the line. Whoever needs a block takes an empty one, or else the line's first.
"""

from bisect import bisect_left
from collections import Counter, OrderedDict
from collections.abc import Sequence
from heapq import heappop, heappush

from batchlab.core.simulator.requests import RequestState

_NAMES_PER_PATH = 2**32  # More than any request has blocks.
_NO_ONES_ID = 2**30


class PrefixCache:
    follows_blocks = True
    names_at_release = True  # Without drafts, a decode names a block only as it opens the next.

    def __init__(self, blocks: int, block_size: int) -> None:
        self.shared = 0  # The holds on blocks beyond each one's first.
        self.hit_tokens = 0  # Of all admissions so far.
        self.line: OrderedDict[int, int] = OrderedDict()  # Free blocks, each with its name.
        self.evicted: list[int] | None = None  # Whoever wants to know of them puts a list here.
        self._blocks, self._block_size = blocks, block_size
        self._emptied: list[int] = []  # A heap, so that the lowest comes first.
        self._never_used = 0  # This block and all above it are empty too.
        self._further_holders: Counter[int] = Counter()  # By block.
        self._bearers: dict[int, int] = {}  # By name, the block that was named earliest,
        self._copies: dict[int, OrderedDict[int, None]] = {}  # and any others, in that order.
        self._paths: dict[tuple[int, int, str], int] = {}
        self._tables: dict[int, list[int]] = {}  # By request, as are the next two.
        self._names: dict[int, list[int]] = {}
        self._named: dict[int, int] = {}  # How many of its blocks have their names so far.
        self._held_hits: dict[tuple[int, int], int] = {}  # Until a hit may have changed hands.

    def cached_tokens(self, request: RequestState) -> int:
        """What a waiting request would not have to compute. Its last token it always must."""
        if request.id not in self._names:
            self._names[request.id] = self._names_for(request)
        names, most = self._names[request.id], (request.wants - 1) // self._block_size
        # Blocks join the line last first, so no name outlasts the one before it in a prompt.
        first_miss = bisect_left(names, True, hi=most, key=lambda name: name not in self._bearers)
        return first_miss * self._block_size

    def hits_for(self, prefix: Sequence[tuple[str, int]], prompt_tokens: int) -> int:
        """The same for a request that is not here."""
        stranger = RequestState(_NO_ONES_ID, 0, prompt_tokens, 0, prefix)
        stranger.wants = prompt_tokens
        hits = self.cached_tokens(stranger)
        self.forget(stranger)
        return hits

    def blocks_to_enter(self, request: RequestState, tokens: int) -> int:
        """The free blocks that a waiting request takes for its hits and so many more tokens."""
        hits, names = self.cached_tokens(request) // self._block_size, self._names[request.id]
        count = bisect_left(names, True, hi=hits, key=_is_own)  # No one else holds its own blocks.
        # The head of the queue is asked about again and again, and may have a great many hits.
        if (request.id, count) not in self._held_hits:
            free_hits = map(self.line.__contains__, map(self._bearers.__getitem__, names[:count]))
            self._held_hits[request.id, count] = count - sum(free_hits)
        return hits - self._held_hits[request.id, count] - (-tokens // self._block_size)

    def hold_hits(self, request: RequestState) -> int:
        """For a request that is being admitted. Gives the tokens in them."""
        count = self.cached_tokens(request) // self._block_size
        hits = [self._bearers[name] for name in self._names[request.id][:count]]
        self._tables[request.id], self._named[request.id] = hits, count
        self._held_hits.clear()
        for block in hits:
            if block in self.line:
                del self.line[block]
            else:
                self._further_holders[block] += 1
                self.shared += 1
        self.hit_tokens += count * self._block_size
        return count * self._block_size

    def grow(self, request: RequestState, blocks: int, tokens: int) -> None:
        """Takes further blocks, to hold so many tokens in all, and names those that they fill."""
        table, bearers = self._tables[request.id], self._bearers
        if blocks:
            empty = self._take_empty(blocks)
            evicted = self._evict(blocks - len(empty))
            table += empty + evicted
            if self.evicted is not None:
                self.evicted += evicted
        filled = slice(self._named[request.id], tokens // self._block_size)
        for name, block in zip(self._names[request.id][filled], table[filled], strict=True):
            if bearers.setdefault(name, block) != block:
                self._copies.setdefault(name, OrderedDict())[block] = None
        self._named[request.id] = filled.stop

    def release(self, request: RequestState) -> None:
        """Lets go of the last block first, so that a prompt's start stays cached longest."""
        if self.names_at_release:
            self.grow(request, 0, request.computed)
        table, names = self._tables.pop(request.id), self._names.pop(request.id)
        named, further, line = self._named.pop(request.id), self._further_holders, self.line
        for block in table[named:]:
            heappush(self._emptied, block)
        self._held_hits.clear()
        for block, name in zip(table[:named][::-1], names[:named][::-1], strict=True):
            if block not in further:
                line[block] = name
                continue
            self.shared -= 1
            further[block] -= 1
            if not further[block]:
                further.pop(block)

    def forget(self, request: RequestState) -> None:
        """For a request that leaves the queue for good."""
        self._names.pop(request.id, None)

    def table(self, request: RequestState) -> tuple[int, ...]:
        return tuple(self._tables[request.id])

    def _names_for(self, request: RequestState) -> list[int]:
        """Of every block that it will ever fill, in order.

        Prompts that start alike make a tree, with a branch for each piece of a prefix. So a name
        is a number made of two: the path to the piece in which the block ends, and the block's
        position. Real servers hash the tokens, to the same effect.
        """
        names: list[int] = []

        def name_up_to(end: int, path: int) -> None:
            first = path * _NAMES_PER_PATH
            names.extend(range(first + len(names), first + end // self._block_size))

        path = start = 0
        for segment, tokens in request.prefix:
            path = self._paths.setdefault((path, start, segment), len(self._paths) + 1)
            start += tokens
            name_up_to(start, path)
        name_up_to(request.prompt_tokens + request.output_tokens, path=-1 - request.id)
        return names

    def _take_empty(self, most: int) -> list[int]:
        blocks = [heappop(self._emptied) for _ in range(min(most, len(self._emptied)))]
        unused = range(self._never_used, self._blocks)[: most - len(blocks)]
        self._never_used += len(unused)
        return [*blocks, *unused]

    def _evict(self, count: int) -> list[int]:
        evicted, bearers, take = [], self._bearers, self.line.popitem
        for _ in range(count):
            block, name = take(False)  # From the front.
            evicted.append(block)
            if not _is_own(name):
                self._held_hits.clear()
            if name in self._copies:
                self._drop_one_of_several(name, block)
            else:
                del bearers[name]
        return evicted

    def _drop_one_of_several(self, name: int, block: int) -> None:
        copies = self._copies[name]
        if self._bearers[name] == block:
            block = self._bearers[name] = next(iter(copies))
        del copies[block]
        if not copies:
            del self._copies[name]


def _is_own(name: int) -> bool:
    """Whether the block ends past its request's prefix, so that no other request can hit it."""
    return name < 0
