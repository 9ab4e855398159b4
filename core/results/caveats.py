"""What a reader should know of a scenario's prefix cache and hardware, whatever its figures."""

from batchlab.core import words
from batchlab.core.inputs.hardware import PCIE_GB_S
from batchlab.core.scenarios.names import names_of
from batchlab.core.scenarios.scenario import Scenario


def caveats(scenario: Scenario) -> list[str]:
    return [*_of_the_cache(scenario), *_of_the_hardware(scenario)]


def _of_the_cache(scenario: Scenario) -> list[str]:
    # A preset that turns it on says itself that the static side does without.
    is_said = not scenario.has_own_sides and "prefix_caching" not in scenario.given
    notes = [
        f"Prefix caching has no effect with {name.phrase}: {side.why_no_cache}."
        if scenario.has_own_sides
        else f"Prefix caching has no effect on the {side.key} side: {side.why_no_cache}."
        for side, name in zip(scenario.sides, names_of(scenario), strict=True)
        if side.scenario.prefix_caching == "yes" and side.why_no_cache
        if not (is_said and side.batching == "static")
    ]
    has_prefixes = any(scenario.trace.prefixes) if scenario.trace else scenario.shared_prefix
    if not has_prefixes and any(side.caches for side in scenario.sides):
        notes.append("No prompts share a prefix, so only a preempted request can hit the cache.")
    return notes


def _of_the_hardware(scenario: Scenario) -> list[str]:
    notes, unchecked = [], []
    for server in (side.scenario for side in scenario.sides):
        model = server.deployment.model
        if model.is_quantised and server.weight_bits == 16:
            notes.append(f"{model.label} is quantised, but runs here at 16 bits; set weight_bits.")
        if server.gpus > 1 and server.timing != "calibrated":
            notes.append("Only calibrated timing counts the traffic between GPUs.")
        elif server.gpus > 1 and server.link_gb_s > PCIE_GB_S:
            unchecked.append("GPUs on a link faster than PCIe")
        elif server.gpus > 2:
            unchecked.append("more than two GPUs")
        if min(server.weight_bits, server.kv_bits) < 16:
            unchecked.append("fewer than 16 bits")
    if unchecked:
        what = words.listed([*dict.fromkeys(unchecked)])
        notes.append(f"Times for {what} are estimates: no measurement has checked them.")
    return [*dict.fromkeys(notes)]
