"""Why batch at all: a step's time and its tokens a second, against the tokens in it."""

from collections import Counter

from batchlab.core import words
from batchlab.core.inputs.hardware import GPUS, MODELS, base_step_ns
from batchlab.core.inputs.scenario import Scenario
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.pictures.chart import Chart, doubling, linear, times_scale
from batchlab.core.pictures.drawing import Json
from batchlab.core.pictures.samples import samples_of
from batchlab.core.pictures.track import Column
from batchlab.core.results import summary
from batchlab.core.simulator.run import Run

MOST_DOTS = 300


def ridge_tokens(scenario: Scenario) -> float:
    """A token costs two FLOPs a weight and a step two bytes a weight, so the model cancels out."""
    gpu = GPUS[scenario.gpu]
    return gpu.flops_per_ns / gpu.bytes_per_ns


def roofline(run: Run) -> Json:
    scenario = run.scenario
    model, gpu, ridge = MODELS[scenario.model], GPUS[scenario.gpu], ridge_tokens(scenario)
    base_ms = base_step_ns(model, gpu) / NS_PER_MS
    shown = range(0, run.steps, -(-run.steps // MOST_DOTS) or 1)
    samples = samples_of(run, [Column(step, step + 1, step, step) for step in shown])
    seen = sorted({(sample.tokens, round(sample.ms, 1)) for sample in samples})
    most = max([1024, *(tokens for tokens, _ in seen)])
    sizes = sorted({ridge, *(2 ** (n / 2) for n in range(2 * most.bit_length() - 1)), most})
    sizes = sorted({round(size) for size in sizes})
    ideal_ms = {size: base_ms * max(1, size / ridge) for size in sizes}
    ideal_rate = {size: size / ms * 1000 for size, ms in ideal_ms.items()}
    rates = {(tokens, ms): tokens / ms * 1000 for tokens, ms in seen}
    x = doubling("Tokens in the step", sizes)
    time = Chart(x, times_scale("Step time", [*ideal_ms.values(), *(ms for _, ms in seen)]))
    pace = Chart(x, linear("Tokens a second", [*ideal_rate.values(), *rates.values()], words.whole))
    dots = "This run's steps" if len(shown) == run.steps else "A sample of this run's steps"
    for chart, curve in ((time, ideal_ms), (pace, ideal_rate)):
        chart.line("Ideal roofline", "continuous", curve.items(), dots=False)
        chart.vertical(ridge, f"ridge: {ridge:.0f} tokens")
        chart.key.append({"name": dots, "look": "dot warm"})
    for tokens, ms in seen:
        tip = f"{words.counted(tokens, 'token')} in {words.duration(ms)}"
        time.dot(tokens, ms, "warm", tip)
        pace.dot(tokens, rates[tokens, ms], "warm", tip)
    past = _steps_past(run, ridge)
    how_many = {0: "none lies", 1: "one lies"}.get(past, f"{past:,} lie")
    return {
        "headline": f"On the {gpu.label}, up to {ridge:.0f} tokens share one "
        f"{words.duration(base_ms)} read of the weights.",
        "setting": summary.setting(scenario),
        "charts": {
            "step_time": time.to_json(
                f"A step takes {words.duration(base_ms)} for anything up to {ridge:.0f} tokens, "
                f"and then grows with them. Of this run's {words.counted(run.steps, 'step')}, "
                f"{how_many} past the ridge."
            ),
            "pace": pace.to_json(
                f"One token a step gives {words.whole(ideal_rate[1])} tokens a second; a batch at "
                f"the ridge gives {words.whole(ridge / base_ms * 1000)}, and none gives more."
            ),
        },
    }


def _steps_past(run: Run, ridge: float) -> int:
    prefilled: Counter[int] = Counter()
    for piece in run.pieces:
        prefilled[piece.step] += piece.tokens
    return sum(s.steps for s in run.stretches if s.decodes + prefilled[s.step] > ridge)
