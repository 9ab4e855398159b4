"""The option table. The command line, the URL, the controls, the API and the docs come from it."""

from batchlab.core.errors import OptionError, quoted
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.hardware import GPUS, MODELS
from batchlab.core.inputs.option import GpuOption, ModelOption, Option, SchedulerOption, nearest
from batchlab.core.inputs.presets import PRESETS

MOST_REQUESTS = 2_000_000
MOST_TOKENS = 10_000_000
MOST_LISTED = 64
MOST_GPUS = 32

# fmt: off
_TABLE = (
    Option("preset", "Preset", "choice", "classroom",
           "A ready-made set of requests and settings. Other options override what it sets.",
           choices={name: preset.label for name, preset in PRESETS.items()}),
    Option("slots", "Slots", "whole", 4,
           "How many requests may share a step: the largest batch.",
           low=1, high=1024, slider=tuple(range(1, 33))),
    Option("seed", "Traffic seed", "whole", 4,
           "The number that picks one random draw of arrivals and lengths. "
           "The same seed gives the same requests on every machine.",
           high=2**32 - 1, slider=tuple(range(100))),
    Option("chunk", "Prefill chunk", "whole", 128,
           "The most prompt tokens that one step reads, besides the answers' next tokens. "
           "0 is off: a prompt is then read whole.",
           "tokens", high=MOST_TOKENS, zero="off",
           slider=(0, 16, 32, 64, 128, 256, 512, 1024, 2048)),
    Option("requests", "Requests", "whole", 12,
           "How many requests arrive. With a trace: read only its first rows.",
           low=1, high=MOST_REQUESTS),
    Option("rate", "Arrival rate", "number", 83,
           "How many requests arrive in a second on average, at random (Poisson) times. "
           "0 is all at once. A trace keeps its own times.",
           "per s", low=0.001, high=1_000_000, zero="at once",
           slider=(1, 2, 5, 10, 20, 40, 83, 160, 320, 0)),
    Option("concurrency", "Concurrency", "whole", 0,
           "The most requests that are sent and unfinished; the others wait with their clients. "
           "With all arriving at once, it is a fixed number of clients. 0 is off.",
           "clients", high=1_000_000, zero="off", slider=(1, 2, 4, 8, 16, 32, 64, 128, 256, 0)),
    Option("prompt_mean", "Mean prompt", "number", 96,
           "The mean length of a prompt.", "tokens", low=1, high=1_000_000),
    Option("output_mean", "Mean output", "number", 19,
           "The mean length of an answer.", "tokens", low=1, high=1_000_000),
    Option("spread", "Length spread", "number", 0.9,
           "How unequal the lengths of prompts and answers are. 0 makes them equal. "
           "It is the σ of their log-normal distribution.",
           high=4, slider=tuple(round(step * 0.05, 2) for step in range(31))),
    Option("shared_prefix", "Shared prefix", "whole", 0,
           "The length of one system prompt, put in front of every generated or listed prompt.",
           "tokens", high=1_000_000, slider=(0, 16, 32, 64, 128, 256, 512, 1024, 2048)),
    Option("prefix_groups", "System prompts", "whole", 1,
           "How many different shared prefixes there are. Each request draws one.",
           low=1, high=100_000, slider=(1, 2, 4, 8, 16, 32)),
    Option("hot_share", "Hot prompt", "number", 0,
           "The share of requests that take the first system prompt. The rest draw among them all.",
           high=0.99, slider=tuple(step / 10 for step in range(10))),
    Option("trace", "Trace", "file", None,
           "A file of real requests, in place of generated ones.",
           default_from="none", takes="the path of a file"),
    Option("columns", "Columns", "text", None,
           "Which of a trace's columns to read, where their names do not tell. "
           "first and last are the measured times of a request's first and last token.",
           default_from="by their names",
           takes="a list such as prompt=NAME,output=NAME,arrival=NAME:UNIT,first=NAME,last=NAME"),
    Option("load", "Load", "number", 1,
           "Divides a trace's arrival times: 2 is twice as busy.",
           "×", low=0.0001, high=1_000_000),
    Option("repeat", "Repeat", "whole", 1,
           "Runs a trace so many times, end to end. The copies share no prefixes.",
           "×", low=1, high=100_000),
    Option("listed", "Your requests", "text", None,
           "Requests of your own, in place of the preset's. An arrival counts base steps.",
           default_from="none",
           takes=f"up to {MOST_LISTED} of arrival:prompt:output or name:arrival:prompt:output, "
                 "joined by commas"),
    Option("engine", "Engine", "choice", "textbook",
           "Whose default scheduling to follow. It sets chunk and the next three options.",
           choices={name: engine.label for name, engine in ENGINES.items()}),
    Option("token_budget", "Token budget", "whole", None,
           "The most tokens in one step, of prompts and answers together. "
           "It must be at least the number of slots. 0 is off.",
           "tokens", high=MOST_TOKENS, zero="off", default_from="the engine's"),
    Option("split_prompts", "Split prompts", "choice", None,
           "Whether a prompt may be spread over several steps.",
           choices={"yes": "Yes", "no": "No"}, default_from="the engine's"),
    Option("block_size", "Block size", "whole", None,
           "How many tokens one block of the KV cache holds.",
           "tokens", low=1, high=4096, default_from="the engine's"),
    Option("kv_blocks", "KV pool", "whole", None,
           "How many blocks the KV cache has.",
           "blocks", low=1, high=1_000_000_000, default_from="what fits on the GPU"),
    Option("kv_tokens", "KV pool size", "whole", None,
           "The KV cache's size in tokens, in place of kv_blocks. It is rounded down to blocks.",
           "tokens", low=1, high=1_000_000_000, default_from="none"),
    Option("prefix_caching", "Prefix caching", "choice", "no",
           "Whether requests that start alike share KV blocks, and skip that part of the prefill.",
           choices={"yes": "Yes", "no": "No"}),
    Option("max_output", "Max output", "whole", 0,
           "The answer length to reserve memory for, where memory is reserved. "
           "0 reserves just what each answer turns out to need.",
           "tokens", high=MOST_TOKENS),
    Option("batch_wait_ms", "Batch wait", "number", 0,
           "How long static batching may wait to fill a batch.", "ms", high=3_600_000),
    SchedulerOption("scheduler", "Scheduler", "choice", "engine",
           "Who builds each step's batch under continuous batching: the engine's own rule, "
           "a built-in, or your own schedule(step).",
           choices={"engine": "The engine's rule", "first-come": "First come first served",
                    "shortest-prompt": "Shortest prompt first",
                    "shortest-job": "Shortest job first"},
           takes="the path of a Python file"),
    Option("draft_tokens", "Drafts", "whole", 0,
           "Speculative decoding: how many guessed tokens a step may check for each request. "
           "0 is off.", "tokens", high=16, zero="off", slider=tuple(range(9))),
    Option("acceptance", "Acceptance", "number", 0.7,
           "The chance that a guessed token is right, if those before it were.",
           high=1, slider=tuple(round(step * 0.05, 2) for step in range(21))),
    Option("draft_cost", "Draft cost", "number", 0.05,
           "What guessing one token takes, as a share of a step of the model itself.", high=1),
    Option("replicas", "Replicas", "whole", 1,
           "How many equal servers there are, each with its own queue, slots, pool and GPUs.",
           low=1, high=64, slider=tuple(range(1, 9))),
    SchedulerOption("router", "Router", "choice", "round-robin",
           "Who picks a request's replica: a built-in, or your own route(request, replicas).",
           choices={"round-robin": "Round robin", "least-loaded": "Least loaded",
                    "prefix": "By prefix"},
           takes="the path of a Python file"),
    Option("prefill_replicas", "Prefill replicas", "whole", 0,
           "How many of the replicas only prefill, while the others only decode. 0 is off.",
           high=63, zero="off", slider=tuple(range(8))),
    Option("timing", "Timing", "choice", "roofline",
           "How long a step takes. Flat: one read of the weights. Ideal roofline: that or the "
           "arithmetic, whichever is longer. Calibrated: fitted to real GPUs, and the only one "
           "that counts reading the KV caches.",
           choices={"flat": "Flat", "roofline": "Ideal roofline", "calibrated": "Calibrated"}),
    # The next three defaults were fitted to measured step times; docs/model.md gives the errors.
    Option("overhead_ms", "Step overhead", "number", 1.8,
           "What every step costs besides the roofline, under calibrated timing.",
           "ms", high=10_000),
    Option("bandwidth_share", "Bandwidth share", "number", 0.8,
           "How much of the GPU's memory bandwidth is reached, under calibrated timing.",
           low=0.0001, high=2),
    Option("peak_share", "Peak share", "number", 0.73,
           "How much of the GPU's peak arithmetic is reached, under calibrated timing.",
           low=0.0001, high=2),
    Option("request_overhead_ms", "Request overhead", "number", 0,
           "What each request in a step adds to it, under calibrated timing.", "ms", high=1000),
    Option("request_delay_ms", "Request delay", "number", 0,
           "How long a request takes from its client to the queue, under calibrated timing.",
           "ms", high=100_000),
    Option("fitted_batch", "Fitted batch", "number", 0,
           "The usual batch of the busiest run that was fitted. A capacity beyond that "
           "says so. 0 is unknown.", "requests", high=MOST_REQUESTS),
    ModelOption("model", "Model", "choice", "llama-3-8b", "The model served.",
           choices={name: model.label for name, model in MODELS.items()},
           takes="the path of a Hugging Face config.json"),
    Option("weight_bits", "Weight bits", "whole", None,
           "How many bits store each weight. The effect of fewer bits is an estimate.",
           "bits", low=4, high=16, only=(16, 8, 4), default_from="the model's"),
    Option("kv_bits", "KV bits", "whole", 16,
           "How many bits store each cached number. The effect of fewer bits is an estimate.",
           "bits", low=8, high=16, only=(16, 8)),
    GpuOption("gpu", "GPU", "choice", "a100", "The kind of GPU that serves it.",
           choices={name: gpu.label for name, gpu in GPUS.items()},
           takes="give its gpu_gb, gpu_gb_s and gpu_tflop_s"),
    Option("gpu_gb", "GPU memory", "number", None, "The memory of one GPU.",
           "GB", low=0.1, high=100_000, default_from="the GPU's"),
    Option("gpu_gb_s", "GPU bandwidth", "number", None, "The memory bandwidth of one GPU.",
           "GB/s", low=1, high=1_000_000, default_from="the GPU's"),
    Option("gpu_tflop_s", "GPU peak", "number", None, "Its peak of dense 16-bit arithmetic.",
           "TFLOP/s", low=0.01, high=1_000_000, default_from="the GPU's"),
    Option("gpus", "GPUs", "whole", 1,
           "How many GPUs share each step, by tensor parallelism. It must divide the heads.",
           low=1, high=MOST_GPUS),
    Option("link_gb_s", "GPU link", "number", None,
           "The bandwidth between GPUs, each way: for tensor parallelism under calibrated "
           "timing, and for a KV cache that goes from a prefill replica.",
           "GB/s", low=0.01, high=100_000, default_from="the GPU's"),
    Option("ttft_target", "TTFT target", "number", 2000,
           "A request counts for goodput only if its first token comes within this time.",
           "ms", low=0.001, high=1_000_000_000),
    Option("tpot_target", "TPOT target", "number", 50,
           "A request counts for goodput only if its time per output token is at most this.",
           "ms", low=0.001, high=1_000_000_000),
    Option("a", "Upper side", "text", None,
           "What the first side overrides: options of the server or the hardware, or batching.",
           default_from="static batching", takes="a list such as chunk:0,gpu:h100"),
    Option("b", "Lower side", "text", None,
           "The same for the second side. If either is given, both batch continuously by default.",
           default_from="continuous batching", takes="a list such as chunk:0,gpu:h100"),
)
# fmt: on

OPTIONS = {option.name: option for option in _TABLE}

GPU_FIGURES = ("gpu_gb", "gpu_gb_s", "gpu_tflop_s")
ROOFLINE_CONSTANTS = ("overhead_ms", "bandwidth_share", "peak_share")
TIMING_CONSTANTS = (*ROOFLINE_CONSTANTS, "request_overhead_ms", "request_delay_ms")

# Those of the server and the hardware. Two sides may differ in these, and the page shows them in
# this order when it names a side.
SIDE_OPTIONS = (
    *("engine", "scheduler", "model", "gpu", "slots", "chunk", "token_budget", "split_prompts"),
    *("block_size", "kv_blocks", "kv_tokens", "max_output", "batch_wait_ms", "timing"),
    *("prefix_caching", "gpus", "link_gb_s", "weight_bits", "kv_bits", *TIMING_CONSTANTS),
    *("concurrency", *GPU_FIGURES, "draft_tokens", "acceptance", "draft_cost"),
    *("replicas", "router", "prefill_replicas"),
)
CODE_OPTIONS = ("scheduler", "router")  # These may also be a user's file or function.


def option_named(name: str) -> Option:
    if name not in OPTIONS:
        hint = nearest(name, OPTIONS) or f"; the options are {', '.join(OPTIONS)}."
        raise OptionError(f"There is no option {quoted(name)}{hint}", (name,))
    return OPTIONS[name]
