"""Where the user's traffic cannot show what a question is about, Explore offers some that does."""

from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.messages import Offer
from batchlab.core.presentation.settings import Settings
from batchlab.core.results.headlines import NOTABLE
from batchlab.core.results.studies import Study, knee_of
from batchlab.core.scenarios.scenario import Scenario

TELLING_GAP = 1.5  # The longest gap with the worst chunk, over that with the best.

# By question: why the effect may not show, and the changes that show it.
OFFERS = {
    "seeds": ("Seeds change little here, or only one was run.", {"preset": "classroom"}),
    "knee": ("This traffic has no knee at this target.", {"preset": "steady", "target": "45"}),
    "spread": ("Lengths change little here.", {"preset": "backlog"}),
    "chunk": ("The chunk hardly changes the gaps here.", {"preset": "long-prompt"}),
    "rate": ("", {"preset": "classroom"}),
    "clients": ("", {"preset": "chat"}),
    "capacity": ("", {"preset": "chat"}),
    "roofline": ("These steps never reach the ridge.", {"preset": "steady"}),
}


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
    label = f"See it on the preset “{PRESETS[preset].label}”"
    cleared = dict.fromkeys(name for name in scenario.given if name != "seed")
    return Offer(why=reason if why is None else why, label=label, go=cleared | changes)
