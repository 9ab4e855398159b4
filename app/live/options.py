"""What the lecturer can set, and the server that the command's options describe."""

from batchlab.core.errors import InputError
from batchlab.core.inputs.option import Option
from batchlab.core.inputs.options import OPTIONS, SIDE_OPTIONS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.scenarios.precedence import overlaid
from batchlab.core.scenarios.scenario import Scenario

# fmt: off
BATCHING = Option(
    "batching", "Batching", "choice", "continuous", "How the server batches at first.",
    choices={"static": "Static", "continuous": "Continuous"},
)
SLOWDOWN = Option(
    "slowdown", "Speed", "number", 20, "How many times longer each step takes; 1 for a benchmark.",
    low=0.1, high=1000,
)
# fmt: on

LECTURERS_OPTIONS = {
    each.name: each for each in (BATCHING, OPTIONS["slots"], OPTIONS["chunk"], SLOWDOWN)
}
# What the menus offer, besides the command's own values.
MENUS = {
    "slots": (1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64),
    "chunk": (0, 32, 64, 128, 256, 512, 2048),
    "slowdown": (80, 40, 20, 10, 5, 2, 1),
}


def server_of(scenario: Scenario) -> Scenario:
    """Without the options of the made-up traffic, which must not follow a round into Compare."""
    for is_asked, why in (
        (scenario.has_own_sides, "has no sides, so it takes no a or b; give --batching"),
        (scenario.replicas > 1, f"runs one replica, but these options ask for {scenario.replicas}"),
        (scenario.concurrency, "takes no concurrency: its clients decide when they send"),
        (not isinstance(scenario.scheduler, str), "runs only the built-in schedulers"),
    ):
        if is_asked:
            raise InputError(f"batchlab live {why}.")
    options = overlaid(PRESETS[scenario.preset].options, scenario.given)
    kept = (name for name in options if name in (*SIDE_OPTIONS, "seed") and name != "router")
    return Scenario(**{name: getattr(scenario, name) for name in kept})
