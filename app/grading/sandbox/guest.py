"""The program inside the sandbox. The host never imports it, and trusts nothing that it says.

Its top runs once, when the sandbox is built. Each run starts from a copy of the result.
"""

import io
import json
import random
import sys
import time
import traceback
from functools import partial
from importlib import import_module
from types import FrameType
from typing import Any

import wit_world  # type: ignore[import-not-found]

from batchlab.app.grading.sandbox.fleet_mirror import FleetMirror
from batchlab.app.grading.sandbox.mirror import Mirror, Turn
from batchlab.core.coursework.marked_source import STANDARD_IMPORTS, MarkedSource, counting_time
from batchlab.core.errors import SchedulerError

# No module can be loaded later, and the others import these only when they need them.
# fmt: off
_NEEDED_LATE = (
    "_colorize", "_pylong", "_suggestions", "annotationlib", "encodings.ascii", "encodings.latin_1",
    "encodings.unicode_escape", "hashlib", "locale", "shutil", "tokenize", "unicodedata",
)
# fmt: on
_FILE = "scheduler.py"
_LINES_IN_A_LOOK = 2000

_spare = bytearray(2**21)  # It is given back to report a mistake, which may be a full memory.


class WitWorld(wit_world.WitWorld):  # type: ignore[misc]
    def answer(self, message: str) -> str:
        """A message names one of the methods below, and then has its arguments."""
        name, *arguments = json.loads(message)
        try:
            return json.dumps(getattr(self, name)(*arguments))
        except SchedulerError as error:
            _spare.clear()
            return json.dumps({"sentence": error.sentence, "line": error.line})
        except MemoryError:
            _spare.clear()
            return json.dumps({"sentence": "The scheduler ran out of memory."})

    def load(self, text: str, function: str, server: dict[str, Any]) -> None:
        sys.argv = [_FILE]
        source = MarkedSource(_FILE, text)
        if function == "route":
            self._fleet = FleetMirror(source, server)
            source.refuse_if(self._fleet.router.is_oracle)
        else:
            self._mirror = Mirror(source.loaded(), server)

    def route(self, *news: Any) -> int:
        return self._fleet.choice(*news)

    def step(self, *news: Any) -> list[Turn]:
        return self._mirror.turns(*news)

    def watch(self) -> None:
        sys.settrace(_LoopFinder())


class _LoopFinder:
    """Blames the top of the outermost loop that goes on, or else the last new line to begin."""

    def __init__(self) -> None:
        self._lines_run = 0
        self._depths: dict[int, int] = {}  # By line, of those that ran in this look.

    def __call__(self, frame: FrameType, event: str, _: object) -> "_LoopFinder | None":
        if not frame.f_code.co_filename.startswith(f"<{_FILE} "):
            return None
        if event == "line":
            self._lines_run += 1
            if frame.f_lineno not in self._depths:
                self._depths[frame.f_lineno] = len(list(traceback.walk_stack(frame)))
                if self._lines_run < _LINES_IN_A_LOOK:
                    wit_world.blame(frame.f_lineno)
            if self._lines_run % _LINES_IN_A_LOOK == 0:
                wit_world.blame(min(sorted(self._depths), key=self._depths.__getitem__))
                self._depths.clear()
        return self


class _Nowhere(io.BytesIO):
    def write(self, data: Any) -> int:
        return len(data)


for _name in (*STANDARD_IMPORTS, *_NEEDED_LATE):
    import_module(_name)
vars(time).update(counting_time())  # There is no clock here, and `logging` reads one.
sys.stdin = io.StringIO()
sys.stdout = sys.stderr = io.TextIOWrapper(_Nowhere(), "utf-8", "replace")
random.seed = partial(random.seed, 0)  # componentize-py calls it, and there is no chance here.
