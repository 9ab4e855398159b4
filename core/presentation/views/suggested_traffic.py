"""Where the user's traffic cannot show what a question is about, Explore offers some that does."""

from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.messages import Offer, Suggestion
from batchlab.core.presentation.settings import Settings
from batchlab.core.results.headlines import NOTABLE
from batchlab.core.results.knee import knee_of
from batchlab.core.results.studies import Study
from batchlab.core.scenarios.scenario import Scenario

TELLING_GAP = 1.5  # The longest gap with the worst chunk, over that with the best.

# By question: why the effect may not show, and the changes that show it.
OFFERS = {
    "seeds": (
        "Other seeds change little, or only one was run.",
        {"preset": "classroom"},
    ),
    "knee": (
        "More slots never cross this target here.",
        {"preset": "steady", "target": "45"},
    ),
    "spread": ("Lengths change little here.", {"preset": "backlog"}),
    "chunk": ("The chunk hardly changes the gaps here.", {"preset": "long-prompt"}),
    "rate": ("", {"preset": "classroom"}),
    "clients": ("", {"preset": "chat"}),
    "capacity": ("", {"preset": "chat"}),
    "roofline": ("These steps never reach the ridge.", {"preset": "steady"}),
    "drafts": ("Drafts do not go from a gain to a loss here.", {"preset": "backlog"}),
    "router": ("The routers get much the same hits here.", {"preset": "fleet"}),
}
_FOUR = {"preset": "chat", "replicas": "4", "slots": "32", "spread": "0.4"}
_LONG_PROMPTS = {"prompt_mean": "1000", "output_mean": "40"}
_TIGHT_TARGETS = {"ttft_target": "125", "tpot_target": "12"}
SPLITS = {"wins": _FOUR | _LONG_PROMPTS | _TIGHT_TARGETS, "loses": _FOUR}


def shows_effect(question: str, study: Study, settings: Settings) -> bool:
    if question == "knee":
        return all(knee_of(study, settings.target))
    if question == "chunk":
        gaps = [rows[0].b.itl_ms.max or 0 for rows in study.results.values()] or [0]
        return max(gaps) > TELLING_GAP * min(gaps)
    if question in ("rate", "clients"):
        return bool(study.results)
    gains = [row.speedup or 1 for rows in study.comparable.values() for row in rows] or [1]
    return max(gains) > NOTABLE * min(gains) and (question == "spread" or study.seeds > 1)


def offer(question: str, scenario: Scenario, why: str | None = None) -> Offer | None:
    """A preset keeps the server's other settings, so the offer clears those too. It is not made to
    someone who has taken it."""
    reason, changes = OFFERS[question]
    preset = changes["preset"]
    if scenario.replace(seed=0) == Scenario(preset=preset, seed=0) and "target" not in changes:
        return None
    choice = _suggestion(f"See it on the preset “{PRESETS[preset].label}”", changes, scenario)
    return Offer(why=reason if why is None else why, choices=[choice])


def offer_of_splits(scenario: Scenario, verdict: str) -> Offer:
    """Whichever way this scenario goes, the other way is a click away."""
    choices = [
        _suggestion(f"See traffic on which splitting {other}", changes, scenario)
        for other, changes in SPLITS.items()
        if other != verdict
    ]
    return Offer(why="", choices=choices)


def _suggestion(label: str, changes: dict[str, str], scenario: Scenario) -> Suggestion:
    cleared = dict.fromkeys(name for name in scenario.given if name != "seed")
    return Suggestion(label=label, go=cleared | changes)
