"""Marks the tests that `make quick` leaves out. `make quick ARGS=--durations=9` finds more."""

import pytest

# Each is how a test's id starts, under tests/.
NEED_A_BROWSER_OR_A_SERVER = (
    "browser/",
    "app/serving/test_connections.py",
    "app/serving/test_serve.py",
)
TAKE_SECONDS = (
    "app/cli/test_output.py",
    "app/cli/test_sweep_command.py::test_a_sweep_that_is_stopped",
    "app/cli/test_sweep_command.py::test_a_worker_that_dies",
    "app/grading/test_grading.py::test_a_file_that",
    "app/grading/test_grading.py::test_gradescope",
    "app/serving/test_workers.py::test_a_busy_queue",
    "app/serving/test_workers.py::test_a_job_that_no_one_waits_for",
    "app/serving/test_workers.py::test_a_worker",
    "app/web/test_bindings.py::test_every_binding_names_a_field_of_the_picture[lesson-limits",
    "app/web/test_teaching.py::test_a_scene_renders_and_draws[exercise-slots",
    "app/web/test_teaching.py::test_an_accepted_figure",
    "app/web/test_teaching.py::test_the_knee",
    "core/coursework/test_challenges.py::test_a_better_solution",
    "core/coursework/test_challenges.py::test_a_sound_solution",
    "core/coursework/test_challenges.py::test_what_falls_short",
    "core/execution/test_execution.py::test_the_faulty_sampler",
    "core/presentation/test_charts.py::test_the_capacity_chart",
    "core/presentation/test_explore.py",
    "core/presentation/test_pictures.py::test_every_kind_of_picture",
    "core/presentation/test_pictures.py::test_no_sentence",
    "core/presentation/test_pictures.py::test_the_reason_given",
    "core/presentation/test_playback.py::test_the_script_has_everyone",
    "core/results/test_capacity.py",
    "core/results/test_sweeps.py::test_every_study",
    "core/results/test_sweeps.py::test_the_knee_of_chat",
    "core/simulator/test_steady.py::test_a_picture",
    "core/simulator/test_steady.py::test_they_agree_on_each_engine",
    "core/simulator/test_prefix_cache.py::test_all_three",
    "core/simulator/test_prefix_cache.py::test_the_transformer",
    "core/simulator/test_properties.py::test_each_engine",
    "core/simulator/test_sglang.py::test_only_4096",
    "core/simulator/test_sglang.py::test_the_engine_equals",
    "core/simulator/test_sglang.py::test_the_three_simulators",
    "test_docs.py::test_commands_run",
)


def pytest_itemcollected(item):
    if item.nodeid.removeprefix("tests/").startswith(NEED_A_BROWSER_OR_A_SERVER + TAKE_SECONDS):
        item.add_marker(pytest.mark.slow)
