"""What went wrong in a scheduler, told to its author: one sentence, and the line to look at."""

import difflib
import linecache
import re
import traceback
from types import FrameType

from batchlab.core.errors import SchedulerError, TimeUpError
from batchlab.core.simulator.fleet.views import Replica
from batchlab.core.simulator.step import Request, Step

LONGEST_MESSAGE = 200
MOST_FRAMES = 20

_SHOWN = {"scheduler": "the step", "router": "a replica"}


def failure(
    error: BaseException, name: str, file: str, when: str, who: str = "scheduler"
) -> SchedulerError:
    """For an exception in a scheduler's code. `file` is what its frames give as their file name."""
    frames = [each for each in traceback.walk_tb(error.__traceback__) if _is_in(each[0], file)]
    shown = [
        traceback.FrameSummary(name, line, frame.f_code.co_name, line=linecache.getline(file, line))
        for frame, line in frames[-MOST_FRAMES:]
    ]
    if isinstance(error, SchedulerError):
        sentence = error.sentence
    else:
        sentence = f"{when}, {_what_happened(error, frames[-1][0] if frames else None, who)}"
    text = "".join(traceback.StackSummary.from_list(shown).format())
    kind = TimeUpError if isinstance(error, TimeUpError) else SchedulerError
    return kind(sentence, name, frames[-1][1] if frames else None, text)


def unreadable(error: SyntaxError, name: str, source: str) -> SchedulerError:
    is_mixed = set("".join(re.findall(r"(?m)^[ \t]+(?=\S)", source))) == {" ", "\t"}
    if isinstance(error, IndentationError) and is_mixed:
        sentence = (
            "This line is wrongly indented, and the file mixes tabs and spaces; use only one."
        )
    elif isinstance(error, IndentationError):
        sentence = f"This line is not indented as Python expects: {error.msg}."
    else:
        sentence = _ended(f"Python cannot read this line: {error.msg}")
    lines = source.split("\n")
    line = min(error.lineno or 1, len(lines))
    text = f'  File "{name}", line {line}\n    {lines[line - 1].strip()[:LONGEST_MESSAGE]}\n'
    return SchedulerError(sentence, name, line, text)


def _is_in(frame: FrameType, file: str) -> bool:
    return frame.f_code.co_filename == file


def _what_happened(error: BaseException, frame: FrameType | None, who: str) -> str:
    if isinstance(error, SystemExit):
        return f"the {who} tried to exit the program; to end its turn, use return."
    if isinstance(error, MemoryError):
        return f"the {who} ran out of memory."
    if isinstance(error, RecursionError):
        return "a function kept calling itself until Python stopped it (RecursionError)."
    if isinstance(error, AttributeError) and (sentence := _misused_attribute(error, who)):
        return sentence
    kind, message = type(error).__name__, _message_of(error)
    raised = f"Python raised {kind}: {message}" if message else f"Python raised {kind}"
    if isinstance(error, UnboundLocalError):
        return f"{raised}; to change a variable of the file's from a function, declare it global."
    if isinstance(error, NameError) and frame:
        return raised + (_suggestion(error.name, [*frame.f_locals, *frame.f_globals]) or ".")
    if isinstance(error, IndexError) and message.startswith("tuple"):
        whose = "step" if who == "scheduler" else "replica"
        return f"{raised}; remember that {whose}.waiting and {whose}.running can be empty."
    if isinstance(error, TypeError) and message.endswith("object is not callable"):
        return f"{raised}; a value such as step.waiting or request.wants takes no brackets."
    return _ended(raised)


def _misused_attribute(error: AttributeError, who: str) -> str:
    # Python names neither the object nor the attribute of a failed assignment, but for its message.
    if not error.name and re.search(r"'(Request|Replica|(Drafting)?Step)' object", str(error)):
        return (
            f"the {who} assigned to a request or to {_SHOWN[who]}, which are read-only; "
            "keep notes of your own in a dict, by request.id."
        )
    if error.name == "_request_state":
        return (
            f"a value of type {type(error.obj).__name__} is passed where one request from "
            "step.waiting or step.running is needed."
        )
    if isinstance(error.obj, Request) and error.name == "output_tokens":
        return (
            f"the {who} asked for output_tokens, but a server cannot know how long an answer "
            "will be (only a file that sets ORACLE = True is told)."
        )
    if isinstance(error.obj, Request | Step | Replica):
        what = "a request" if isinstance(error.obj, Request) else _SHOWN[who]
        names = [n for n in dir(error.obj) if n[0] != "_" and hasattr(error.obj, n)]
        hint = _suggestion(error.name, names) or f"; it has {', '.join(names)}."
        return f"{what} has no {error.name}{hint}"
    if isinstance(error.obj, tuple) and hasattr(list, error.name or ""):
        return (
            f"a tuple such as step.waiting has no {error.name}, since it cannot be changed; "
            "sorted(...) or list(...) gives you a list of your own."
        )
    return ""


def _suggestion(typed: str | None, names: list[str]) -> str:
    close = difflib.get_close_matches(typed or "", names, n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""


def _message_of(error: BaseException) -> str:
    """On one line, short and printable, whatever the scheduler put in it."""
    try:
        text = str(error)
    except Exception:
        return ""
    text = text if len(text) <= LONGEST_MESSAGE else text[:LONGEST_MESSAGE] + "…"
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()


def _ended(sentence: str) -> str:
    return sentence if sentence.endswith((".", "?", "!")) else f"{sentence}."
