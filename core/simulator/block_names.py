"""A full block's name stands for all of its request's tokens, from the first to its own last."""

from batchlab.core.inputs.traffic import Traffic

_NAMES_PER_PATH = 2**32  # More than any request has blocks.


class BlockNames:
    """Prompts that start alike make a tree, with a branch for each piece of a prefix.

    So a name is a number made of two: the path to the piece in which the block ends, and the
    block's position. Real servers hash the tokens, to the same effect.
    """

    def __init__(self, traffic: Traffic, block_size: int) -> None:
        self._traffic, self._block_size = traffic, block_size
        self._paths: dict[tuple[int, int, str], int] = {}

    def of(self, request: int) -> list[int]:
        """Of every block that it will ever fill, in order."""
        traffic, names = self._traffic, list[int]()

        def name_up_to(end: int, path: int) -> None:
            first = path * _NAMES_PER_PATH
            names.extend(range(first + len(names), first + end // self._block_size))

        path = start = 0
        for segment, tokens in traffic.prefix(request):
            path = self._paths.setdefault((path, start, segment), len(self._paths) + 1)
            start += tokens
            name_up_to(start, path)
        own_path = -1 - request
        name_up_to(traffic.prompt_tokens[request] + traffic.output_tokens[request], own_path)
        return names


def is_own(name: int) -> bool:
    """Whether the block ends past its request's prefix, so that no other request can hit it."""
    return name < 0
