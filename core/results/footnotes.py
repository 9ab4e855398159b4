"""What goes with every set of figures: the setting that they hold for, and what they leave out."""

from collections import defaultdict
from operator import add

from batchlab.core import words
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.hardware import Model
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.results.sides import Side, Sides
from batchlab.core.scenarios.scenario import Scenario


def setting(scenario: Scenario, with_slots: bool = False, with_pool: bool = True) -> str:
    """What both sides share stands once. Where they differ, the upper side's comes first."""
    parts, servers = [], [side.scenario for side in scenario.sides]
    in_tokens = servers[0].block_size != servers[1].block_size  # Unlike blocks do not compare.
    for upper, lower in zip(*(_setting_parts(each, in_tokens) for each in servers), strict=True):
        before, values = upper[0], dict.fromkeys((upper[1], lower[1]))
        after = max(upper[2], lower[2], key=len)  # The plural, if either needs it.
        parts.append(before + " / ".join(values) + after)
    if not with_pool:
        parts.pop()
    if any(caps := [server.concurrency for server in servers]):
        shown = " / ".join(map(OPTIONS["concurrency"].shown, dict.fromkeys(caps)))
        parts.append(f"concurrency {shown}")
    for option, noun in (("draft_tokens", "draft"), ("replicas", "replica")):
        if max(counts := [getattr(server, option) for server in servers]) > OPTIONS[option].low:
            shown = " / ".join(map(str, dict.fromkeys(counts)))
            parts.append(f"{shown} {noun}{'s' * (max(counts) > 1)}")
    if (scheduler := servers[0].scheduler) == servers[1].scheduler != "engine":
        parts.append(f"scheduler: {scheduler}")
    return " · ".join(parts if with_slots else parts[1:])


def pool_matters(sides: Sides, with_any_slots: bool = False) -> bool:
    """Whether its size may have shaped these runs. If it cannot get half full, it has not."""
    if len({side.scenario.kv_blocks for side in sides}) > 1:
        return True
    for run in (run for side in sides for run in side.run.replicas):
        most = run.most_held_possible
        if with_any_slots or run.prefill_replicas:  # Then all the requests may hold blocks at once.
            most *= -(-len(run.traffic) // run.scenario.slots)
        if run.caches or run.rejected or 2 * most >= run.scenario.kv_blocks:
            return True
    return False


def hardware(scenario: Scenario) -> str:
    """The least that figures need beside them: that they are simulated, and of what."""
    served = [side.scenario.deployment for side in scenario.sides]
    models = " / ".join(dict.fromkeys(each.model_label for each in served))
    gpus = " / ".join(dict.fromkeys(each.gpu_label for each in served))
    if any(side.scenario.replicas > 1 for side in scenario.sides):
        return f"Simulated: {models} on {gpus} for each replica"
    return f"Simulated: {models} on {'one ' * all(each.gpus == 1 for each in served)}{gpus}"


def _setting_parts(scenario: Scenario, in_tokens: bool) -> list[tuple[str, str, str]]:
    """Each value, with the words before and after it."""
    served = scenario.deployment
    pool = scenario.kv_blocks * (scenario.block_size if in_tokens else 1)
    return [
        ("", f"{scenario.slots:,}", " slot" + "s" * (scenario.slots > 1)),
        ("", served.model_label, ""),
        ("", served.gpu_label, ""),
        ("", ENGINES[scenario.engine].label, " engine"),
        ("", OPTIONS["timing"].choices[scenario.timing].lower(), " timing"),
        ("weights read in ", words.duration(served.base_step_ns / NS_PER_MS), ""),
        ("", f"{pool:,}", (" KV token" if in_tokens else " KV block") + "s" * (pool > 1)),
    ]


def notes(sides: Sides) -> list[str]:
    """What the figures leave out or take for granted. Whatever shows them shows these too."""
    upper, lower = sides
    if upper.run.rejected == lower.run.rejected:
        where = "under both policies" if upper.key == "static" else "on both sides"
        rejections = _rejections(upper, where)
    else:
        rejections = [note for side in sides for note in _rejections(side, f"with {side.phrase}")]
    models = dict.fromkeys(side.scenario.deployment.model for side in sides)
    return rejections + [note for model in models if (note := _past_the_context(model, sides))]


def _rejections(side: Side, where: str) -> list[str]:
    by_reason = defaultdict(list)
    for request, reason in side.run.rejected.items():
        by_reason[reason].append(side.run.traffic.name(request))
    return [
        f"{words.counted(len(names), 'request')} rejected {where} and left out of the figures "
        f"({words.listed(names)}){', each for the same reason' if names[1:] else ''}: {reason}."
        for reason, names in by_reason.items()
    ]


def _past_the_context(model: Model, sides: Sides) -> str:
    traffic = sides[0].run.traffic
    rejecting = [side.run.rejected for side in sides if side.scenario.deployment.model == model]
    count = sum(
        length > model.context and not all(request in rejected for rejected in rejecting)
        for request, length in enumerate(map(add, traffic.prompt_tokens, traffic.output_tokens))
    )
    trace = sides[0].scenario.trace
    if not count or (trace and trace.is_measured):  # Then a real server did take them.
        return ""
    verb, them = ("is", "it") if count == 1 else ("are", "them")
    return (
        f"{words.counted(count, 'request')} {verb} longer than {model.label} allows "
        f"({model.context:,} tokens). A real server would refuse or cut {them}; this run does not."
    )
