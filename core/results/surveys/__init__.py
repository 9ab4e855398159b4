"""Explore's studies of one server. Each tries a mechanism in several ways, on the lower side."""

from batchlab.core.results.surveys.drafts import DraftSurvey
from batchlab.core.results.surveys.routers import RouterSurvey
from batchlab.core.results.surveys.split import SplitSurvey
from batchlab.core.results.surveys.survey import Survey

SURVEYS: dict[str, type[Survey]] = {
    "drafts": DraftSurvey,
    "router": RouterSurvey,
    "split": SplitSurvey,
}
