"""Where the path given for a model or a scheduler leads to a file being opened.

Only `Scenario` and the commands come here. `parse_option`, which checks all that a page or a link
says, knows nothing of paths and refuses them.
"""

import os

from batchlab.core.errors import InputError, OptionError, quoted
from batchlab.core.inputs.option import LONGEST_TEXT, nearest
from batchlab.core.inputs.options import CODE_OPTIONS, OPTIONS
from batchlab.core.scenarios import scheduler_files

# By option: the suffix that marks a path even if there is no such file.
_SUFFIXES = {"model": ".json", "scheduler": ".py", "router": ".py"}


def opened(name: str, raw: object) -> object:
    """An option's value as it was given, but with what the file holds in place of a path."""
    if not (suffix := _SUFFIXES.get(name)):
        return raw
    if isinstance(raw, str):
        raw, option = raw.strip(), OPTIONS[name]
        if raw.lower() in option.choices:
            return raw
        if len(raw) > LONGEST_TEXT or not (raw.lower().endswith(suffix) or _exists(raw)):
            rule = f"must be {option.allowed}{nearest(raw, option.choices) or '.'}"
            raise OptionError(f"{name} is {quoted(raw)}, but {rule}", (name,))
    elif not isinstance(raw, os.PathLike):
        return raw
    try:
        return _read(name, raw)
    except InputError as error:
        raise OptionError(str(error), (name,)) from None


def _exists(path: str) -> bool:
    """A shell leaves the `~` in `--a model:~/models/mine` as it is."""
    return "\0" not in path and os.path.exists(os.path.expanduser(path))


def _read(name: str, path: str | os.PathLike[str]) -> object:
    if name in CODE_OPTIONS:
        return scheduler_files.read_scheduler(path)
    from batchlab.core.scenarios.model_configs import open_config  # Most runs read no file.

    return open_config(path)
