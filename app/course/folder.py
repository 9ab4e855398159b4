"""Writes a set of files all or not at all."""

import os
import secrets
import shutil
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path

from batchlab.app import signals
from batchlab.core.errors import InputError

_SCRATCH_NAME = f".batchlab-{secrets.token_hex(4)}"


def write_folder(
    folder: Path, files: Mapping[str, bytes], overwrite: bool = False, stale: Collection[str] = ()
) -> None:
    """Put the files in the folder, which is made if need be. Of its others, only the stale go."""
    state = "nothing was changed"
    try:
        _check_targets(folder, files, overwrite)
        with signals.held(), ExitStack() as tidy:
            scratches = {name: _scratch_for(folder / name, tidy) for name in (*stale, *files)}
            for name, content in files.items():
                new = scratches[name] / "new" / name
                new.parent.mkdir(parents=True, exist_ok=True)
                new.write_bytes(content)
            undo = ExitStack()
            try:
                _move_in(folder, scratches, files, undo)
            except OSError:
                try:
                    undo.close()
                except OSError:
                    tidy.pop_all()  # The scratch folders hold the only copies.
                    state = f"any earlier file that is missing is in a folder {_SCRATCH_NAME}"
                raise
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise InputError(f"Cannot write to {folder}: {reason}; {state}.") from None


def _scratch_for(target: Path, tidy: ExitStack) -> Path:
    """A plain folder as near the target as can be, so that moving a file there cannot tear.

    A file also keeps the permissions that it inherited where it was made. On Windows, those of
    `tempfile`'s folders would shut out everyone but the owner.
    """
    scratch = next(parent for parent in target.parents if parent.exists()) / _SCRATCH_NAME
    if not scratch.exists():
        scratch.mkdir()
        tidy.callback(shutil.rmtree, scratch, ignore_errors=True)
    return scratch


def _check_targets(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but --out must name a folder.")
    for target in (folder / name for name in sorted(files)):
        if target.is_dir():
            raise InputError(f"{target} is a folder, but a file of that name must be written.")
        if os.path.lexists(target) and not overwrite:
            raise InputError(f"{target} already exists; choose another folder, or add --overwrite.")


def _move_in(
    folder: Path, scratches: Mapping[str, Path], new: Collection[str], undo: ExitStack
) -> None:
    """Each move notes how to undo it.

    All the old files go before any new one comes, and the last file, the key, goes first and comes
    last. So even a process that is killed outright leaves no mixture, and no key to other sheets.
    """

    def move(source: Path, target: Path) -> None:
        for parent in reversed(target.parents):
            if not parent.exists():
                parent.mkdir()
                undo.callback(parent.rmdir)
        source.rename(target)
        undo.callback(target.rename, source)

    if not folder.exists():
        (scratch,) = set(scratches.values())
        move(scratch / "new", folder)
        return
    for name, scratch in reversed([*scratches.items()]):
        if os.path.lexists(folder / name):
            move(folder / name, scratch / "old" / name)
    for name in new:
        move(scratches[name] / "new" / name, folder / name)
