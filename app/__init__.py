"""The page, the command line and the exports. `Visualiser` is the only public name."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from batchlab.app.panel_app.visualiser import Visualiser

__all__ = ["Visualiser"]


def __getattr__(name: str) -> Any:
    # Importing Panel takes seconds, which `batchlab compare` and the workers must not pay.
    if name == "Visualiser":
        from batchlab.app.panel_app.visualiser import Visualiser

        return Visualiser
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
