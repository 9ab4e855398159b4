"""Results in the form that `vllm bench serve` saves, of a simulated server with known constants."""

from typing import Any

from batchlab.core import Scenario, compare

TRUTH: dict[str, Any] = {
    "overhead_ms": 3,
    "bandwidth_share": 0.7,
    "peak_share": 0.55,
    "request_overhead_ms": 0.05,
    "request_delay_ms": 15,
}


def summary(clients: int, prompt: int = 400, output: int = 60, **stated: object) -> dict[str, Any]:
    server = Scenario(engine="vllm", slots=256, timing="calibrated", **TRUTH)
    lengths = {"prompt_mean": prompt, "output_mean": output, "spread": 0.06}
    requests = 4 * clients + 8
    result = compare(server.replace(concurrency=clients, requests=requests, rate=0, **lengths)).b
    return {
        "backend": "vllm",
        "model_id": "meta-llama/Llama-3.1-8B-Instruct",
        "num_prompts": requests,
        "request_rate": "inf",
        "max_concurrency": clients,
        "duration": result.duration_ms / 1000,
        "completed": requests,
        "total_input_tokens": prompt * requests,
        "total_output_tokens": output * requests,
        "mean_ttft_ms": result.ttft_ms.mean,
        "mean_tpot_ms": result.tpot_ms.mean,
        **stated,
    }
