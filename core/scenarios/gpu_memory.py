"""Whether a model fits on its GPUs, and if not, the smallest changes that would make it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

from batchlab.core.errors import OptionError
from batchlab.core.inputs.hardware import GPUS, MODELS, Deployment, Gpu, Model
from batchlab.core.inputs.options import GPU_FIGURES, MOST_GPUS, OPTIONS


def gpu_of(values: Mapping[str, Any]) -> Gpu:
    """The one that is named, with any of its three figures that are given in place of its own."""
    gpu = GPUS[values["gpu"]]
    own = gpu.memory_gb, gpu.bandwidth_gb_s, gpu.peak_tflop_s
    gb, gb_s, tflop_s = (values[n] or usual for n, usual in zip(GPU_FIGURES, own, strict=True))
    if (gb, gb_s, tflop_s) == own:
        return gpu
    label = f"GPU of {gb:,g} GB, {gb_s:,g} GB/s and {tflop_s:,g} TFLOP/s"
    return replace(gpu, label=label, memory_gb=gb, bandwidth_gb_s=gb_s, peak_tflop_s=tflop_s)


def deployment_of(values: Mapping[str, Any]) -> Deployment:
    model = values["model"] if isinstance(values["model"], Model) else MODELS[values["model"]]
    widths = values["weight_bits"] or model.weight_bits, values["kv_bits"]
    return Deployment(model, gpu_of(values), values["gpus"], *widths)


def check_fit(values: Mapping[str, Any], is_pool_given: bool) -> None:
    """Whoever gives the pool knows that the weights fit beside it."""
    deployment = deployment_of(values)
    model, gpus = deployment.model, deployment.gpus
    if model.heads % gpus:
        rule = (
            f"is {gpus}, but must divide the {model.heads} attention heads of {model.label}: "
            f"one of {', '.join(map(str, _gpu_counts(model)))}."
        )
        raise OptionError(f"gpus {rule}", ("gpus", "model"), f"{OPTIONS['gpus'].label} {rule}")
    if is_pool_given or deployment.pool_blocks(values["block_size"]):
        return
    typed, shown = _cures(deployment, values["block_size"])
    is_own = deployment.gpu != GPUS[values["gpu"]]
    where = f"a {deployment.gpu.label}" if is_own else f"gpu {values['gpu']}"
    where = where if gpus == 1 else f"{gpus} of {where}"
    raise OptionError(
        f"model {values['model']} leaves no room for a KV cache on {where}; {typed}.",
        ("model", "gpu_gb", "gpu", "gpus", "weight_bits", "block_size"),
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
