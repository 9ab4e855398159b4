"""Reads a lesson's files and checks their fields: the package's own, or a lecturer's."""

import json
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from batchlab.app import resources
from batchlab.core.coursework.exercises import EXERCISES
from batchlab.core.errors import InputError, quoted
from batchlab.core.inputs.option import nearest
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.presentation.settings import SETTINGS, VIEWS, Settings
from batchlab.core.results.figures import FIGURES
from batchlab.core.results.headlines import TOPICS

FOLDER_VARIABLE = "BATCHLAB_LESSON"  # In the environment, so that the workers see it too.
SCENES, EXERCISE_SCENES, QUIZ = FILES = ("scenes.toml", "exercises.toml", "quiz.toml")
MOST_BYTES = 1_000_000

Text = dict[str, Any]


class Entry(NamedTuple):
    """A scene or a question, and where it was written."""

    place: str
    fields: Text


class Field(NamedTuple):
    kind: type
    required: bool = False
    of: "type | Mapping[str, Field] | None" = None  # What a list's items are, or a table's fields.
    choices: Collection[str] = ()


_NEEDED, _FLAG = Field(str, required=True), Field(bool)
_KINDS = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    list: "a list",
    dict: "a table",
}
_SETTINGS = [setting.name for setting in fields(Settings)]
_SCENE = {
    **dict.fromkeys(("name", "title", "text"), _NEEDED),
    **dict.fromkeys(("strips", "loops", "rules", "pools", "static_only"), _FLAG),
    **dict.fromkeys(("remember", "part", "aside"), Field(str)),
    "defines": Field(list, of=str),
    "options": Field(dict, choices=[*(name for name in OPTIONS if name != "trace"), *_SETTINGS]),
    "controls": Field(list, of=str, choices=[
        *(name for name, option in OPTIONS.items() if option.kind not in ("file", "text")),
        *(name for name in _SETTINGS if SETTINGS[name].slider), "step", "pair",
    ]),
    "picture": Field(str, choices=(
        "timelines", "chats", "roofline", "batch", "flat", "knee", "kv-cache", "metrics", "goodput",
        "load", "experts", "samplers",
    )),
    "rows": Field(list, of=str, choices=FIGURES),
    "headline": Field(str, choices=TOPICS),
    "opens": Field(str, choices=[view for view in VIEWS if view not in ("lesson", "lab", "quiz")]),
    "prediction": Field(dict, of={
        "question": _NEEDED, "choices": Field(list, True, str), "result": _NEEDED,
        "right": Field(int), "shows_static": _FLAG, "stops_at": Field(int),
    }),
    "exercise": Field(str, choices=EXERCISES),
    "feedback": Field(dict, of=dict.fromkeys(("right", "under", "over", "rejects"), Field(str))),
    "reason": Field(list, of=dict.fromkeys(("name", "text", "holds", "fails"), _NEEDED)),
}  # fmt: skip
_OUTCOMES = {
    "most-slots": ("right", "under", "over"),
    "no-advantage": ("right", "over"),
    "largest-chunk": ("right", "under", "over"),
    "fewest-replicas": ("right", "under", "over"),
}
# Few lessons can come to this outcome, so it needs no text of their own.
_IF_IT_REJECTS = "With [answer] P99 ITL is [figure], but only because requests are rejected."
_CHOICE = {**dict.fromkeys(("name", "text", "why"), _NEEDED), "right": _FLAG, "scene": Field(str)}
_QUESTION = {
    "name": _NEEDED,
    "text": _NEEDED,
    "scene": Field(str),
    "choice": Field(list, True, _CHOICE),
}


def own_files() -> dict[str, Path]:
    """The files in the lecturer's folder, if there is one."""
    if not (named := os.environ.get(FOLDER_VARIABLE)):
        return {}
    if not Path(named).is_dir():
        raise InputError(f"The lesson {quoted(named)} is not a folder.")
    paths = {path.name.lower(): path for path in sorted(Path(named).glob("*")) if path.is_file()}
    if not (found := {name: paths[name] for name in FILES if name in paths}):
        raise InputError(f"The lesson's folder {quoted(named)} has none of {', '.join(FILES)}.")
    return found


def scene_entries() -> list[Entry]:
    entries, exercises = (_entries(file, "scene", _SCENE) for file in (SCENES, EXERCISE_SCENES))
    if EXERCISE_SCENES not in own_files():  # An own scene replaces the package's of its name.
        names = {entry.fields["name"] for entry in entries}
        exercises = [entry for entry in exercises if entry.fields["name"] not in names]
    entries = _in_parts(entries, exercises)
    on_the_path = [scene["name"] for _, scene in entries if "aside" not in scene]
    for place, scene in _distinct(entries):
        with blaming(place):
            _check_scene(scene)
            if "aside" in scene:
                _check_among("aside", scene["aside"], on_the_path)
    return entries


def _in_parts(scenes: list[Entry], exercises: list[Entry]) -> list[Entry]:
    """A scene is in the last part that was named. An exercise ends its own, or else the lesson."""
    part = ""
    for _, scene in scenes:
        part = scene.setdefault("part", part)
    parts = [*dict.fromkeys(scene["part"] for _, scene in scenes)]
    for _, exercise in exercises:
        if exercise.get("part") not in parts:
            exercise["part"] = parts[-1]
    return sorted(scenes + exercises, key=lambda entry: parts.index(entry.fields["part"]))


def question_entries(scenes: Collection[str]) -> list[Entry]:
    entries = _distinct(_entries(QUIZ, "question", _QUESTION))
    for place, question in entries if QUIZ in own_files() else ():
        choices = question["choice"]
        with blaming(place):
            if sum(choice.get("right", False) for choice in choices) != 1:
                raise InputError("exactly one choice must have right = true.")
            if len({choice["name"] for choice in choices}) < len(choices):
                raise InputError("each choice must have a name of its own.")
            for each in (question, *choices):
                if "scene" in each:
                    _check_among("scene", each["scene"], scenes)
    return entries


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _entries(file: str, key: str, schema: Mapping[str, Field]) -> list[Entry]:
    path = own_files().get(file)
    with blaming(str(path or file)):
        try:
            document = tomllib.loads(_text_of(path) if path else resources.read("lesson", file))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}.") from None
        may_be_empty = file == EXERCISE_SCENES
        _check_table("", document, {key: Field(list, not may_be_empty, dict)})
    entries = []
    for number, table in enumerate(document.get(key, ()), 1):
        name = quoted(table["name"]) if "name" in table else number
        entries.append(entry := Entry(f"{path or file}, {key} {name}", table))
        with blaming(entry.place):
            _check_table("", table, schema)
            if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", table["name"]):
                raise InputError("name goes in links, so it takes only a-z, 0-9, - and _.")
    return entries


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"it is larger than {MOST_BYTES:,} bytes.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None


def _distinct(entries: list[Entry]) -> list[Entry]:
    names = [entry.fields["name"] for entry in entries]
    for index, (place, each) in enumerate(entries):
        if each["name"] in names[:index]:
            raise InputError(f"{place}: name is used twice.")
    return entries


def _check_scene(scene: Text) -> None:
    prediction, picture = scene.get("prediction", {}), scene.get("picture", "timelines")
    if not 1 <= prediction.get("right", 1) <= (count := len(prediction.get("choices", "?"))):
        raise InputError(f"prediction.right must be a choice's number, from 1 to {count}.")
    if ("exercise" in scene) != ("feedback" in scene):
        raise InputError("exercise and feedback go together.")
    for outcome in _OUTCOMES.get(scene.get("exercise", ""), ()):
        if not scene["feedback"].get(outcome, "").strip():
            raise InputError(
                f"feedback.{outcome} is missing, so such an answer would get no reply."
            )
    if scene.get("exercise") == "most-slots":
        scene["feedback"].setdefault("rejects", _IF_IT_REJECTS)
    if scene.get("reason") and scene.get("exercise") != "no-advantage":
        raise InputError("reason goes only with the exercise no-advantage.")
    for name in ("rows", "loops", "rules", "pools", "exercise", "static_only"):
        if name in scene and picture != "timelines" and (name, picture) != ("exercise", "goodput"):
            raise InputError(f"{name} goes only with the picture timelines, not {picture}.")
    if "step" in scene.get("controls", ()) and picture not in ("batch", "flat"):
        raise InputError("controls has step, which goes only with the pictures batch and flat.")
    for term in scene.get("defines", ()):
        if not re.search(pattern_of(term), f"{scene['text']} {prediction.get('result', '')}"):
            raise InputError(f"defines has {quoted(term)}, but the text does not.")


def pattern_of(term: str) -> str:
    """A term as a whole word, or its plural."""
    return rf"(?i)\b{re.escape(term)}s?\b"


def _check_table(prefix: str, table: Text, schema: Mapping[str, Field]) -> None:
    for name in table:
        if name not in schema:
            hint = nearest(name, schema) or f"; the fields are {', '.join(schema)}."
            raise InputError(f"there is no field {quoted(prefix + name)}{hint}")
    for name, field in schema.items():
        if name in table:
            _check_value(prefix + name, table[name], field)
        if field.required and table.get(name, []) == []:
            raise InputError(f"{prefix}{name} is missing.")


def _check_value(name: str, value: Any, field: Field) -> None:
    if _KINDS.get(type(value)) != _KINDS[field.kind]:
        raise InputError(f"{name} is {quoted(value)}, but must be {_KINDS[field.kind]}.")
    if isinstance(value, list):
        item = (
            Field(field.of, choices=field.choices)
            if isinstance(field.of, type)
            else Field(dict, of=field.of)
        )
        for number, each in enumerate(value, 1):
            _check_value(f"{name}[{number}]", each, item)
    elif isinstance(field.of, Mapping):
        _check_table(f"{name}.", value, field.of)
    elif field.choices:
        for each in value if isinstance(value, dict) else [value]:
            _check_among(name, each, field.choices)


def _check_among(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        hint = nearest(value, choices) or "."
        raise InputError(f"{name} has {quoted(value)}, but takes one of {', '.join(choices)}{hint}")
