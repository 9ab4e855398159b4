"""Drafts, replicas with routers, and prefill apart from decode: each alone, and all together."""

import inspect
import random
from collections import Counter

import pytest

from batchlab.core import InputError, Scenario, compare
from batchlab.core.errors import SchedulerError, TooLargeError
from batchlab.core.execution.runner import can_execute, execute, outputs_alone
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.simulator import routers, schedulers
from tests.core.simulator.test_properties import assert_equals_naive, draw_scenario
from tests.simulator_helpers import asking_every_step, detail, differences, listed

MECHANISMS = ["drafts", "fleet", "split", "drafts fleet", "drafts split"]


def draw_with(draw, mechanisms, **fixed):
    options = {"prefix_caching": draw.choice(["yes", "no"]), "seed": draw.randint(0, 9)}
    engines = ["textbook", "vllm", "vllm", "orca", "llama.cpp", "sglang"]
    options["engine"] = draw.choice(engines[: 3 if "split" in mechanisms else None])
    if "drafts" in mechanisms:
        options["engine"] = options["engine"].replace("sglang", "textbook")
        options |= {"draft_tokens": draw.randint(1, 5), "acceptance": draw.choice([0, 0.6, 0.9, 1])}
    if mechanisms != "drafts":
        options |= {"replicas": draw.randint(2, 4), "router": draw.choice([*routers.BUILT_IN])}
    if "split" in mechanisms:
        options["prefill_replicas"] = draw.randint(1, options["replicas"] - 1)
        options["link_gb_s"] = draw.choice([0.1, 25, 100_000])
    if draw.random() < 0.2:
        options |= {"model": "gpt-oss-120b", "gpu": "h100"}
    scenario = draw_scenario(draw, **options | fixed)
    trace = scenario.trace
    rows = zip(trace.arrival_step, trace.prompt_tokens, trace.output_tokens, strict=True)
    prefixes = [f"{draw.randint(0, 2)}:{draw.randint(1, n)}" for n in trace.prompt_tokens]
    return listed(list(rows), prefixes, **scenario.given)


@pytest.mark.parametrize("mechanisms", MECHANISMS)
def test_they_equal_the_naive_twin_and_meet_the_hard_cases(mechanisms):
    draw, met = random.Random(mechanisms), Counter()
    for _ in range(120):
        result = assert_equals_naive(draw_with(draw, mechanisms))["continuous"]
        met.update(name for name in ("preemptions", "rejected", "cached_tokens") if result[name])
    assert min(met[name] for name in ("preemptions", "rejected", "cached_tokens")) >= 2


def copy_of(function):
    return SchedulerSource("copy.py", inspect.getsource(inspect.getmodule(function)))


@pytest.mark.parametrize("mechanisms", MECHANISMS)
def test_short_cuts_change_nothing_and_a_copy_of_a_built_in_does_the_same(mechanisms):
    draw = random.Random(mechanisms)
    for _ in range(25):
        name = draw.choice([*schedulers.BUILT_IN])
        scenario = draw_with(draw, mechanisms, scheduler=name)
        functions = schedulers.BUILT_IN[name], routers.BUILT_IN[scenario.router]
        copies = dict(zip(("scheduler", "router"), map(copy_of, functions), strict=True))
        expected = detail(scenario)
        for other in (asking_every_step(scenario), compare(scenario.replace(**copies))):
            assert not list(differences(other.to_dict(detail=True)["continuous"], expected))


@pytest.mark.parametrize("mechanisms", MECHANISMS)
def test_any_step_can_be_looked_into_and_its_blocks_add_up(mechanisms):
    draw = random.Random(mechanisms)
    for _ in range(20):
        side = compare(draw_with(draw, mechanisms)).runs["continuous"]
        for run in side.replicas:
            steps = list(run.all_steps())
            for step, usage in zip(steps, run.usage(range(run.steps)), strict=True):
                assert (usage.load, usage.held_blocks) == (step.load, step.blocks)
            for step in steps[::-3]:
                assert run.step(step.index) == step
                held = {block for table in run.block_tables(step).values() for block in table}
                assert len(held) <= step.blocks <= len(held) + step.lent
                assert run.explain(step.index).calls


def test_tokens_a_step_follow_the_formula():
    options = {"requests": 40, "output_mean": 500, "spread": 0, "slots": 1, "prompt_mean": 1}
    result = compare(Scenario(draft_tokens=3, **options)).continuous
    assert result.output_tokens / result.steps == pytest.approx(2.53, abs=0.03)
    assert result.tpot_ms.mean == pytest.approx(3.65, abs=0.05)
    assert result.drafts_checked == 3 * result.slot_steps["generating"]


def test_a_transfer_by_hand():
    scenario = listed([(0, 2048, 2)], replicas=2, prefill_replicas=1, link_gb_s=25, chunk=0)
    result = compare(scenario)
    assert result.b.ttft_ms.mean == pytest.approx(105.4, abs=0.05)
    assert result.b.itl_ms.max == pytest.approx(18.8, abs=0.05)
    assert (result.a.label, result.b.label) == ("Static (not split)", "Continuous")


def test_system_prompts_are_drawn_from_the_seed():
    traffic = Scenario(shared_prefix=32, prefix_groups=8, seed=2).traffic()
    draw = random.Random(32 * 2 + 4).random
    assert list(traffic.prefixes) == [f"{int(8 * draw())}:32" for _ in range(12)]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"engine": "sglang", "draft_tokens": 2}, "SGLang's own rule is not simulated with drafts"),
        ({"replicas": 2, "prefill_replicas": 2}, "so that some replica decodes"),
        ({"acceptance": 2}, "a number from 0 to 1"),
    ],
)
def test_what_cannot_be_is_refused_in_a_sentence(options, said):
    with pytest.raises(InputError, match=said):
        Scenario(**options)


def test_too_many_tokens_with_drafts_are_refused_at_once():
    with pytest.raises(TooLargeError, match="output tokens with drafts"):
        compare(Scenario(draft_tokens=1, output_mean=100_000), limits=PAGE_LIMITS)


@pytest.mark.parametrize(
    ("code", "said", "line"),
    [
        ("def schedule(step): pass", "no function named route", None),
        ("def route(replicas): pass", "must take two arguments", 1),
        ("def route(request, replicas):\n    return 0", "returned a value of type int", None),
        ("def route(request, replicas):\n    replicas[0].lod", "no lod; did you mean load", 2),
        ("def route(request, replicas):\n    request.output_tokens", "the router asked for", 2),
        ("def route(request, replicas):\n    replicas[0].load = 0", "read-only", 2),
    ],
)
def test_a_routers_mistake_is_told_with_its_line(code, said, line):
    with pytest.raises(SchedulerError, match=said) as caught:
        compare(Scenario(replicas=2, router=SchedulerSource("mine.py", code)))
    assert caught.value.line == line


def test_a_router_may_be_a_function_or_a_file(tmp_path):
    (tmp_path / "last.py").write_text("def route(request, replicas):\n    return replicas[-1]\n")
    for router in (tmp_path / "last.py", lambda request, replicas: replicas[-1]):
        requests = detail(Scenario(replicas=3, router=router))["requests"]
        assert {request["replica"] for request in requests} == {2}


@pytest.mark.parametrize("mechanisms", MECHANISMS)
def test_the_transformer_gives_the_same_tokens_and_confirms_just_the_accepted_drafts(mechanisms):
    draw, executed = random.Random(mechanisms), 0
    while executed < 5:
        side = compare(draw_with(draw, mechanisms)).sides[1]
        if can_execute(side.run):
            execution, executed = execute(side.run), executed + 1
            assert execution.outputs == outputs_alone(execution)
            assert sum(map(len, execution.outputs)) == side.result.output_tokens
            assert sum(execution.confirmed) == side.result.drafts_accepted


def test_a_hot_prompt_takes_its_share_and_then_its_part_of_the_rest():
    options = {"requests": 4000, "shared_prefix": 32, "prefix_groups": 5}
    prefixes = Scenario(**options, hot_share=0.5).traffic().prefixes
    shares = [prefixes.count(f"{group}:32") / 4000 for group in range(5)]
    assert shares == pytest.approx([0.6, 0.1, 0.1, 0.1, 0.1], abs=0.02)
