"""Writes a set of files all or not at all."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from batchlab.core.errors import InputError


def write_folder(folder: Path, files: Mapping[str, bytes], overwrite: bool = False) -> None:
    """Put the files in the folder, which is made if need be. Its other files are left alone."""
    try:
        _check_targets(folder, files, overwrite)
        # On the same disk as the folder, so that moving a file there is one step that cannot tear.
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        with tempfile.TemporaryDirectory(prefix=".batchlab-", dir=nearest) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            for name, content in files.items():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).write_bytes(content)
            _move_in(folder, list(files), new, old)
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise InputError(f"Cannot write to {folder}: {reason}; nothing was changed.") from None


def _check_targets(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but --out must name a folder.")
    for target in (folder / name for name in sorted(files)):
        if target.is_dir():
            raise InputError(f"{target} is a folder, but a file of that name must be written.")
        if os.path.lexists(target) and not overwrite:
            raise InputError(f"{target} already exists; choose another folder, or add --overwrite.")


def _move_in(folder: Path, names: list[str], new: Path, old: Path) -> None:
    """Each move notes how to undo it, so that an error or Ctrl-C leaves things as they were."""
    with ExitStack() as undo:

        def move(source: Path, target: Path) -> None:
            for parent in reversed(target.parents):
                if not parent.exists():
                    parent.mkdir()
                    undo.callback(parent.rmdir)
            source.rename(target)
            undo.callback(target.rename, source)

        if not folder.exists():
            move(new, folder)
        else:
            for name in names:
                if os.path.lexists(folder / name):
                    move(folder / name, old / name)
                move(new / name, folder / name)
        undo.pop_all()
