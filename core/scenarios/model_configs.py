"""A `Model` from a Hugging Face config.json. What the simulator cannot describe is refused."""

import json
import os
import re
from dataclasses import replace
from pathlib import PurePath

from batchlab.core.errors import quoted
from batchlab.core.inputs.hardware import BYTES_PER_WEIGHT, Model
from batchlab.core.scenarios.model_shapes import Config, model_of
from batchlab.core.traces import text
from batchlab.core.traces.text import FileError

MOST_CONFIG_BYTES = 1 * text.MB
PARAMETERS = range(1_000_000, 10**14)  # With fewer, a step could take less than a nanosecond.
LONGEST_LABEL = 40


_OLDER_NAMES = {
    "n_embd": "hidden_size",
    "n_layer": "num_hidden_layers",
    "n_head": "num_attention_heads",
    "n_inner": "intermediate_size",
    "n_positions": "max_position_embeddings",
}
# Each is told by a key with a value above 1, or true.
_UNSUPPORTED = {
    "has state-space or linear-attention layers": r"(mamba|ssm|linear_(conv|key))_.*|state_size",
    "has sparse or chunked attention": r"index_topk|attention_chunk_size",
    "is an encoder-decoder model": r"is_encoder_decoder",
}
_KINDS_OF_LAYER = {"full_attention", "attention", "sliding_attention"}
# By what a quantisation's settings say, in the tools' own words. The first that fits counts.
_WIDTHS = (
    (r'"(num_|w_)?bits": (\d+)', 0),
    (r'"load_in_4bit": true|"quant_(method|algo)": "\w*(fp4|w4|int4)', 4),
    (r'"load_in_8bit": true|"quant_(method|algo)": "\w*(fp8|w8|int8)', 8),
)


def open_config(path: str | os.PathLike[str]) -> Model:
    """The file, or the config.json in a model's folder."""
    name = os.fspath(path)
    if os.path.isdir(os.path.expanduser(name)):
        name = os.path.join(name, "config.json")
    beside = os.path.join(os.path.dirname(name), "hf_quant_config.json")  # NVIDIA's tools write it.
    has_beside = os.path.isfile(os.path.expanduser(beside))
    return read_config(_bytes_of(name), name, _bytes_of(beside) if has_beside else b"{}")


def _bytes_of(name: str) -> bytes:
    with text.naming(name), text.open_file(name) as file:
        return file.read(MOST_CONFIG_BYTES + 1)


def read_config(data: bytes, name: str, quant_config: bytes = b"{}") -> Model:
    """From the file's bytes. The name is only for labels and messages."""
    with text.naming("hf_quant_config.json"):
        beside = {"quantization_config": _parsed(quant_config).get("quantization")}
    with text.naming(name):
        outer = _parsed(data)
        inner = outer.get("text_config") or outer.get("llm_config")
        given = [*beside.items(), *outer.items()]
        given += inner.items() if isinstance(inner, dict) else ()
        config = {_OLDER_NAMES.get(key, key): value for key, value in given if value is not None}
        _check_supported(config)
        model = model_of(config, _label(outer, name))
        if model.parameters not in PARAMETERS:
            raise FileError(
                f"it comes to {model.parameters:,} parameters, but must have from "
                f"{PARAMETERS.start:,} to {PARAMETERS.stop:,}"
            )
        settings = json.dumps(config.get("quantization_config") or {}).lower()
        is_mxfp4 = model.is_mxfp4 or bool(model.experts and "mxfp4" in settings)
        bits = _weight_bits(settings)
        return replace(model, weight_bits=bits, is_mxfp4=is_mxfp4, file=text.printable(name))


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
    if others := ({*map(str, kinds)} if isinstance(kinds, list) else set()) - _KINDS_OF_LAYER:
        faults.append(f"has layers of the type {quoted(min(others))}")
    if faults:
        raise FileError(f"it {' and '.join(faults)}, which is not simulated")


def _is_on(value: object) -> bool:
    return value is True or (isinstance(value, int) and value > 1)


def _weight_bits(settings: str) -> int:
    """From a quantisation's settings as JSON, where those of activations may come first."""
    if settings == "{}":
        return 16
    of_weights = settings[max(0, settings.find('"weights": {')) :]
    for pattern, bits in _WIDTHS:
        if found := re.search(pattern, of_weights):
            if (bits := bits or int(found[2][:9])) not in BYTES_PER_WEIGHT:
                raise FileError(f"its weights have {bits} bits, but only 16, 8 and 4 are simulated")
            return bits
    raise FileError(
        "its quantization_config does not say how wide the weights are; remove that, and give "
        "weight_bits"
    )


def _label(config: Config, name: str) -> str:
    """Nearly every such file is called config.json, so its folder or its contents say more."""
    path = PurePath(name)
    stated = PurePath(str(config.get("_name_or_path") or "")).name
    # In Hugging Face's cache, the folder is a hash: models--OWNER--NAME/snapshots/HASH.
    cached = re.search(r"models--[^/]+--([^/]+)/snapshots/", path.as_posix())
    folder = cached[1] if cached else path.parent.name
    own = path.stem if path.stem != "config" else stated or folder
    return text.printable(own)[:LONGEST_LABEL].strip() or "Your model"
