"""A `Model` from a Hugging Face config.json. What the simulator cannot describe is refused."""

import json
import os
import re
from pathlib import PurePath
from typing import Any, NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.inputs.hardware import Model
from batchlab.core.traces import text
from batchlab.core.traces.text import FileError

MOST_CONFIG_BYTES = 1 * text.MB
LARGEST_SIZE = 100_000_000
PARAMETERS = range(1_000_000, 10**14)  # With fewer, a step could take less than a nanosecond.
LONGEST_LABEL = 40

Config = dict[str, Any]


class Family(NamedTuple):
    """What a config leaves unsaid about its layers. The defaults are Llama's."""

    mlp_matrices: int = 3
    norms: int = 2  # In a layer.
    head_norms: int = 0  # Of queries and keys.
    has_qkv_bias: bool = False
    is_tied: bool = False
    learns_positions: bool = False


_FAMILIES = {
    "llama": Family(),
    "mistral": Family(),
    "phi3": Family(),
    "qwen2": Family(has_qkv_bias=True),
    "qwen3": Family(head_norms=2),
    "gemma": Family(is_tied=True),
    "cohere": Family(norms=1, is_tied=True),
    "olmo": Family(norms=0),
    "phi": Family(mlp_matrices=2),
    "gpt_neox": Family(mlp_matrices=2),
    "starcoder2": Family(mlp_matrices=2, is_tied=True),
    "gpt2": Family(mlp_matrices=2, is_tied=True, learns_positions=True),
}
_OLDER_NAMES = {
    "n_embd": "hidden_size",
    "n_layer": "num_hidden_layers",
    "n_head": "num_attention_heads",
    "n_inner": "intermediate_size",
    "n_positions": "max_position_embeddings",
}
# Each is told by a key with a value above 1, or true.
_UNSUPPORTED = {
    "is a mixture-of-experts model": r"(moe_)?(num|n)_(local_|routed_)?experts",
    "uses latent attention": r"kv_lora_rank",
    "has state-space or linear-attention layers": r"(mamba|ssm|linear_(conv|key))_.*|state_size",
    "is an encoder-decoder model": r"is_encoder_decoder",
}


def open_config(path: str | os.PathLike[str]) -> Model:
    """The file, or the config.json in a model's folder."""
    name = os.fspath(path)
    if os.path.isdir(os.path.expanduser(name)):
        name = os.path.join(name, "config.json")
    with text.naming(name), text.open_file(name) as file:
        data = file.read(MOST_CONFIG_BYTES + 1)
    return read_config(data, name)


def read_config(data: bytes, name: str) -> Model:
    """From the file's bytes. The name is only for labels and messages."""
    with text.naming(name):
        outer = _parsed(data)
        inner = outer.get("text_config") or outer.get("llm_config")
        config = outer | inner if isinstance(inner, dict) else outer
        config = {_OLDER_NAMES.get(k, k): v for k, v in config.items() if v is not None}
        _check_supported(config)
        return _model(config, _label(outer, name), text.printable(name))


def _parsed(data: bytes) -> Config:
    if len(data) > MOST_CONFIG_BYTES:
        raise FileError(f"it is over the limit of {MOST_CONFIG_BYTES // text.MB} MB for a config")
    try:
        config = json.loads(data.decode(json.detect_encoding(data), errors="replace"))
    except json.JSONDecodeError as error:
        raise FileError(f"line {error.lineno:,}, column {error.colno:,}, is not JSON") from None
    except (ValueError, RecursionError):
        raise FileError("it has a huge number or is nested too deeply") from None
    if not isinstance(config, dict):
        raise FileError("it is not a JSON object, as a model's config.json is")
    return config


def _check_supported(config: Config) -> None:
    faults = [
        f"{what} ({key})"
        for what, pattern in _UNSUPPORTED.items()
        if (key := next((k for k in config if re.fullmatch(pattern, k) and _is_on(config[k])), ""))
    ]
    kinds = config.get("layer_types")
    kinds = {*map(str, kinds)} if isinstance(kinds, list) else set()
    if _slides(config, kinds):
        faults.append(f"uses a sliding window of {config['sliding_window']:,} tokens")
    if others := kinds - {"full_attention", "attention", "sliding_attention"}:
        faults.append(f"has layers of the type {quoted(min(others))}")
    if faults:
        raise FileError(
            f"it {' and '.join(faults)}; only dense decoders with full attention are simulated"
        )


def _is_on(value: object) -> bool:
    return value is True or (isinstance(value, int) and value > 1)


def _slides(config: Config, layer_kinds: set[str]) -> bool:
    """Many configs name a window that is switched off, or that no request could outgrow."""
    if not config.get("sliding_window"):
        return False
    is_qwen = str(config.get("model_type")).startswith("qwen")
    if not config.get("use_sliding_window", not is_qwen):
        return False
    if _size(config, "sliding_window") >= _size(config, "max_position_embeddings", LARGEST_SIZE):
        return False
    if layer_kinds:
        return "sliding_attention" in layer_kinds
    full_layers = config.get("max_window_layers")
    return not isinstance(full_layers, int) or full_layers < _size(config, "num_hidden_layers")


def _family(config: Config) -> Family:
    kind = re.sub(r"(_5)?_vl(_text)?$", "", str(config.get("model_type", "llama")))
    if kind in _FAMILIES:
        return _FAMILIES[kind]
    if config.get("hidden_act") == "silu" and "rms_norm_eps" in config:
        return _FAMILIES["llama"]  # These two mark the many models that copy its layers.
    raise FileError(
        f"its model_type is {quoted(kind)}, whose layers are not known; those of "
        f"{', '.join(_FAMILIES)} are"
    )


def _model(config: Config, label: str, file: str) -> Model:
    family = _family(config)
    hidden, layers = _size(config, "hidden_size"), _size(config, "num_hidden_layers")
    heads, vocabulary = _size(config, "num_attention_heads"), _size(config, "vocab_size")
    kv_heads = _size(config, "num_key_value_heads", heads)
    head_size = _size(config, "head_dim", hidden // heads)
    context = _size(config, "max_position_embeddings")
    inner = _size(config, "intermediate_size", 4 * hidden if family.learns_positions else None)
    is_tied = bool(config.get("tie_word_embeddings", family.is_tied))

    queries, keys_values = heads * head_size, 2 * kv_heads * head_size
    layer = hidden * (2 * queries + keys_values + family.mlp_matrices * inner + family.norms)
    layer += family.head_norms * head_size
    if family.has_qkv_bias or config.get("attention_bias"):
        layer += queries + keys_values + (0 if family.has_qkv_bias else hidden)
    if config.get("mlp_bias"):
        layer += 2 * inner + hidden
    embeddings = vocabulary * (1 if is_tied else 2) + (context if family.learns_positions else 0)
    parameters = layers * layer + embeddings * hidden + hidden  # The last is the final norm.
    if parameters not in PARAMETERS:
        raise FileError(
            f"it comes to {parameters:,} parameters, but must have from {PARAMETERS.start:,} to "
            f"{PARAMETERS.stop:,}"
        )
    shape = layers, hidden, heads, kv_heads, head_size, vocabulary, context
    return Model(label, parameters, *shape, is_tied, "quantization_config" in config, file)


def _size(config: Config, key: str, default: int | None = None) -> int:
    value = config.get(key, default)
    if value is None:
        raise FileError(f"it has no {key}, which a model's config.json must give")
    if type(value) not in (int, float) or not 1 <= value <= LARGEST_SIZE or value % 1:
        raise FileError(
            f"its {key} is {quoted(value)}, but must be a whole number from 1 to {LARGEST_SIZE:,}"
        )
    return int(value)


def _label(config: Config, name: str) -> str:
    """Nearly every such file is called config.json, so its folder or its contents say more."""
    path = PurePath(name)
    stated = PurePath(str(config.get("_name_or_path") or "")).name
    # In Hugging Face's cache, the folder is a hash: models--OWNER--NAME/snapshots/HASH.
    cached = re.search(r"models--[^/]+--([^/]+)/snapshots/", path.as_posix())
    folder = cached[1] if cached else path.parent.name
    own = path.stem if path.stem != "config" else stated or folder
    return text.printable(own)[:LONGEST_LABEL].strip() or "Your model"
