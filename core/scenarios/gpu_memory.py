"""Whether a model fits on its GPUs, and if not, the smallest changes that would make it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

from batchlab.core.errors import OptionError
from batchlab.core.inputs.hardware import GPUS, MODELS, Deployment, Model
from batchlab.core.inputs.options import MOST_GPUS, OPTIONS


def deployment_of(values: Mapping[str, Any]) -> Deployment:
    model = values["model"] if isinstance(values["model"], Model) else MODELS[values["model"]]
    widths = values["weight_bits"], values["kv_bits"]
    return Deployment(model, GPUS[values["gpu"]], values["gpus"], *widths)


def check_fit(values: Mapping[str, Any]) -> None:
    deployment = deployment_of(values)
    model, gpus = deployment.model, deployment.gpus
    if model.heads % gpus:
        rule = (
            f"is {gpus}, but must divide the {model.heads} attention heads of {model.label}: "
            f"one of {', '.join(map(str, _gpu_counts(model)))}."
        )
        raise OptionError(f"gpus {rule}", ("gpus", "model"), f"{OPTIONS['gpus'].label} {rule}")
    if deployment.pool_blocks(values["block_size"]):
        return
    typed, shown = _cures(deployment, values["block_size"])
    where = f"gpu {values['gpu']}" if gpus == 1 else f"{gpus} of gpu {values['gpu']}"
    raise OptionError(
        f"model {values['model']} leaves no room for a KV cache on {where}; {typed}.",
        ("model", "gpu", "gpus", "weight_bits", "block_size"),
        f"{model.label} leaves no room for a KV cache on {'the ' * (gpus == 1)}"
        f"{deployment.gpu_label}; {shown}.",
    )


def _gpu_counts(model: Model) -> list[int]:
    return [count for count in range(1, MOST_GPUS + 1) if not model.heads % count]


def _cures(deployment: Deployment, block_size: int) -> tuple[str, str]:
    """As a command and as the page would put them. Each is the least that is enough."""

    def fits(**changes: Any) -> bool:
        return replace(deployment, **changes).pool_blocks(block_size) > 0

    typed, shown = [], []
    counts = [count for count in _gpu_counts(deployment.model) if count >= deployment.gpus]
    fewest = MOST_GPUS + 1
    for bits in (bits for bits in OPTIONS["weight_bits"].only if bits <= deployment.weight_bits):
        # Narrower weights are worth naming only if they save GPUs.
        if count := next((n for n in counts if n < fewest and fits(gpus=n, weight_bits=bits)), 0):
            fewest, changed = count, (count != deployment.gpus, bits != deployment.weight_bits)
            typed.append(" with ".join(compress((f"gpus={count}", f"weight_bits={bits}"), changed)))
            shown.append(" with ".join(compress((f"{count} GPUs", f"{bits}-bit weights"), changed)))
    others = {name: gpu.label for name, gpu in GPUS.items() if fits(gpu=gpu)}

    def sentence(changes: list[str], gpus: str) -> str:
        parts = [f"try {', or '.join(changes)}"] * bool(changes)
        parts += [f"as it is, it fits on {gpus}"] * bool(others)
        return "; ".join(parts) or f"even {counts[-1]} GPUs with 4-bit weights are not enough"

    return sentence(typed, ", ".join(others)), sentence(shown, f"the {', '.join(others.values())}")
