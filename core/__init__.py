"""The simulator: `compare(Scenario(slots=8))`. What this module exports is the public API."""

from batchlab.core.comparison import Comparison, compare
from batchlab.core.errors import InputError
from batchlab.core.scenario import Scenario

__all__ = ["Comparison", "InputError", "Scenario", "compare"]
