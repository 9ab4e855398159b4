"""`batchlab lab`: the starter and the handout of the scheduler lab."""

import argparse
from pathlib import Path

from batchlab.app import signals
from batchlab.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A file that is already there is left as it is."
    parser.add_argument("folder", metavar="FOLDER", help="Where they go. It is made if need be.")


def run(args: argparse.Namespace) -> int:
    from batchlab.app.lesson.handout import HANDOUT_FILE, lab_files

    if not args.folder.strip():
        raise InputError("FOLDER is empty, but must name a folder.")
    folder = Path(args.folder).expanduser()
    try:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, but FOLDER must name a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        with signals.held():
            written = {name: _write_new(folder / name, text) for name, text in lab_files().items()}
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    for name, is_new in written.items():
        print(f"Wrote {folder / name}" if is_new else f"Kept {folder / name}, which was there")
    print(f"Start by reading {HANDOUT_FILE}.")
    return 0


def _write_new(path: Path, text: str) -> bool:
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()  # Or the next try would keep half a file.
        raise
    return True
