"""What an exported page calls, under Pyodide, in place of a server."""

import json
from typing import Any

from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.page.state import Exhibit, State, fallbacks, resolve
from batchlab.core.pictures.draw import draw


class Standalone:
    def __init__(self, packed: str) -> None:
        """`packed` is the JSON that `pack` wrote."""
        saved = json.loads(packed, object_hook=_with_tuples)
        self._scenes = {name: Exhibit(**exhibit) for name, exhibit in saved["scenes"].items()}
        self._trace = Trace(**saved["trace"]) if saved["trace"] else None

    def answer(self, request: str) -> str:
        asked = json.loads(request)
        state = resolve(asked["query"], asked["changes"], self._scenes, self._trace)
        try:
            return reply(state)
        except TooLargeError as error:
            return reply(next(fallbacks(asked["query"], self._scenes, state, error)))


def pack(state: State) -> str:
    """What a `Standalone` must know besides the query: the scene and the trace, if any."""
    trace = state.scenario.trace
    scenes = {state.scene: vars(state.exhibit)} if state.scene else {}
    return json.dumps({"scenes": scenes, "trace": trace and vars(trace)}, separators=(",", ":"))


def reply(state: State) -> str:
    picture = draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS)
    return json.dumps({"state": state.for_controls(), "picture": picture})


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has only lists, and the frozen records need hashable fields."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {name: frozen(value) for name, value in fields.items()}
