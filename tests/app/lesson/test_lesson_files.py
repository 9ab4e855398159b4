"""A lecturer's own scenes and quiz."""

import re
import shutil

import pytest

from batchlab.app.cli import main
from batchlab.app.lesson import lesson_files, teaching
from batchlab.app.page import layouts
from batchlab.core import InputError
from tests.servers import ROOT

SCENE = """[[scene]]
name = "mine"
title = "Naïve <b>batching</b>"
options = { preset = "six-requests" }
text = "It takes {{ run(preset='six-requests').static.steps }} steps."
"""
EXERCISES = ["exercise-vanish", "exercise-chunk", "exercise-slots", "exercise-replicas"]
EXERCISE = 'exercise = "no-advantage"\nfeedback = { right = "Yes."%s }\ntext ='
QUIZ = """[[question]]
name = "q"
scene = "mine"
text = "Why?"
choice = [
  { name = "a", text = "So.", why = "Yes.", right = true },
  { name = "b", text = "No.", why = "No." },
]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(lesson_files.FOLDER_VARIABLE, "")
    layouts.layout.cache_clear()
    yield tmp_path
    for remembered in (teaching._scene_entries, teaching.exhibits, layouts.layout):
        remembered.cache_clear()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_own_scenes_replace_the_packages_however_they_were_saved(folder, encoding):
    (folder / "scenes.toml").write_bytes(SCENE.replace("\n", "\r\n").encode(encoding))
    teaching.use_folder(str(folder))
    assert list(teaching.scenes()) == ["mine", *EXERCISES]
    html = layouts.layout("lesson", "mine")
    assert "Naïve &lt;b&gt;batching" in html
    assert "It takes 22 steps." in html


def test_an_exercise_ends_the_part_that_it_names_or_else_the_lesson(folder):
    first, last = (f'{SCENE}part = "{part}"\n' for part in ("One server", "More"))
    scenes = first + SCENE.replace("mine", "second") + last.replace("mine", "last")
    (folder / "scenes.toml").write_text(scenes, "utf-8")
    teaching.use_folder(str(folder))
    assert list(teaching.scenes()) == ["mine", "second", *EXERCISES[:2], "last", *EXERCISES[2:]]


def test_here_is_the_scenes_own_run(folder):
    text = "{{ here().static.steps }} or {{ here(slots=1).static.steps }}"
    (folder / "scenes.toml").write_text(re.sub("{{.*}}", text, SCENE), "utf-8")
    teaching.use_folder(str(folder))
    assert "It takes 22 or 40 steps." in layouts.layout("lesson", "mine")


def test_the_packages_quiz_links_only_to_scenes_that_are_there(folder):
    (folder / "scenes.toml").write_text(SCENE, "utf-8")
    teaching.use_folder(str(folder))
    assert set(re.findall(r"scene=([\w-]+)", layouts.layout("quiz"))) <= {"mine", *EXERCISES}


def test_an_empty_file_of_exercises_leaves_them_out(folder):
    (folder / "scenes.toml").write_text(SCENE, "utf-8")
    (folder / "Exercises.TOML").touch()
    teaching.use_folder(str(folder))
    assert list(teaching.scenes()) == ["mine"]


def test_an_own_scene_may_have_the_name_of_one_of_the_packages_exercises(folder):
    (folder / "scenes.toml").write_text(SCENE.replace("mine", EXERCISES[0]), "utf-8")
    teaching.use_folder(str(folder))
    assert list(teaching.scenes()) == EXERCISES
    assert teaching.scenes()[EXERCISES[0]]["title"].startswith("Naïve")


@pytest.mark.slow
def test_a_copy_of_the_packages_files_is_a_lesson(folder):
    for name in lesson_files.FILES:
        shutil.copy(ROOT / "assets" / "lesson" / name, folder)
    teaching.use_folder(str(folder))
    assert {"orca", "exercise-chunk"} <= teaching.scenes().keys()


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        (
            "scenes",
            "title",
            "titel",
            "scene 'mine': there is no field 'titel'; did you mean title?",
        ),
        ("scenes", 'name = "mine"', "", "scene 1: name is missing"),
        ("scenes", 'name = "mine"', 'name = "My scene"', "name goes in links"),
        ("scenes", '"six-requests" }', '"six-requests"', "not valid TOML: .* line 4"),
        ("scenes", '"six-requests" }', '"six" }', "scene 'mine', options: preset is 'six'"),
        ("scenes", 'preset = "six-requests" }', 'trace = "a.csv" }', "options has 'trace'"),
        ("scenes", 'preset = "six-requests" }', "requests = 90000 }", "'mine', options: .*90,000"),
        ("scenes", 'preset = "six-requests" }', 'axis = "km" }', "options: axis is 'km'"),
        ("scenes", "static.steps", "static.stpes", "in text, between the braces: .*stpes"),
        ("scenes", "text =", 'rows = ["speed"]\ntext =', r"rows\[1\] has 'speed'"),
        ("scenes", "text =", 'loops = "yes"\ntext =', "loops is 'yes', but must be true or false"),
        (
            "scenes",
            "text =",
            'prediction = { question = "?" }\ntext =',
            "prediction.choices is missing",
        ),
        (
            "scenes",
            '"six-requests" }',
            '"backlog" }\npicture = "chats"',
            "cannot be drawn.*at most 6",
        ),
        ("scenes", "text =", EXERCISE % "", "feedback.over is missing"),
        ("scenes", "text =", EXERCISE % ', over = " "', "feedback.over is missing"),
        ("scenes", "static.steps", "static", "in text, .*neither a number nor text"),
        ("scenes", "static.steps", "static.to_dict", "neither a number nor text"),
        ("scenes", "run(preset='six-requests').static.steps", "knee(1)", "has no value"),
        ("scenes", "run(preset='six-requests').static.steps", "knee(1) | whole", "has no value"),
        ("scenes", "text =", 'aside = "mine"\ntext =', "aside has 'mine', but takes one of"),
        ("scenes", "text =", 'defines = ["slot"]\ntext =', "defines has 'slot', but the text"),
        ("scenes", SCENE, SCENE * 2, "name is used twice"),
        ("scenes", SCENE, "", "scene is missing"),
        ("quiz", ", right = true", "", "question 'q': exactly one choice"),
        ("quiz", '"mine"', '"orca"', "scene has 'orca', but takes one of mine"),
        ("quiz", ', why = "No."', "", r"choice\[2\].why is missing"),
    ],
)
def test_a_mistake_is_told_with_its_file_and_field(folder, file, old, new, told):
    for name, text in (("scenes", SCENE), ("quiz", QUIZ)):
        (folder / f"{name}.toml").write_text(
            text.replace(old, new) if name == file else text, "utf-8"
        )
    with pytest.raises(InputError, match=f"{file}.toml.*{told}"):
        teaching.use_folder(str(folder))


@pytest.mark.parametrize(("name", "told"), [("", "has none of"), ("gone", "is not a folder")])
def test_serve_refuses_a_folder_with_no_lesson(folder, capsys, name, told):
    assert main(["serve", "--no-browser", "--port", "0", "--lesson", str(folder / name)]) == 2
    assert told in capsys.readouterr().err
