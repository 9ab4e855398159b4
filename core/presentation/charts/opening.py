"""The changes to a page's query that open the run behind a point of a study's chart."""

from batchlab.core.presentation.messages import Changes
from batchlab.core.results import studies
from batchlab.core.results.studies import Study
from batchlab.core.scenarios.scenario import Scenario


def to_compare(scenario: Scenario) -> Changes:
    """A study may run other traffic than the page's, so all its options go along. Naming the sides
    makes the swept option set both of them, as the study does."""
    given = {name: str(value) for name, value in scenario.given.items()}
    return {
        "view": "compare",
        **given,
        "a": scenario.a,
        "b": scenario.b,
        "measured": None,
        "start": None,
        "end": None,
    }


def at_value(study: Study, value: float) -> Changes:
    options = studies.at_value(study.scenario, study.option, value)
    return {name: f"{each:.12g}" for name, each in options.items()}
