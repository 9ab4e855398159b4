"""Any two sides: what they run, what they are called, and what is said of them."""

import csv
import json
import random
import re

import pytest

from batchlab.core import InputError, Scenario, compare, sweep
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.limits import COMMAND_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.results import footnotes, report
from batchlab.core.results.caveats import caveats
from batchlab.core.results.figures import FIGURES
from batchlab.core.results.headlines import headline
from batchlab.core.results.spare_slots import over_slots
from batchlab.core.results.sweeps import flat_row
from batchlab.core.scenarios.pairs import PAIRS
from tests.core.simulator.test_properties import draw_scenario

CHUNKS = Scenario(preset="long-prompt", a={"chunk": 0}, b="chunk:128")


def figures(result):
    return {name: v for name, v in result.to_dict().items() if name not in ("label", "options")}


def test_a_side_is_the_scenario_with_its_overrides_given_last():
    both = compare(Scenario(slots=8, chunk=64, a="engine:orca,batching:static", b="slots:2"))
    assert figures(both.a) == figures(compare(Scenario(slots=8, chunk=64, engine="orca")).static)
    assert figures(both.b) == figures(compare(Scenario(slots=2, chunk=64)).continuous)


def test_with_one_side_given_the_other_is_the_scenario_under_continuous_batching():
    assert figures(compare(Scenario(a="slots:2")).b) == figures(compare(Scenario()).continuous)


def test_without_sides_a_and_b_are_static_and_continuous():
    plain = compare(Scenario())
    assert (plain.a, plain.b) == (plain.static, plain.continuous)
    assert not {"label", "options"} & plain.a.to_dict().keys()
    with pytest.raises(AttributeError, match=r"the results are \.a and \.b"):
        _ = compare(CHUNKS).static


def test_the_traffic_is_made_once_though_a_base_step_differs_between_gpus():
    upper, lower = compare(Scenario(preset="six-requests", a="gpu:l4", b="gpu:h100")).sides
    assert upper.run.traffic is lower.run.traffic
    assert upper.run.traffic == Scenario(preset="six-requests").traffic()


def test_the_json_and_a_sweeps_rows_have_a_and_b_with_their_labels_and_options():
    whole = compare(CHUNKS).to_dict()
    assert list(whole) == ["format", "scenario", "deployment", "traffic", "a", "b"]
    assert (whole["a"]["label"], whole["a"]["options"]) == ("Chunk off", {"chunk": 0})
    (row,) = sweep(CHUNKS, "slots", [CHUNKS.slots])
    assert row.to_dict() == {"slots": CHUNKS.slots, "seed": 4, "a": whole["a"], "b": whole["b"]}
    assert flat_row(row)["b_options"] == "chunk:128"


@pytest.mark.parametrize(
    "options",
    [
        {"a": "engine:orca", "b": "engine:vllm"},
        {"a": "gpu:l4,batching:static", "b": "gpu:h100"},
        {"preset": "tight-memory", "a": "block_size:4"},
        {"listed": "Q:0:5:5,1:9:9", "b": "kv_tokens:32"},
    ],
)
def test_the_scenario_in_the_json_gives_the_same_figures_again(options):
    first = compare(Scenario(**options))
    again = compare(Scenario(**json.loads(json.dumps(first.to_dict()))["scenario"]))
    assert (figures(again.a), figures(again.b)) == (figures(first.a), figures(first.b))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed:2", "a: seed cannot differ, because both sides serve the same requests."),
        ("preset:chat", "a: preset cannot differ"),
        ("chunck:0", "did you mean chunk?"),
        ("chunk", "a has 'chunk', but must be"),
        ("chunk:1,chunk:2", "chunk is given twice"),
        ("slots:0", "a: slots is '0', but must be a whole number"),
        ("batching:eager", "one of static, continuous"),
        ("kv_blocks:9,kv_tokens:99", "only one of them may be"),
        ("model:llama-3-70b", "a: model llama-3-70b leaves no room"),
    ],
)
def test_a_bad_side_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Scenario(a=text)


@pytest.mark.parametrize(
    ("a", "b", "labels"),
    [
        ("chunk:0", "chunk:128", ("Chunk off", "Chunk 128")),
        ("slots:1", None, ("1 slot", "4 slots")),
        ("engine:orca", "engine:vllm", ("Orca", "vLLM")),
        ("gpu:a100,slots:4", "gpu:h100", ("A100", "H100")),
        ("batching:static,slots:8", None, ("Static, 8 slots", "Continuous, 4 slots")),
        ("kv_blocks:1", "kv_blocks:2", ("1 KV block", "2 KV blocks")),
        ("chunk:128", None, ("Upper", "Lower")),
    ],
)
def test_a_side_is_named_by_what_differs(a, b, labels):
    assert tuple(side.label for side in compare(Scenario(a=a, b=b)).sides) == labels


@pytest.mark.parametrize("name", PAIRS)
def test_each_ready_pair_shows_something(name):
    pair = PAIRS[name]
    comparison = compare(Scenario(preset=pair.preset, **pair.sides, **pair.options))
    assert comparison.a.rejected == comparison.b.rejected == 0
    assert float(re.search(r"([\d.]+)×", headline(comparison.sides).text)[1]) >= 1.2


def test_the_headline_names_the_gain_and_its_price():
    said = headline(compare(CHUNKS).sides)
    assert said.text.startswith("With chunk 128, the longest gap between tokens is")
    assert said.price.startswith("The price: the longest time to first token is")


def test_whatever_a_headline_claims_is_so():
    keys = {
        "the whole run": "duration",
        "mean latency": "latency",
        "the longest gap between tokens": "gap",
        "the mean time to first token": "ttft",
        "the longest time to first token": "worst_ttft",
    }
    choices = ["slots:1", "slots:6", "chunk:0", "chunk:8", "gpu:h100", "batching:static"]
    choices += ["kv_tokens:200", *(f"engine:{name}" for name in ENGINES)]
    draw, kinds = random.Random(0), set()
    for _ in range(250):
        a, b = draw.sample(choices, 2)
        sides = compare(draw_scenario(draw, token_budget=0, a=a, b=b)).sides
        text, price = headline(sides)
        kinds.add(text.split()[0] + price[:3])
        assert sides[0].label != sides[1].label
        differ = sides[0].run.rejected.keys() != sides[1].run.rejected.keys()
        assert ("cannot be compared" in price) == differ
        times = {what: [FIGURES[k].value(s.result) or 0 for s in sides] for what, k in keys.items()}
        ratios = {what: lower / upper for what, (upper, lower) in times.items() if upper and lower}
        ways = {
            what: "longer" if ratio >= 1.05 else "shorter" if 1 / ratio >= 1.05 else "the same"
            for what, ratio in ratios.items()
        }
        shape = rf"With (.*), ({'|'.join(keys)}) is (?:([\d.,]+)×|about) (\w+|the same):"
        if claim := re.match(shape, text):
            phrase, what, factor, way = claim.groups()
            assert (phrase, way) == (sides[1].phrase, ways[what])
            size = {each: max(ratio, 1 / ratio) for each, ratio in ratios.items()}
            assert size[what] == pytest.approx(float((factor or "1").replace(",", "")), rel=0.05)
            others = [each for each in ways if ways[each] not in (way, "the same")]
            if others:
                assert max(others, key=size.get) in price
            else:
                assert price in ("", "There is little to choose between the sides.")
                assert bool(price) == (way == "the same")
    assert kinds >= {"With", "WithThe", "WithIn ", "WithBut", "OfThe"}


def test_sides_that_reject_equally_many_but_different_requests_are_not_ranked():
    scenario = Scenario(
        listed="0:200:2,0:10:250,0:5:5",
        a="kv_tokens:240",
        b="engine:orca,max_output:100,kv_tokens:280",
    )
    outcomes = [compare(scenario), *sweep(scenario, "slots", [4])]
    outcomes += over_slots(scenario, [4, 8], COMMAND_LIMITS)
    assert {(each.a.rejected, each.b.rejected, each.speedup) for each in outcomes} == {(1, 1, None)}


IN_VAIN = {
    "peak_share": ("0.1", "0.9", ""),
    "bandwidth_share": ("0.1", "0.9", ""),
    "overhead_ms": ("1", "9", ""),
    "link_gb_s": ("1", "9", ",timing:calibrated"),
    "batch_wait_ms": ("10", "90", ""),
    "split_prompts": ("yes", "no", ",chunk:0"),
    "scheduler": ("first-come", "shortest-job", ",batching:static"),
}


@pytest.mark.parametrize("name", IN_VAIN)
def test_an_option_that_a_side_does_not_use_is_said_to_have_no_effect(name):
    upper, lower, both = IN_VAIN[name]
    scenario = Scenario(a=f"{name}:{upper}{both}", b=f"{name}:{lower}{both}")
    comparison = compare(scenario)
    assert comparison.a == comparison.b
    (note,) = caveats(scenario)
    assert note.startswith(f"{OPTIONS[name].label} has no effect on either side: ")


def test_a_side_that_is_named_by_an_unused_option_goes_by_its_place():
    scenario = Scenario(engine="orca", a="prefix_caching:no", b="prefix_caching:yes")
    assert caveats(scenario) == [
        "Prefix caching has no effect on the lower side: Orca reserves each request's memory."
    ]
    assert caveats(Scenario(timing="calibrated", a="peak_share:0.1", b="peak_share:0.9")) == []


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({}, "better"),
        ({"preset": "system-prompt", "a": "prefix_caching:no"}, "lower"),
        ({"a": "gpu:a100", "b": "gpu:h100"}, "lower"),
        ({"preset": "tight-memory"}, "higher"),
    ],
)
def test_utilisation_is_a_merit_only_for_the_same_work(options, outcome):
    rows = {name: said for name, *_, said in report.table_rows(compare(Scenario(**options)).sides)}
    assert rows["Compute utilisation"].endswith(f"× {outcome}")


def test_sides_that_reject_different_requests_are_not_ranked():
    comparison = compare(Scenario(a="kv_blocks:20"))
    assert (comparison.a.rejected, comparison.b.rejected, comparison.speedup) == (1, 0, None)
    assert footnotes.notes(comparison.sides)[0].startswith("1 request rejected with 20 KV blocks")
    rows = csv.DictReader(report.requests_csv(comparison.sides).splitlines())
    assert [(row["id"], row["b_rejected"]) for row in rows if row["a_rejected"]] == [("2", "")]


def test_pools_of_unlike_blocks_are_told_in_tokens():
    assert footnotes.setting(Scenario(a="kv_blocks:9", kv_blocks=5)).endswith("9 / 5 KV blocks")
    unlike = Scenario(preset="tight-memory", a="engine:orca")
    assert footnotes.setting(unlike).endswith(" · 176 KV tokens")
