from functools import cache

import numpy as np
import pytest

from batchlab.core import InputError, Scenario, compare
from batchlab.core.execution import can_execute, execute, ragged_batch, runner
from batchlab.core.execution.ragged import MOST_LISTED_TOKENS
from batchlab.core.execution.sampler import sample
from batchlab.core.execution.transformer import Transformer
from batchlab.core.inputs.presets import PRESETS
from tests.simulator_helpers import tables_at

POLICIES = ["static", "continuous"]
GREEDY, SEEDED, MASKED = 2, 4, 5


def run_of(policy="continuous", **options):
    return compare(Scenario(**options)).runs[policy]


@cache
def uncached_outputs():
    """Each request of `tight-memory` by itself, with a whole forward pass for every token."""
    run = run_of(preset="tight-memory")
    execution, model, outputs = execute(run), Transformer(), []
    for request, prompt in enumerate(execution.prompts):
        settings, output = runner.seeded(execution.sampling[request], request, attempt=0), []
        for _ in range(run.traffic.output_tokens[request]):
            output += sample(model.forward(prompt + output)[None], [settings], [output])
        outputs.append(output)
    return outputs


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    "options",
    [
        {"slots": 1},
        *({"chunk": chunk, "kv_blocks": 100} for chunk in (0, 1, 7, 16)),
        {"slots": 8, "rate": 0, "kv_blocks": 100},
        {"engine": "llama.cpp", "kv_blocks": 10**9},
        {"engine": "tensorrt-llm"},
    ],
    ids=str,
)
def test_tokens_do_not_depend_on_the_schedule(policy, options):
    assert execute(run_of(policy, preset="tight-memory", **options)).outputs == uncached_outputs()


@pytest.mark.parametrize("options", [{}, {"chunk": 5}, {"engine": "sglang", "kv_blocks": 174}])
def test_tokens_survive_preemption(options):
    run = run_of(preset="tight-memory", **options)
    assert any(stay.preempted for stay in run.stays)
    assert execute(run).outputs == uncached_outputs()


def test_a_request_alone_gets_the_tokens_of_the_uncached_model():
    faulty = execute(run_of(preset="tight-memory"), faulty_sampler=True)
    assert runner.outputs_alone(faulty) == uncached_outputs() != faulty.outputs


def test_a_wrong_block_table_changes_the_tokens(monkeypatch):
    run = run_of(preset="long-prompt")
    sound, block_tables = execute(run).outputs, type(run).block_tables

    def misdirected(run, step):
        tables = block_tables(run, step)
        if step.index > 0 and GREEDY in tables:
            tables[GREEDY] = (tables[1][0], *tables[GREEDY][1:])
        return tables

    monkeypatch.setattr(type(run), "block_tables", misdirected)
    wrong = execute(run).outputs
    assert wrong[GREEDY] != sound[GREEDY]
    assert wrong[0] == sound[0]


def distinct_outputs(executions, request):
    return len({tuple(execution.outputs[request]) for execution in executions})


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("preset", ["classroom", "twelve-requests", "six-requests", "long-prompt"])
@pytest.mark.slow
def test_the_faulty_sampler_makes_the_greedy_request_unrepeatable(preset, policy):
    run = run_of(policy, preset=preset)
    sound = [execute(run, attempt=attempt) for attempt in range(3)]
    faulty = [execute(run, attempt=attempt, faulty_sampler=True) for attempt in range(3)]
    assert sound[0].sampling[GREEDY].label == "greedy"
    assert distinct_outputs(sound, GREEDY) == 1
    assert distinct_outputs(faulty, GREEDY) == 3


def test_only_requests_without_a_seed_draw_afresh():
    run = run_of(preset="six-requests")
    executions = [execute(run, attempt=attempt) for attempt in (0, 1, 1)]
    assert distinct_outputs(executions, SEEDED) == 1
    assert distinct_outputs(executions, 1) == 2


def test_the_masked_request_obeys_its_grammar():
    output = execute(run_of(preset="six-requests")).outputs[MASKED]
    assert [token % 2 for token in output] == [0, 1, 0, 1, 0, 1]


def test_a_rejected_request_has_no_tokens():
    execution = execute(run_of(preset="long-prompt", kv_blocks=8))
    assert [len(execution.token_ids_of(request)) for request in range(4)] == [32, 32, 32, 0]


def test_which_presets_can_be_executed():
    too_large = {preset for preset in PRESETS if not can_execute(run_of(preset=preset))}
    assert too_large == {"backlog", "uniform", "chat", "steady", "fleet"}
    with pytest.raises(InputError, match="too large to execute"):
        execute(run_of(preset="backlog"))


def test_the_ragged_batch_of_three_decodes_and_a_prompt_piece():
    run = run_of(preset="long-prompt")
    execution = execute(run)
    batch = ragged_batch(*tables_at(run, 3), execution.token_ids_of)
    assert batch.requests == [0, 1, 2, 3]
    assert batch.cu_seqlens.tolist() == [0, 1, 2, 3, 131]
    assert batch.positions.tolist() == [18, 18, 18, *range(128, 256)]
    fed_back = [execution.outputs[request][2] for request in range(3)]
    assert batch.token_ids.tolist() == fed_back + execution.prompts[3][128:256]
    assert [len(table) for table in batch.block_tables] == [2, 2, 2, 16]


def test_a_huge_batch_has_no_token_ids_and_lists_only_its_first_positions():
    options = {"prompt_mean": 10**6, "spread": 0, "rate": 0, "chunk": 0, "kv_blocks": 10**9}
    batch = ragged_batch(*tables_at(run_of(**options), 0))
    assert batch.token_ids is None
    assert batch.cu_seqlens[-1] == 4 * 10**6
    assert np.array_equal(batch.positions, np.arange(MOST_LISTED_TOKENS))
