"""The URL parameters that say how a scenario is shown, not what is simulated."""

from collections.abc import Collection
from dataclasses import dataclass

from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.errors import OptionError, quoted
from batchlab.core.inputs.option import Option, nearest
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.results.figures import FIGURES
from batchlab.core.simulator.run import Run, Served

VIEWS = {name: name.title() for name in ("compare", "lesson", "explore", "inspect", "lab", "quiz")}

MEASURES = {
    "speedup": "Speed-up",
    "latency": "Latency gain",
    "padding": "Static padding",
    "busy": "Continuous slot utilisation",
}

QUESTIONS = {
    "seeds": "Is it always so?",
    "knee": "How many slots are too many?",
    "spread": "Do unequal lengths matter?",
    "chunk": "Which prefill chunk?",
    "rate": "When does the queue grow?",
    "clients": "What do more clients cost?",
    "capacity": "How much traffic can it take?",
    "roofline": "Why batch at all?",
    "drafts": "When do drafts stop paying?",
    "router": "Which router?",
    "split": "How should I split these GPUs?",
}

# The parameters that take a list of names, with the names.
LISTS = {
    "show": ("headline", "timelines", "player", "table", "strips", "key"),
    "rows": (*FIGURES, "all"),
}


@dataclass(frozen=True)
class Settings:
    """Those that change a picture."""

    axis: str = "ms"
    start: float | None = None
    end: float | None = None
    policy: str = "continuous"
    replica: int = 0
    step: int | None = None
    sampler: str = "correct"
    question: str = "seeds"
    challenge: str = "batch"
    measure: str = "speedup"
    target: float = 50

    @property
    def side(self) -> int:
        """Which side Inspect shows: 0 is the upper and 1 the lower."""
        return int(self.policy in ("continuous", "b"))

    def replica_of(self, run: Served) -> Run:
        """The one that Inspect shows. The sides may differ in how many they have."""
        return run.replicas[min(self.replica, len(run.replicas) - 1)]


# fmt: off
_TABLE = (
    Option("view", "View", "choice", "compare", "Which view is open.", choices=VIEWS),
    Option("theme", "Theme", "choice", None, "The colour scheme.",
           choices={"light": "Light", "dark": "Dark"}, default_from="the system's"),
    Option("embed", "Embed", "whole", 0, "1 shows the figure without the app around it.", high=1),
    Option("show", "Parts", "text", None, "The parts of the figure to show.",
           default_from="those that tell", takes=f"a list from {', '.join(LISTS['show'])}"),
    Option("rows", "Rows", "text", None, "The rows of head to head; all gives those that apply.",
           default_from="those that tell", takes=f"all, or a list from {', '.join(FIGURES)}"),
    Option("details", "Details", "whole", 0,
           "1 adds every strip, counter and key entry, and the requests as a table.", high=1),
    Option("play", "Play", "whole", 0,
           "1 starts playing once the figure is in view, unless reduced motion is asked for.",
           high=1),
    Option("measured", "Real run", "whole", 0,
           "1 takes the server from a trace's measured times, if it has any, and Compare shows "
           "them above their simulation.", high=1),
    Option("axis", "Axis", "choice", Settings.axis,
           "The timelines' unit. Replicas share no steps, so with several it is always ms.",
           choices={"ms": "ms", "steps": "steps"}),
    Option("start", "Window start", "number", None, "Where the window starts, in the axis's unit.",
           high=10**13, default_from="0"),
    Option("end", "Window end", "number", None, "Where the window ends.",
           high=10**13, default_from="what is readable"),
    Option("policy", "Side", "choice", Settings.policy,
           "Whose step Inspect shows: static or a is the upper side, continuous or b the lower.",
           choices={"static": "Static", "continuous": "Continuous", "a": "Upper", "b": "Lower"}),
    Option("replica", "Replica", "whole", Settings.replica,
           "Whose steps Inspect shows where a side has several replicas, counting from 0.",
           high=OPTIONS["replicas"].high - 1),
    Option("step", "Step", "whole", None, "Which step Inspect shows, counting from 0.",
           high=10**9, default_from="a telling one"),
    Option("sampler", "Sampler", "choice", Settings.sampler,
           "The faulty sampler gives every request the first one's settings.",
           choices={"correct": "Correct", "faulty": "Faulty"}),
    Option("question", "Question", "choice", Settings.question, "Which question Explore answers.",
           choices=QUESTIONS),
    Option("challenge", "Challenge", "choice", Settings.challenge,
           "Which challenge the Lab shows. It sets every option but the seed.",
           choices={name: challenge.title for name, challenge in CHALLENGES.items()}),
    Option("measure", "Figure", "choice", Settings.measure,
           "The figure on Explore's heat map.", choices=MEASURES),
    Option("target", "ITL target", "number", Settings.target,
           "Your target: 99% of the gaps between tokens are shorter than this.", "ms",
           low=0.1, high=100_000, slider=(10, 15, 20, 25, 30, 40, 45, 50, 60, 80, 100)),
)
# fmt: on

SETTINGS = {option.name: option for option in _TABLE}


def parse_list(name: str, text: str) -> str:
    option = SETTINGS[name]
    return _listed(name, _names_in(str(option.parse(text))) or [text], LISTS[name], option.takes)


def parse_controls(text: str) -> str:
    takes = "none or a list of options such as slots,chunk"
    return (
        _listed("controls", _names_in(text), (*OPTIONS, *SETTINGS, "pair", "none"), takes) or "none"
    )


def _names_in(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",") if name.strip()]


def _listed(parameter: str, names: list[str], known: Collection[str], takes: str) -> str:
    for name in names:
        if name not in known:
            hint = nearest(name, known) or "."
            message = f"{parameter} names {quoted(name)}, but takes {takes}{hint}"
            raise OptionError(message, (parameter,))
    return ",".join(dict.fromkeys(names))
