"""The HTML of each view and scene. The browser binds a picture's results into it."""

from functools import cache
from typing import Any
from urllib.parse import urlencode

from markdown_it import MarkdownIt

from batchlab.app import resources
from batchlab.app.lesson import teaching
from batchlab.app.lesson.handout import HANDOUT_FILE, lab_files
from batchlab.core.coursework.challenges import STARTER
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import MOST_LISTED, OPTIONS
from batchlab.core.presentation.changes import PAIR, displaced_by
from batchlab.core.presentation.charts.roofline import WIDE_SLOTS
from batchlab.core.presentation.drawing import REQUEST_COLOURS
from batchlab.core.presentation.settings import LISTS, SETTINGS, VIEWS

MOST_UPLOAD_MB = 5  # As sent. On its way in, the server holds about five copies of it.

# By picture: the sliders that need other stops than they have elsewhere.
_STOPS = {
    "roofline": {"slots": WIDE_SLOTS},
    "experts": {"slots": (1, 2, 4, 8, 16, 32, 64, 128, 256)},
    "kv-cache": {"slots": WIDE_SLOTS[:19]},
    "load": {"rate": range(2, 31, 2)},
    "metrics": {"ttft_target": range(25, 401, 25), "tpot_target": range(8, 21)},
}


@cache
def frame(kind: str, has_live: bool = False) -> str:
    """What surrounds the views, for a `page`, a `component` or an exported `file`."""
    return _render("frame.html", kind=kind, has_live=has_live, views=VIEWS, parts=LISTS["show"])


@cache
def layout(view: str, scene: str = "") -> str:
    """The lesson's and the quiz's run the simulator, and take up to a few seconds."""
    if view == "lesson":
        return _scene(scene)
    if view == "quiz":
        return _render("quiz.html", questions=teaching.quiz_questions(), scenes=teaching.scenes())
    if view == "lab":
        handout = MarkdownIt().enable("table").render(lab_files()[HANDOUT_FILE].partition("\n")[2])
        return _render("lab.html", starter=STARTER, handout=handout)
    return _render(f"{view}.html")


def _scene(name: str) -> str:
    scenes, scene = teaching.scenes(), teaching.scene_text(name)
    path = [each for each, other in scenes.items() if "aside" not in other]
    index = path.index(scene.get("aside", name))
    texts = [scene["text"], scene.get("prediction", {}).get("result", "")]
    return _render(
        "lesson.html",
        scene=scene,
        scenes=scenes,
        texts=teaching.with_terms(texts, scene.get("defines", [])),
        path=path,
        previous=scene.get("aside", path[index - 1] if index else None),
        next=path[index + 1] if path[index + 1 :] else None,
        starting_options=urlencode(teaching.starting_options(scene)),
        stops=_STOPS.get(scene.get("picture", ""), {}),
    )


def _render(template: str, **values: Any) -> str:
    environment = resources.templates()
    # Globals, so that the macros see them too.
    environment.globals.update(
        options=OPTIONS | SETTINGS | {"pair": PAIR}, displaced_by=displaced_by
    )
    environment.globals.update(
        limits=PAGE_LIMITS,
        upload_mb=MOST_UPLOAD_MB,
        most_listed=MOST_LISTED,
        colours=REQUEST_COLOURS,
    )
    return environment.get_template(template).render(values)
