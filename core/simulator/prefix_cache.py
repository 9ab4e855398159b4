"""The KV pool under prefix caching, by vLLM's rules: a full block has a name, and can be shared.

A block is held, by one request or more, or it is free. A free block is empty, or still has its
name and stands in the line. Whoever needs a block takes an empty one, or else the line's first.
"""

import copy
from bisect import bisect_left
from collections import Counter, OrderedDict
from collections.abc import Iterable
from heapq import heappop, heappush

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.block_names import BlockNames, is_own
from batchlab.core.simulator.records import Call


class PrefixCache:
    def __init__(self, scenario: Scenario, traffic: Traffic) -> None:
        self.free = scenario.kv_blocks
        self.shared = 0  # The holds on blocks beyond each one's first.
        self.tables: dict[int, list[int]] = {}  # The blocks of each request that has a slot.
        self.line: OrderedDict[int, int] = OrderedDict()  # Free blocks, each with its name.
        self._blocks, self._block_size = scenario.kv_blocks, scenario.block_size
        self._emptied: list[int] = []  # A heap, so that the lowest comes first.
        self._never_used = 0  # This block and all above it are empty too.
        self._further_holders: Counter[int] = Counter()  # By block.
        self._bearers: dict[int, int] = {}  # By name, the block that was named earliest,
        self._copies: dict[int, OrderedDict[int, None]] = {}  # and any others, in that order.
        self._naming = BlockNames(traffic, scenario.block_size)
        self._names: dict[int, list[int]] = {}  # By request, as is the next.
        self._named: dict[int, int] = {}  # How many of its blocks have their names so far.
        self._held_hits: dict[tuple[int, int], int] = {}  # Until a hit may have changed hands.

    def cached_tokens(self, request: int, known: int) -> int:
        """What a waiting request would not have to compute. Its last token it always must."""
        if request not in self._names:
            self._names[request] = self._naming.of(request)
        names, most = self._names[request], (known - 1) // self._block_size
        # Blocks join the line last first, so no name outlasts the one before it in a prompt.
        first_miss = bisect_left(names, True, hi=most, key=lambda name: name not in self._bearers)
        return first_miss * self._block_size

    def held_hits(self, request: int, known: int) -> int:
        """How many of a waiting request's hits others hold, and so cost it no free block."""
        hits, names = self.cached_tokens(request, known) // self._block_size, self._names[request]
        count = bisect_left(names, True, hi=hits, key=is_own)  # No one else holds its own blocks.
        # The head of the queue is asked about in every step, and may have a great many hits.
        if (request, count) not in self._held_hits:
            blocks = map(self._bearers.__getitem__, names[:count])
            self._held_hits[request, count] = count - sum(map(self.line.__contains__, blocks))
        return self._held_hits[request, count]

    def admit(self, request: int, known: int) -> int:
        """The request holds its hits. Gives the tokens in them."""
        count = self.cached_tokens(request, known) // self._block_size
        hits = self.tables[request] = [self._bearers[name] for name in self._names[request][:count]]
        self._named[request] = len(hits)
        self._held_hits.clear()
        for block in hits:
            if block in self.line:
                del self.line[block]
                self.free -= 1
            else:
                self._further_holders[block] += 1
                self.shared += 1
        return len(hits) * self._block_size

    def grow(self, request: int, tokens: int) -> list[int]:
        """Takes what it lacks for so many tokens in all, and names the blocks that they fill.

        Gives the blocks that were evicted from the cache to make the room.
        """
        table, bearers = self.tables[request], self._bearers
        lacking = -(-tokens // self._block_size) - len(table)
        assert 0 <= lacking <= self.free, "The caller must make room first."
        self.free -= lacking
        empty = self._take_empty(lacking)
        evicted = self._evict(lacking - len(empty))
        table += empty + evicted
        filled = slice(self._named[request], tokens // self._block_size)
        for name, block in zip(self._names[request][filled], table[filled], strict=True):
            if bearers.setdefault(name, block) != block:
                self._copies.setdefault(name, OrderedDict())[block] = None
        self._named[request] = filled.stop
        return evicted

    def release(self, request: int, computed: int) -> None:
        """Lets go of its blocks, the last first, so that a prompt's start stays cached longest."""
        self.grow(request, computed)  # The fast engine leaves the naming of an answer until now.
        table, names = self.tables.pop(request), self._names.pop(request)
        named, further, line = self._named.pop(request), self._further_holders, self.line
        for block in table[named:]:
            heappush(self._emptied, block)
        self._held_hits.clear()
        still_held = 0
        for block, name in zip(table[:named][::-1], names[:named][::-1], strict=True):
            if block not in further:
                line[block] = name
                continue
            still_held += 1
            further[block] -= 1
            if not further[block]:
                further.pop(block)
        self.shared -= still_held
        self.free += len(table) - still_held

    def follow(self, calls: Iterable[Call]) -> list[int]:
        """Does again what a scheduler once did. Gives the blocks that this evicts."""
        evicted = []
        for call in calls:
            if call.action == "admit":
                self.admit(call.request, call.known)
            elif call.action == "give":
                evicted += self.grow(call.request, call.computed + call.amount)
            else:
                self.release(call.request, call.computed)
        return evicted

    def copy(self) -> "PrefixCache":
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(part) for name, part in vars(self).items()})
        twin.tables = {request: list(table) for request, table in self.tables.items()}
        twin._copies = {name: blocks.copy() for name, blocks in self._copies.items()}
        return twin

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
            if not is_own(name):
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
