"""Several GPUs, fewer bits, and models from their configs."""

import json
import pickle
from dataclasses import replace

import pytest

from batchlab.app.cli import main
from batchlab.core import InputError, Scenario, compare
from batchlab.core.inputs.hardware import MODELS
from batchlab.core.results.caveats import caveats
from batchlab.core.scenarios.model_configs import read_config
from batchlab.core.scenarios.precedence import parse_option
from batchlab.core.simulator.timing import Load, timing_for
from tests.servers import SHARED_DATA


def config(kind, layers, hidden, inner, heads, kv_heads, vocabulary, context, **others):
    return {
        "model_type": kind,
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocabulary,
        "max_position_embeddings": context,
    } | others


SWITCHED_OFF = {"sliding_window": 4096, "use_sliding_window": False}
CONFIGS = {
    "llama-3-8b": config("llama", 32, 4096, 14336, 32, 8, 128_256, 8192),
    "llama-3-70b": config("llama", 80, 8192, 28672, 64, 8, 128_256, 8192),
    "llama-2-7b": config("llama", 32, 4096, 11008, 32, None, 32_000, 4096),
    "mistral-7b": config("mistral", 32, 4096, 14336, 32, 8, 32_000, 32_768, sliding_window=None),
    "qwen2.5-7b": config("qwen2", 28, 3584, 18944, 28, 4, 152_064, 32_768, **SWITCHED_OFF),
    "qwen3-32b": config("qwen3", 64, 5120, 25600, 64, 8, 151_936, 40_960, head_dim=128),
    "qwen3-30b-a3b": config(
        "qwen3_moe", 48, 2048, 6144, 32, 4, 151_936, 40_960, head_dim=128,
        num_experts=128, num_experts_per_tok=8, moe_intermediate_size=768,
    ),
    "gpt-oss-120b": config(
        "gpt_oss", 36, 2880, 2880, 64, 8, 201_088, 131_072, head_dim=64, attention_bias=True,
        num_local_experts=128, num_experts_per_tok=4, sliding_window=128,
        quantization_config={"quant_method": "mxfp4"},
    ),
    "deepseek-v3": config(
        "deepseek_v3", 61, 7168, 18432, 128, 128, 129_280, 163_840, first_k_dense_replace=3,
        n_routed_experts=256, n_shared_experts=1, num_experts_per_tok=8, moe_intermediate_size=2048,
        kv_lora_rank=512, q_lora_rank=1536, qk_nope_head_dim=128, qk_rope_head_dim=64,
        v_head_dim=128, quantization_config={"quant_method": "fp8", "fmt": "e4m3"},
    ),
}  # fmt: skip
REAL_CONFIGS = SHARED_DATA / "configs"
LLAMA = CONFIGS["llama-3-8b"]
SMALL = config("llama", 30, 576, 1536, 9, 3, 49_152, 8192, tie_word_embeddings=True)


def read(fields, encoding="utf-8"):
    return read_config(json.dumps(fields).encode(encoding), "mine/config.json")


@pytest.mark.parametrize("name", MODELS)
def test_a_built_in_models_config_gives_its_own_figures(name):
    assert read(CONFIGS[name]) == replace(MODELS[name], label="mine", file="mine/config.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_tied_embeddings_count_once_even_in_a_nested_config(encoding):
    nested = {"model_type": "idefics3", "text_config": SMALL, "vision_config": {"hidden_size": 8}}
    assert read(nested, encoding).parameters == read(SMALL).parameters == 134_515_008
    timing = timing_for(Scenario(model=read(SMALL), timing="calibrated"))
    assert timing.weight_bytes == 2 * 134_515_008


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"num_local_experts": 8}, "experts .num_local_experts"),
        ({"model_type": "acme", "hidden_act": "silu", "rms_norm_eps": 1e-5}, "'acme'"),
        ({"mamba_d_state": 16}, "state-space"),
        ({"quantization_config": {"quant_method": "gptq", "bits": 3}}, "3 bits"),
        ({"quantization_config": {"quant_method": "acme"}}, "how wide"),
        ({"layer_types": ["linear_attention"]}, "linear_attention"),
        ({"model_type": "bert"}, "'bert'"),
        ({"hidden_size": None}, "no hidden_size"),
        ({"vocab_size": "many"}, "vocab_size is 'many'"),
        ({"num_hidden_layers": 0}, "num_hidden_layers is '0'"),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(fields, named):
    with pytest.raises(InputError, match=f"Cannot read mine/config.json: .*{named}"):
        read(LLAMA | fields)


@pytest.mark.parametrize("data", [b"", b"[]", b"{", b"[" * 100_000, b" " * 2_000_000], ids=len)
def test_a_file_that_is_no_config_is_refused(data):
    with pytest.raises(InputError, match="Cannot read x"):
        read_config(data, "x")


def test_a_path_is_read_by_a_scenario_and_never_from_a_link(tmp_path, capsys):
    path = tmp_path / "config.json"
    path.write_text(json.dumps(LLAMA))
    scenario = Scenario(model=path)
    assert compare(scenario).b == compare(Scenario()).b
    assert Scenario(model=tmp_path) == Scenario(**scenario.to_dict()).replace(kv_blocks=26_674)
    assert hash(pickle.loads(pickle.dumps(scenario))) == hash(scenario)
    assert main(["sweep", "--json", "--over", f"model={path},llama-2-7b"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"][0]["model"] == str(path)
    for name, text in (("model", str(path)), ("a", f"model:{path}")):
        with pytest.raises(InputError, match="cannot name a file"):
            parse_option(name, text)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "try gpus=2, or weight_bits=4; as it is, it fits on b200, mi300x."),
        ({"gpu": "l4"}, "try gpus=8, or gpus=4 with weight_bits=8, or gpus=2 with weight_bits=4;"),
        ({"gpus": 3}, "must divide the 64 attention heads"),
        ({"weight_bits": 12}, "16, 8 or 4"),
    ],
)
def test_a_model_that_does_not_fit_is_told_the_least_that_would_do(options, said):
    with pytest.raises(InputError) as refusal:
        Scenario(model="llama-3-70b", **options)
    assert said in str(refusal.value)


def test_sizes_and_speeds_follow_the_gpus_and_the_bits():
    one = Scenario(gpu="h100").deployment
    many = Scenario(gpu="h100", gpus=16, weight_bits=8, kv_bits=8).deployment
    wide = 2 * 128_256 * 4096 + 65 * 4096  # The embedding, the output layer and the norms.
    assert many.weight_bytes == one.weight_bytes // 2 + wide
    assert many.flops_per_ns == 32 * one.flops_per_ns
    assert many.kv_bytes_per_token == one.kv_bytes_per_token  # Half as wide, but in two copies.
    assert Scenario(weight_bits=8).deployment.flops_per_ns == Scenario().deployment.flops_per_ns
    assert "estimates" in caveats(Scenario(weight_bits=4))[0]


def test_each_layer_pays_for_two_all_reduces():
    timing = timing_for(Scenario(gpus=2, gpu="l4", timing="calibrated"))
    link_ns = 2 * 32 * (20_000 + 2 * 4096 * 100 / (0.8 * 16))
    load = Load(1, 100, 100, 5050)
    assert timing.step_ns(load) == 1_800_000 + link_ns + round(timing.memory_ns(load))


def test_a_folder_in_hugging_faces_cache_is_found_from_home_and_named(tmp_path, monkeypatch):
    folder = "hub/models--acme--Tiny-8B/snapshots/0e9e39f2"
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "config.json").write_text(json.dumps(LLAMA))
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    model = Scenario(b=f"model:~/{folder}").sides[1].scenario.model
    assert (model.label, model.parameters) == ("Tiny-8B", MODELS["llama-3-8b"].parameters)


@pytest.mark.skipif(not REAL_CONFIGS.is_dir(), reason="The real configs are other people's files.")
def test_real_configs_give_their_published_sizes():
    for name, sizes in json.loads((REAL_CONFIGS / "expected.json").read_text()).items():
        found = compare(Scenario(model=REAL_CONFIGS / name, kv_blocks=999)).to_dict()["deployment"]
        published = found | sizes
        assert found.pop("weight_bytes") == pytest.approx(published.pop("weight_bytes"), rel=0.002)
        assert found == published, name


@pytest.mark.parametrize(
    ("settings", "bits"),
    [
        ({"quant_method": "awq", "bits": 4}, 4),
        ({"quant_method": "fp8"}, 8),
        ({"load_in_4bit": True, "load_in_8bit": False, "quant_method": "bitsandbytes"}, 4),
        ({"load_in_4bit": False, "load_in_8bit": True, "bnb_4bit_quant_type": "fp4"}, 8),
        (
            {
                "config_groups": {
                    "a": {"input_activations": {"num_bits": 8}, "weights": {"num_bits": 4}}
                }
            },
            4,
        ),
        ({"kv_cache_quant_algo": "FP8", "quant_algo": "NVFP4"}, 4),
    ],
)
def test_a_quantised_config_runs_at_its_own_width(settings, bits, tmp_path):
    model = read(LLAMA | {"quantization_config": settings})
    assert (
        Scenario(model=model).weight_bits,
        Scenario(model=model, weight_bits=16).weight_bits,
    ) == (bits, 16)
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))
    (tmp_path / "hf_quant_config.json").write_text(json.dumps({"quantization": settings}))
    assert Scenario(model=tmp_path).weight_bits == bits


@pytest.mark.parametrize(
    ("kind", "others", "layers"),
    [
        ("llama", {}, 0),
        ("mistral", {}, 32),
        ("gemma2", {}, 16),
        ("gemma3_text", {}, 27),
        ("qwen2", {"use_sliding_window": True, "max_window_layers": 20}, 12),
        ("mistral", {"layer_types": ["sliding_attention"] * 3 + ["full_attention"] * 29}, 3),
    ],
)
def test_which_layers_have_the_window(kind, others, layers):
    assert (
        read(LLAMA | {"model_type": kind, "sliding_window": 512} | others).window_layers == layers
    )


def test_any_gpu_can_be_described_and_an_unknown_name_says_how():
    with pytest.raises(InputError, match="give its gpu_gb, gpu_gb_s and gpu_tflop_s"):
        Scenario(gpu="a10g")
    described = Scenario(gpu_gb=24, gpu_gb_s=300, gpu_tflop_s=121)
    assert compare(described).b == compare(Scenario(gpu="l4")).b
    assert described.deployment.gpu_label == "GPU of 24 GB, 300 GB/s and 121 TFLOP/s"


def test_a_pool_that_is_given_is_taken_to_fit():
    assert compare(Scenario(model="llama-3-70b", kv_tokens=9000)).b.completed == 12
