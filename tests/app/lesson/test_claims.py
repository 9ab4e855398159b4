"""What the lesson says of its runs and pictures, beyond the numbers that it quotes."""

from operator import sub

import pytest

from batchlab.app.lesson import teaching
from batchlab.core import Scenario, compare, words
from batchlab.core.presentation.state import resolve
from batchlab.core.results.caveats import caveats
from tests.app.lesson.test_teaching import picture
from tests.core.presentation.reading import curve, horizontal_rules, marks, vertical_rules

A, B, C, D, E, F = range(6)


def run_of(scene, **options):
    scenario = resolve([("scene", scene)], (), teaching.exhibits()).scenario
    return compare(scenario.replace(**options))


def runs_of(scene):
    return [side.run for side in run_of(scene).sides]


def rows_of(drawn):
    return [row for group in drawn["bars"] for row in group["rows"]]


def sizes(row, look):
    return [piece["size"] for piece in row["pieces"] if piece["look"] == look]


def ttfts(run):
    return [first - sent for first, sent in zip(run.first_token_ns, run.sent_ns, strict=True)]


def test_the_chats_open_while_c_waits_on_one_side_and_reads_on_the_other():
    static, continuous = runs_of("chats")
    at_ns = picture("chats")["playback"]["opens_at"] * 1e6
    assert static.finish_ns[A] < at_ns < static.start_ns[C]
    assert continuous.first_token_ns[C] < at_ns < continuous.finish_ns[C]
    slots = {stay.request: stay.slot for stay in continuous.stays}
    assert slots[C] == slots[A]


def test_e_and_f_wait_for_b_and_under_orca_follow_a_and_c():
    static, continuous = runs_of("fixed-batches")
    assert max(static.finish_ns[r] for r in (A, C, D)) < static.finish_ns[B]
    assert static.start_ns[E] == static.start_ns[F] == static.finish_ns[B]
    stays = {stay.request: stay for stay in runs_of("orca")[1].stays}
    for first, then in ((A, E), (C, F)):
        assert (stays[then].slot, stays[then].admitted) == (stays[first].slot, stays[first].left)
    assert not continuous.evictions


def test_orcas_rules_light_up_as_they_act_and_do_not_speak_of_memory():
    static, continuous = picture("orca")["loops"].values()
    assert [step for step, lines in enumerate(static["acted"]) if 2 in lines] == [0, 14]
    assert [step for step, lines in enumerate(continuous["acted"]) if 2 in lines] == [0, 3, 4]
    assert "preempt" not in str(continuous["lines"])


def test_no_step_gets_faster():
    found = run_of("how-much")
    assert found.a.duration_ms / found.a.steps == pytest.approx(found.b.duration_ms / found.b.steps)
    assert found.b.latency_ms.mean < found.a.latency_ms.mean


def test_either_change_ends_the_gain():
    assert run_of("when").speedup > 1.5
    assert all(run_of("when", **change).speedup < 1.02 for change in ({"spread": 0}, {"rate": 2}))
    assert run_of("when", spread=0).a.slot_utilization == 1
    light = run_of("when", rate=2)
    assert light.a.duration_ms < 1.1 * max(light.traffic.arrival_ns) / 1e6


def test_the_flat_batch_has_the_requests_that_its_text_names():
    *rectangle, flat = rows_of(picture("engine"))
    assert "".join(piece["text"] for piece in flat["pieces"]) == "ACD" + 16 * "E"
    assert [len(row["pieces"]) for row in rectangle] == [16] * 4


def test_only_the_bug_changes_the_greedy_answer():
    alone, batched, faulty = (group["rows"][C] for group in picture("sampler")["bars"])
    assert alone["name"] == "C: greedy"
    assert batched["pieces"] == alone["pieces"]
    assert sizes(faulty, "wrong")


def test_a_big_prompt_is_one_pause_and_plays_as_a_long_text():
    whole, chunked = runs_of("big-prompt")
    plain = whole.scenario.deployment.base_step_ns
    assert sum(step.end_ns - step.start_ns > plain for step in whole.all_steps()) == 1
    assert all(step.end_ns - step.start_ns == plain for step in chunked.all_steps())
    assert max(ttfts(whole)) == ttfts(whole)[D] < ttfts(chunked)[D] == max(ttfts(chunked))
    questions = [actor["question"] for actor in picture("big-prompt")["cast"]["actors"]]
    stops_at = teaching.scenes()["big-prompt"]["prediction"]["stops_at"]
    assert 0 < stops_at * 1e6 - whole.start_ns[D] < plain / 4
    assert ["512 tokens" in question for question in questions] == [False, False, False, True]


def test_the_caches_outgrow_the_weights_and_each_cure_halves_their_read():
    short, _, long, narrow, shared = rows = rows_of(picture("kv-cache"))
    first, _, longest, *_ = (sum(piece["size"] for piece in row["pieces"]) for row in rows)
    assert 2.7 < longest / first < 3
    assert sizes(short, "weights") == sizes(long, "weights") == sizes(narrow, "weights")
    assert round(sizes(long, "caches")[0] / sizes(long, "weights")[0]) == 2
    for row, look in ((narrow, "caches"), (shared, "caches"), (shared, "weights")):
        assert sizes(row, look)[0] == pytest.approx(sizes(long, look)[0] / 2, abs=0.01)
    assert "fit" not in long["note"]
    assert "too many to fit" in rows_of(picture("kv-cache", slots=128))[2]["note"]


def test_the_caches_bar_is_a_step_of_the_simulator():
    options = {"slots": 64, "chunk": 0, "timing": "calibrated", "listed": [[0, 3999, 2]] * 64}
    gap_ms = compare(Scenario(**options)).b.itl_ms.max
    assert rows_of(picture("kv-cache"))[2]["value"] == words.duration(gap_ms)


def test_the_caches_scene_opens_in_compare_with_the_timing_that_leaves_them_out_above():
    found = run_of("kv-cache")
    assert found.a.itl_ms.p50 == pytest.approx(found.scenario.deployment.base_step_ns / 1e6)
    assert found.b.itl_ms.p50 > 4 * found.a.itl_ms.p50
    assert picture("kv-cache")["notes"] == []


def test_a_timing_that_leaves_large_caches_out_says_so():
    def is_told(**options):
        return any("KV caches" in note for note in caveats(Scenario(**options)))

    long = {"slots": 64, "requests": 64, "prompt_mean": 4000}
    assert is_told(**long)
    changes = [{"timing": "calibrated"}, {"prompt_mean": 16}, {"requests": 2}, {"kv_tokens": 9000}]
    assert not any(is_told(**long | change) for change in changes)


def test_reserving_is_no_straw_man_and_growing_preempts_e():
    reserving, growing = runs_of("memory")
    assert 0.9 < max(reserving.traffic.output_tokens) / reserving.scenario.max_output <= 1
    assert [run.start_ns.count(0) for run in (reserving, growing)] == [3, 5]
    assert [eviction.victim for eviction in growing.evictions] == [E]
    assert growing.duration_ns < reserving.duration_ns
    upper, lower = rows = rows_of(picture("memory"))
    assert sum(sizes(upper, "unused")) > sum(sizes(upper, "held")) > sum(sizes(lower, "unused"))
    for row in rows:
        assert sum(piece["size"] for piece in row["pieces"]) == growing.scenario.kv_tokens


def test_prefix_caching_owes_nothing_to_a_small_pool_and_shows_one_copy():
    plain, caching = runs = runs_of("prefix")
    assert all(list(run.start_ns) == list(run.sent_ns) for run in runs)
    prefills = [[s.decode_from - s.admitted for s in sorted(run.stays)] for run in runs]
    assert prefills == [[4, 4, 4, 4], [4, 1, 1, 1]]
    upper, lower = rows_of(picture("prefix"))
    assert sizes(upper, "copy") == [plain.scenario.shared_prefix] * 4
    assert (sizes(lower, "shared"), sizes(lower, "copy")) == ([caching.scenario.shared_prefix], [])


def test_good_means_hide_the_requests_beyond_the_lines():
    found, drawn = run_of("metrics"), picture("metrics")
    scenario, crowd = found.scenario, drawn["charts"]["crowd"]
    assert found.b.ttft_ms.mean < scenario.ttft_target
    assert found.b.tpot_ms.mean < scenario.tpot_target
    (ttft,), (tpot,) = vertical_rules(crowd), horizontal_rules(crowd)
    within = [x <= ttft and y <= tpot for x, y in marks(crowd, "dots")]
    assert sum(within) / len(within) == found.b.goodput < 0.75
    assert within == [series == 1 for series in crowd["sources"]["dots"]["series"]]


def test_only_a_step_with_a_big_prompt_misses_the_tpot_target():
    run = runs_of("metrics")[1]
    target_ns, ridge = run.scenario.tpot_target * 1e6, run.scenario.deployment.ridge_tokens
    slow = [step for step in run.all_steps() if step.end_ns - step.start_ns > target_ns]
    assert slow
    assert all(step.load.tokens - run.scenario.slots > ridge for step in slow)


def test_the_ring_is_the_request_whose_times_are_pointed_out():
    drawn = picture("metrics")
    life, ttft, gap, tpot, latency = rows_of(drawn)
    ((x, y),) = marks(drawn["charts"]["crowd"], "rings")
    assert [ttft["value"], tpot["value"]] == [words.duration(x), words.duration(y)]
    gaps = sizes(life, "token")
    assert sizes(life, "wait")[0] + sizes(life, "prefill")[0] == pytest.approx(x, abs=0.01)
    assert sum(gaps) / len(gaps) == pytest.approx(y, abs=0.01)
    assert sizes(gap, "span") == [max(gaps)] != [min(gaps)]
    assert sizes(latency, "span")[0] == pytest.approx(x + sum(gaps), abs=0.01)


def test_clients_wait_steadily_and_a_fifth_more_arrivals_ever_longer():
    charts, rate = picture("load")["charts"], run_of("load").scenario.rate
    (capacity,) = vertical_rules(charts["rates"])
    assert rate / capacity == pytest.approx(1.2, abs=0.03)
    closed, opened = ([ms for _, ms in curve(charts[c], "lower")] for c in ("clients", "course"))
    assert charts["clients"]["y"] == charts["course"]["y"]
    assert run_of("load", rate=0, concurrency=10).b.slot_utilization > 0.98
    assert 50 < min(closed) <= max(closed) < 150
    assert opened[::5] == sorted(opened[::5])
    assert opened[-1] > 30 * max(closed)
    waits = dict(curve(charts["rates"], "lower"))
    assert max(ms for at, ms in waits.items() if at < 0.75 * capacity) < 50
    assert marks(charts["rates"], "rings") == [(rate, waits[rate])]
    assert waits[rate] == pytest.approx(run_of("load").b.wait_ms.mean)


@pytest.mark.slow
def test_the_rings_are_on_the_most_slots_that_meet_the_target():
    drawn = picture("limits")
    most, charts = int(drawn["headline"].split()[0]), drawn["charts"]
    for chart in charts.values():
        assert marks(chart, "rings")[0][0] == pytest.approx(most)
    ttft, itl = ([y for _, y in curve(charts[name], "lower")] for name in ("ttft", "itl"))
    assert (ttft[-1], itl[-1]) == (ttft[-2], itl[-2])
    assert ttft[0] > 120_000 > 1000 > ttft[-1]
    assert itl[0] < marks(charts["itl"], "rings")[0][1] < 45 == horizontal_rules(charts["itl"])[0]
    assert itl[-1] > 45


def test_six_start_sooner_and_only_a_later_with_no_idle_slot():
    found, drawn = run_of("order"), picture("order")
    before, after = (ttfts(side.run) for side in found.sides)
    assert [new < old for old, new in zip(before, after, strict=True)] == [False] + [True] * 6
    assert max(after) == after[A] > 2 * before[A]
    assert found.b.ttft_ms.mean < found.a.ttft_ms.mean / 2
    assert found.a.slot_utilization == found.b.slot_utilization == 1
    (row,) = (row for row in drawn["rows"] if row["key"] in drawn["telling_rows"])
    assert all(row[side]["text"] in drawn["headline"] for side in "ab")


def test_drafts_hardly_lengthen_a_step_but_slow_a_busy_server():
    found = run_of("speculation")
    assert found.b.itl_ms.max < 1.2 * found.a.itl_ms.max
    assert found.b.tpot_ms.mean < 0.6 * found.a.tpot_ms.mean
    assert found.scenario.slots * (1 + found.scenario.draft_tokens) == 12
    busy = run_of("speculation", preset="uniform", requests=128, slots=128, chunk=0)
    assert busy.scenario.slots < busy.scenario.deployment.ridge_tokens < 4 * busy.scenario.slots
    assert busy.b.tpot_ms.mean > busy.a.tpot_ms.mean


def test_a_batch_reads_nearly_every_expert_and_still_pays():
    one, _, many = grids = picture("experts")["grids"]
    assert (sum(one["experts"]), len(one["experts"])) == (8, 128)
    assert sum(many["experts"]) > 120
    assert all(grid["read"].startswith(f"{sum(grid['experts'])} of") for grid in grids)
    for field in ("time", "pace"):
        values = [float(grid[field].split()[0].replace(",", "")) for grid in grids]
        assert values == sorted(values)


def test_routing_by_prefix_reads_each_prompt_once_and_beats_both_others():
    found, least_loaded = run_of("routing"), run_of("routing", b="router:least-loaded").b
    prefix = found.scenario.shared_prefix
    assert prefix < found.scenario.kv_tokens < 2 * prefix
    assert found.b.cached_tokens == (len(found.traffic) - 2) * prefix > 3 * found.a.cached_tokens
    assert found.b.ttft_ms.mean < min(found.a.ttft_ms.mean, least_loaded.ttft_ms.mean)


def test_a_pauses_for_c_until_the_split_and_then_only_c_has_a_long_gap():
    together, apart = runs_of("split")
    assert together.replica_of[A] == together.replica_of[C] != together.replica_of[B]
    upper, lower = (
        [max(map(sub, part["tokens"][1:], part["tokens"])) for part in script["parts"]]
        for script in picture("split")["cast"]["scripts"].values()
    )
    assert upper[A] > 50 > lower[C] == max(lower)
    assert lower[A] < 17
    assert len(apart.transfers) == 3


@pytest.mark.parametrize(
    ("scene", "start"),
    [
        ("how-much", "About 40"),
        ("when", "Either"),
        ("engine", "19:"),
        ("sampler", "It stays the same"),
        ("big-prompt", "One long pause"),
        ("kv-cache", "Nearly three times"),
        ("memory", "The run ends sooner, but"),
        ("prefix", "Both"),
        ("metrics", "About 6 in 10"),
        ("load", "It grows for as long"),
        ("limits", "The gaps get longer"),
        ("order", "Six start sooner"),
        ("speculation", "Hardly any longer"),
        ("experts", "Nearly all"),
        ("routing", "One that keeps P1 and P2"),
        ("split", "Each KV cache"),
    ],
)
def test_the_right_choice_is_the_one_that_the_tests_above_bear_out(scene, start):
    prediction = teaching.scene_text(scene)["prediction"]
    assert prediction["choices"][prediction["right"] - 1].startswith(start)


def test_the_quizs_comparisons_hold():
    unequal, equal = (compare(Scenario(preset=name)) for name in ("backlog", "uniform"))
    assert unequal.speedup > 2 > 1.05 > equal.speedup
    assert len(unequal.traffic) == len(equal.traffic)
    assert unequal.b.output_tokens == pytest.approx(equal.b.output_tokens, rel=0.1)
    twelve = compare(Scenario(preset="twelve-requests")).b
    assert twelve.compute_utilization < twelve.slot_utilization / 10


def test_a_replica_of_the_exercise_caches_three_system_prompts():
    scenario = run_of("exercise-replicas").scenario
    assert (scenario.kv_tokens - 1) // scenario.shared_prefix == 3
