"""Counts a model's parameters from the sizes in its config, by the rules of its family."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.inputs.hardware import Model
from batchlab.core.traces.text import FileError

LARGEST_SIZE = 100_000_000
_EXPERTS = re.compile(r"(moe_)?(num|n)_(local_|routed_)?experts")

Config = dict[str, Any]


class Family(NamedTuple):
    """What a config leaves unsaid about its layers. The defaults are Llama's."""

    mlp_matrices: int = 3
    norms: int = 2  # In a layer.
    head_norms: int = 0  # Of queries and keys.
    has_qkv_bias: bool = False
    is_tied: bool = False
    learns_positions: bool = False
    experts: str = ""  # The key that counts them.
    has_router_bias: bool = False
    full_every: int = 1  # Each so many layers, one has no window. With 0, all have one.
    defaults: Mapping[str, int] = {}


_GEMMA_2 = {"head_dim": 256, "sliding_window": 4096, "vocab_size": 256_000}
_GEMMA_3 = _GEMMA_2 | {"vocab_size": 262_208, "max_position_embeddings": 131_072}
_GEMMA_3 |= {"num_attention_heads": 8, "num_key_value_heads": 4}
_DEEPSEEK_V3 = Family(experts="n_routed_experts", has_router_bias=True)
_FAMILIES = {
    **dict.fromkeys(("llama", "granite", "internlm2", "olmo2"), Family()),
    **dict.fromkeys(("mistral", "phi3"), Family(full_every=0)),
    "qwen2": Family(has_qkv_bias=True),
    "qwen3": Family(head_norms=2),
    "gemma": Family(is_tied=True),
    "gemma2": Family(norms=4, is_tied=True, full_every=2, defaults=_GEMMA_2),
    "gemma3": Family(norms=4, head_norms=2, is_tied=True, full_every=6, defaults=_GEMMA_3),
    "cohere": Family(norms=1, is_tied=True),
    "olmo": Family(norms=0),
    "phi": Family(mlp_matrices=2),
    "gpt_neox": Family(mlp_matrices=2),
    "starcoder2": Family(mlp_matrices=2, is_tied=True, full_every=0),
    "gpt2": Family(mlp_matrices=2, is_tied=True, learns_positions=True),
    "mixtral": Family(experts="num_local_experts", full_every=0),
    "qwen3_moe": Family(head_norms=2, experts="num_experts"),
    "gpt_oss": Family(experts="num_local_experts", has_router_bias=True, full_every=2),
    "deepseek_v2": Family(experts="n_routed_experts"),
    **dict.fromkeys(("deepseek_v3", "kimi_k2"), _DEEPSEEK_V3),
}


def model_of(config: Config, label: str) -> Model:
    # A model that also sees pictures has its text layers from the family without that.
    kind = re.sub(r"(_5)?_vl|_text$", "", str(config.get("model_type", "")))
    if not (family := _FAMILIES.get(kind)):
        raise FileError(
            f"its model_type is {quoted(config.get('model_type', ''))}, whose layers are not "
            f"known; those of {', '.join(_FAMILIES)} are"
        )
    config, is_oss = {**family.defaults, **config}, kind == "gpt_oss"
    hidden, layers = _size(config, "hidden_size"), _size(config, "num_hidden_layers")
    heads, vocabulary = _size(config, "num_attention_heads"), _size(config, "vocab_size")
    kv_heads = _size(config, "num_key_value_heads", heads)
    context = _size(config, "max_position_embeddings")
    inner = _size(config, "intermediate_size", 4 * hidden if family.learns_positions else None)
    is_tied = bool(config.get("tie_word_embeddings", family.is_tied))

    if "kv_lora_rank" in config:
        attention, head_size, latent = _latent_attention(config, hidden, heads)
    else:
        head_size, latent = _size(config, "head_dim", hidden // heads), 0
        queries, keys_values = heads * head_size, 2 * kv_heads * head_size
        attention = hidden * (2 * queries + keys_values) + family.head_norms * head_size
        if family.has_qkv_bias or config.get("attention_bias"):
            attention += queries + keys_values + (0 if family.has_qkv_bias else hidden)
        attention += heads * is_oss  # Each head has a learnt "sink".
    mlp = family.mlp_matrices * hidden * inner + (2 * inner + hidden) * bool(config.get("mlp_bias"))

    experts = per_token = sparse_layers = expert = besides_experts = 0
    if family.experts:
        experts, per_token = _size(config, family.experts), _size(config, "num_experts_per_tok")
        if per_token > experts:
            raise FileError(f"a token takes {per_token:,} experts, but there are only {experts:,}")
        width = _size(config, "moe_intermediate_size", inner)
        sparse_layers = _sparse(config, layers)
        expert = 3 * hidden * width + (2 * width + hidden) * is_oss
        shared = _size(config, "n_shared_experts", 0, least=0)
        besides_experts = shared * expert + (hidden + family.has_router_bias) * experts
    elif keys := [key for key in filter(_EXPERTS.fullmatch, config) if config[key] not in (0, 1)]:
        raise FileError(f"it has experts ({keys[0]}), which a {kind} model is not known to have")

    embeddings = vocabulary * (1 if is_tied else 2) + (context if family.learns_positions else 0)
    parameters = (embeddings + 1) * hidden  # With the final norm.
    parameters += layers * (attention + family.norms * hidden) + (layers - sparse_layers) * mlp
    parameters += sparse_layers * (experts * expert + besides_experts)
    window_layers = _window_layers(config, family, layers, context)
    return Model(
        label, parameters, layers, hidden, heads, kv_heads, head_size, vocabulary, context, is_tied,
        is_mxfp4=is_oss, latent=latent, experts=experts, experts_per_token=per_token,
        expert_parameters=sparse_layers * experts * expert,
        window=window_layers and _size(config, "sliding_window"), window_layers=window_layers,
    )  # fmt: skip


def _latent_attention(config: Config, hidden: int, heads: int) -> tuple[int, int, int]:
    """A layer's parameters, the head size that has its FLOPs, and the numbers that it caches."""
    keys = ("kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
    rank, plain, rotary, value = (_size(config, key) for key in keys)
    queries = heads * (plain + rotary)
    query_rank = _size(config, "q_lora_rank", 0, least=0)
    parameters = query_rank * (hidden + 1 + queries) if query_rank else hidden * queries
    parameters += hidden * (rank + rotary + heads * value) + rank * (1 + heads * (plain + value))
    return parameters, (plain + rotary + value) // 2, rank + rotary


def _sparse(config: Config, layers: int) -> int:
    """How many layers have experts."""
    every, dense = _size(config, "decoder_sparse_step", 1), config.get("mlp_only_layers")
    first = _size(config, "first_k_dense_replace", 0, least=0)
    sparse = range(first + (-first - 1) % every, layers, every)
    listed = {each for each in dense if type(each) is int} if isinstance(dense, list) else ()
    return len(sparse) - sum(each in sparse for each in listed)


def _window_layers(config: Config, family: Family, layers: int, context: int) -> int:
    """Many configs name a window that is switched off, or that no request could outgrow."""
    is_qwen = str(config["model_type"]).startswith("qwen")
    if not (config.get("sliding_window") and config.get("use_sliding_window", not is_qwen)):
        return 0
    if _size(config, "sliding_window") >= context:
        return 0
    if isinstance(kinds := config.get("layer_types"), list):
        return kinds[:layers].count("sliding_attention")
    if is_qwen:
        return max(0, layers - _size(config, "max_window_layers", 0, least=0))
    every = _size(config, "sliding_window_pattern", family.full_every, least=0)
    return layers - (layers // every if every else 0)


def _size(config: Config, key: str, default: int | None = None, least: int = 1) -> int:
    value = config.get(key, default)
    if value is None:
        raise FileError(f"it has no {key}, which a model's config.json must give")
    if type(value) not in (int, float) or not least <= value <= LARGEST_SIZE or value % 1:
        raise FileError(
            f"its {key} is {quoted(value)}, but must be a whole number from {least} to "
            f"{LARGEST_SIZE:,}"
        )
    return int(value)
