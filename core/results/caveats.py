"""What a reader should know of a scenario's options and hardware, whatever its figures."""

from collections import defaultdict

from batchlab.core import words
from batchlab.core.inputs.listed import read_listed
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.scenarios.scenario import Scenario, Setup


def caveats(scenario: Scenario) -> list[str]:
    return [
        *without_effect(scenario),
        *_of_the_traffic(scenario),
        *_of_the_hardware(scenario),
    ]


def without_effect(scenario: Scenario) -> list[str]:
    """What a side was given in vain. Sides go by their places, since such an option may be all
    that names them."""
    places = ("upper", "lower") if scenario.has_own_sides else ("static", "continuous")
    where = defaultdict(list)
    for place, side in zip(places, scenario.sides, strict=True):
        for name, why in side.unused.items():
            if _is_asked_of(side, name, scenario):
                where[name, why].append(place)
    return [
        f"{OPTIONS[name].label} has no effect on "
        f"{'either' if places[1:] else f'the {places[0]}'} side: {why}."
        for (name, why), places in where.items()
    ]


def _is_asked_of(side: Setup, name: str, scenario: Scenario) -> bool:
    """Never by `given`: equal scenarios share a cached picture, however they were asked for."""
    if getattr(side.scenario, name) == OPTIONS[name].default:
        return False
    if name == "prefix_caching":
        # A preset that turns it on says itself that static batching does without.
        return side.batching == "continuous" or name not in PRESETS[scenario.preset].options
    return name in scenario.overrides(side.key)


def _of_the_traffic(scenario: Scenario) -> list[str]:
    notes = []
    if scenario.listed and (first := min(r.arrival_step for r in read_listed(scenario.listed))):
        notes.append(f"The clock starts at the first arrival, so step {first:,} counts as 0.")
    if any(side.scenario.concurrency for side in scenario.sides):
        notes.append("Clients hold requests back, so waits and latencies count from their sending.")
    has_prefixes = any(scenario.trace.prefixes) if scenario.trace else scenario.shared_prefix
    if not has_prefixes and any(side.caches for side in scenario.sides):
        notes.append("No prompts share a prefix, so only a preempted request can hit the cache.")
    return notes


def _of_the_hardware(scenario: Scenario) -> list[str]:
    notes, rough = [], []
    for server in (side.scenario for side in scenario.sides):
        model = server.deployment.model
        if model.weight_bits < server.weight_bits:
            bits = f"{model.weight_bits}-bit weights, but they are set to {server.weight_bits}"
            notes.append(f"{model.label} has {bits}.")
        if server.gpus > 1 and server.timing != "calibrated":
            notes.append("Only calibrated timing counts the traffic between GPUs.")
        elif server.gpus > 1:
            rough.append("several GPUs")
        if min(server.weight_bits, server.kv_bits) < 16:
            rough.append("fewer than 16 bits")
    if rough and not scenario.fitted_batch:
        what = words.listed([*dict.fromkeys(rough)])
        notes.append(f"Times for {what} are estimates, until they are fitted to a real server.")
    servers = [side.scenario for side in scenario.sides]
    if all(s.timing != "calibrated" for s in servers) and any(map(_has_large_caches, servers)):
        notes.append("Only calibrated timing counts the time that it takes to read the KV caches.")
    if any(server.draft_tokens and server.timing == "calibrated" for server in servers):
        notes.append("Times with drafts are estimates: real servers under load gain less.")
    return [*dict.fromkeys(notes)]


def _has_large_caches(server: Scenario) -> bool:
    """Whether a full batch of its drawn prompts is at least half as much to read as the weights."""
    if server.trace or server.listed:
        return False
    prompts = min(server.slots, server.requests) * server.prompt_mean
    tokens = min(prompts, server.kv_blocks * server.block_size)
    return 2 * tokens * server.deployment.kv_bytes_per_token >= server.deployment.weight_bytes
