"""The routers: each is a function `route(request, replicas)` that returns one of the replicas.

They are made to be read and copied. `fleet/views.py` says what they can see.
"""

from collections.abc import Callable
from typing import Any

from batchlab.core.simulator.routers import least_loaded, prefix, round_robin

Router = Callable[[Any, Any], object]

BUILT_IN: dict[str, Router] = {
    "round-robin": round_robin.route,
    "least-loaded": least_loaded.route,
    "prefix": prefix.route,
}
