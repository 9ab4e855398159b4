"""Every option refuses every kind of bad value, in one sentence that says what is allowed."""

import math

import numpy as np
import pytest

from batchlab.core import InputError, Scenario, compare
from batchlab.core.errors import OptionError, TooLargeError
from batchlab.core.inputs.option import given_twice
from batchlab.core.inputs.options import OPTIONS

BAD_TEXTS = ["abc", "nan", "inf", "-inf", "-1", "1e999", "9" * 30, "", "  ", "0x10", "1_0", "1,,5"]
BAD_VALUES = [math.nan, math.inf, -1, -0.5, 10**30, None, [4], b"4", 1j]
VALUED = [name for name, option in OPTIONS.items() if not option.takes]
NUMERIC = [name for name in VALUED if OPTIONS[name].kind != "choice"]


def refusal(**options):
    with pytest.raises(OptionError) as caught:
        Scenario(**options)
    assert "\n" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize("name", VALUED)
def test_a_bad_value_is_refused_with_the_name_the_value_and_what_is_allowed(name):
    for value in BAD_TEXTS + BAD_VALUES:
        if (name, value) == ("kv_tokens", None):  # None is its default.
            continue
        error = refusal(**{name: value})
        assert str(error).startswith(f"{name} is {str(value)!r}, but must be ")
        assert OPTIONS[name].allowed in str(error)
        assert error.names == (name,)


@pytest.mark.parametrize("name", VALUED)
def test_an_enormous_value_gets_a_short_message(name):
    for value in (10**5000, "9" * 100_000, "line\n" * 1000):
        assert len(str(refusal(**{name: value}))) < 300


@pytest.mark.parametrize("name", NUMERIC)
def test_the_range_is_enforced_and_both_its_ends_run(name):
    option = OPTIONS[name]
    refusal(**{name: option.high + 1})
    refusal(**{name: True})
    if option.low > 0:
        refusal(**{name: option.low / 2})
    if option.kind == "whole":
        refusal(**{name: 4.5})
    needs = {"kv_tokens": {"block_size": 1}, "gpu_gb": {"kv_blocks": 100}}
    needs["prefill_replicas"] = {"replicas": 64}
    for value in (option.low, option.high):
        scenario = Scenario(**needs.get(name, {}), **{name: value})
        assert getattr(scenario, name) == value
        if scenario.requests < 100:
            result = compare(scenario).continuous
            assert result.completed + result.rejected == scenario.requests


def test_everything_at_its_largest_is_refused_as_too_much_work():
    with pytest.raises(TooLargeError):
        compare(Scenario(**{name: OPTIONS[name].high for name in NUMERIC if name != "kv_tokens"}))


@pytest.mark.parametrize("name", VALUED)
def test_every_default_choice_and_slider_stop_is_allowed(name):
    option = OPTIONS[name]
    for value in (getattr(Scenario(preset="tight-memory"), name), *option.choices, *option.slider):
        assert option.parse(str(value)) == value


@pytest.mark.parametrize(
    ("name", "raw", "value"),
    [
        ("slots", " 8 ", 8),
        ("slots", "8.0", 8),
        ("slots", np.int64(8), 8),
        ("requests", "1e3", 1000),
        ("chunk", "OFF", 0),
        ("spread", ".5", 0.5),
        ("requests", "1,000", 1000),
        ("requests", "12\u202f500", 12500),
        ("rate", "0,5", 0.5),
        ("rate", "0,125", 0.125),
        ("rate", "1,234.5", 1234.5),
        ("spread", "1,250", 1.25),
        ("gpu", "H100", "h100"),
        ("split_prompts", False, "no"),
    ],
)
def test_values_as_people_write_them(name, raw, value):
    parsed = getattr(Scenario(**{name: raw}), name)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize("value", ["", " ", 5, math.nan, -1, "no-such-file.csv", "."])
def test_a_bad_trace_is_refused(value):
    with pytest.raises(InputError, match=r"(?i)trace|file"):
        Scenario(trace=value)


def test_a_typo_gets_the_nearest_name():
    assert str(refusal(slot=4)).endswith("did you mean slots?")
    assert str(refusal(engine="vlm")).endswith("did you mean vllm?")
    assert "the options are preset, slots" in str(refusal(zzz=1))


def test_an_option_given_twice_names_both_values():
    assert "slots is given twice, as '2' and '3'" in str(given_twice("slots", "2", "3"))


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ({"token_budget": 3}, ["token_budget is 3,", "slots (4)"]),
        ({"engine": "sarathi", "slots": 513}, ["512 from the engine sarathi", "slots (513)"]),
        ({"preset": "chat", "token_budget": 63}, ["is 63,", "64 from the preset chat"]),
        ({"model": "llama-3-70b"}, ["llama-3-70b", "a100", "it fits on b200, mi300x."]),
        ({"model": "qwen3-32b", "gpu": "l4"}, ["fits on a100, h100, h100-pcie, h200, b200"]),
    ],
)
def test_options_at_odds_are_refused_with_where_each_came_from(options, phrases):
    message = str(refusal(**options))
    assert [phrase for phrase in phrases if phrase not in message] == []
