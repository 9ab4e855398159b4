"""Serving engines, as rows of switches over the one scheduler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from batchlab.core.inputs.hardware import Gpu

# The switches that are also options, and so can be overridden.
ENGINE_OPTIONS = ("chunk", "token_budget", "split_prompts", "block_size")


def _is_large_for_vllm(gpu: Gpu) -> bool:
    """vLLM excepts the A100 by name, since larger steps were found to slow it down."""
    return gpu.memory_gb >= 70 and not gpu.label.startswith("A100")


def _vllm_budget(gpu: Gpu) -> int:
    return 16_384 if gpu.memory_gb >= 160 else 8192 if _is_large_for_vllm(gpu) else 2048


def _vllm_slots(gpu: Gpu) -> int:
    return 1024 if _is_large_for_vllm(gpu) else 256


def _sglang_chunk(gpu: Gpu) -> int:
    by_least_gb = ((160, 16_384), (60, 8192), (20, 4096), (0, 2048))
    return next(chunk for least_gb, chunk in by_least_gb if gpu.memory_gb >= least_gb)


@dataclass(frozen=True)
class Engine:
    label: str
    follows: str
    leaves_out: str
    chunk: int | Callable[[Gpu], int] = 0
    token_budget: int | Callable[[Gpu], int] = 0
    split_prompts: str = "yes"
    block_size: int = 16
    memory: Literal["grow", "reserve", "equal shares"] = "grow"
    prefill_first: bool = False  # Under continuous batching, this stands for all of SGLang's rule.
    trust: str = "Not checked against the real system, only read from its source and manuals."
    usual_slots: int | Callable[[Gpu], int] = 256  # What a fit assumes of the real server.

    def options_on(self, gpu: Gpu) -> dict[str, int | str]:
        """Some engines choose their defaults by the GPU."""
        switches = {name: getattr(self, name) for name in ENGINE_OPTIONS}
        return {name: each(gpu) if callable(each) else each for name, each in switches.items()}

    def slots_on(self, gpu: Gpu) -> int:
        return self.usual_slots(gpu) if callable(self.usual_slots) else self.usual_slots

    @property
    def summary(self) -> str:
        return f"Follows {self.follows}. Leaves out {self.leaves_out}. {self.trust}"


ENGINES = {
    "textbook": Engine(
        "Textbook",
        "vLLM's rules, with a small cap on prefill tokens in place of a token budget",
        "everything that is not scheduling",
        chunk=128,
        trust="It imitates no real system, so it is not checked against one.",
    ),
    "orca": Engine(
        "Orca",
        "the 2022 paper: whole prompts, and memory reserved for the full answer",
        "pipeline stages",
        block_size=1,
        memory="reserve",
        trust="Not checked against the real system, only read from its paper.",
    ),
    "vllm": Engine(
        "vLLM",
        "V1: its token budget for this GPU, and memory that grows until it must preempt",
        "asynchronous scheduling, and prefix caching unless you turn it on",
        token_budget=_vllm_budget,
        trust="Checked step for step against the real scheduler of vLLM 0.35.0.",
        usual_slots=_vllm_slots,
    ),
    "sarathi": Engine(
        "Sarathi-Serve",
        "its stall-free schedule: decodes first, then prompt pieces, 512 tokens in all",
        "the 1% of the pool that it keeps free",
        token_budget=512,
    ),
    "tgi": Engine(
        "TGI",
        "version 3: reserved memory and its fallback budget of 4,096 tokens",
        "the larger budget that it usually derives, its 1,024-token reservation cap and prefix "
        "caching",
        token_budget=4096,
        block_size=1,
        memory="reserve",
    ),
    "tensorrt-llm": Engine(
        "TensorRT-LLM",
        "its no-eviction default: reserved memory, and whole prompts within 8,192 tokens",
        "prefix reuse and its other capacity policies",
        token_budget=8192,
        split_prompts="no",
        block_size=32,
        memory="reserve",
    ),
    "lmdeploy": Engine(
        "LMDeploy",
        "TurboMind: oldest first within 8,192 tokens, in blocks of 64",
        "eviction block by block, and its PyTorch engine",
        token_budget=8192,
        block_size=64,
    ),
    "sglang": Engine(
        "SGLang",
        "its default: prefill has steps to itself, up to its chunk for this GPU, and a newcomer "
        "must leave memory for the running answers",
        "the radix cache and overlapped scheduling",
        chunk=_sglang_chunk,
        block_size=1,
        prefill_first=True,
        trust="Checked step for step against the real scheduler of SGLang 1.0.1.",
    ),
    "llama.cpp": Engine(
        "llama.cpp",
        "its server with -np: an equal share of memory for each slot, 2,048 tokens a step",
        "the shared pool without -np, passes of 512 tokens and prompt reuse",
        token_budget=2048,
        block_size=1,
        memory="equal shares",
        trust="Checked against the real server, and only close: the schedule was the same in 12 of "
        "38 runs, and the other step counts were off by at most 12.5%.",
        usual_slots=4,
    ),
}
