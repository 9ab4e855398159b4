"""When drafts stop paying: closed loops of more and more clients, with and without them."""

from batchlab.core.errors import OptionError
from batchlab.core.results.studies import (
    LEAST_CLIENTS_TRIED,
    Runner,
    at_value,
    client_counts,
    closed_loop,
    decoding_replicas,
)
from batchlab.core.results.surveys.survey import Found, Options, Survey
from batchlab.core.scenarios.scenario import Scenario, unused_options

_DRAFTS = (1, 3, 7)  # So a request brings 2, 4 or 8 tokens to a step.
_USUAL = 3


class DraftSurvey(Survey):
    option, of_sides = "draft_tokens", ("draft_tokens",)

    def __init__(self, scenario: Scenario, run: Runner) -> None:
        super().__init__(scenario, run)
        self.own = self.scenario.draft_tokens or _USUAL  # The count that the answer is about.
        nearest = min(_DRAFTS, key=lambda drafts: abs(drafts - self.own))
        self.drafts = sorted({*_DRAFTS, self.own} - ({nearest} - {self.own}))
        self.found: dict[int, dict[int, Found]] = {k: {} for k in (0, *self.drafts)}  # By clients.

    def at_the_ridge(self, drafts: int) -> int | None:
        """The most clients whose tokens do not take a step past the ridge, if it has a ridge."""
        if self.scenario.timing == "flat":
            return None
        each = int(self.scenario.deployment.ridge_tokens / (1 + drafts))
        return each * decoding_replicas(self.scenario) or None

    def gains(self, drafts: int) -> dict[int, float]:
        """Mean TPOT without drafts over that with them, where both serve the same requests."""
        gains = {}
        for clients, (result, *_) in self.found[drafts].items():
            plain = self.found[0][clients].result
            if result.tpot_ms.mean and plain.tpot_ms.mean and result.rejected == plain.rejected:
                gains[clients] = plain.tpot_ms.mean / result.tpot_ms.mean
        return gains

    def point(self, clients: int) -> Options:
        """The scenario has drafts, so this has no more requests than can run with them."""
        return at_value(self.scenario, "concurrency", clients)

    async def _survey(self) -> None:
        if why := unused_options(self.scenario).get("requests"):
            raise OptionError(f"Clients need many requests, but {why}.")
        self.scenario = closed_loop(self.scenario).replace(draft_tokens=self.own)
        past_the_ridge = 3 * int(self.scenario.deployment.ridge_tokens) // 2
        counts = client_counts(self.scenario, max(LEAST_CLIENTS_TRIED, past_the_ridge))
        ridges = filter(None, map(self.at_the_ridge, self.drafts))
        counts = sorted({*counts, *(clients for clients in ridges if clients < counts[-1])})
        for clients in counts:
            for drafts, of_clients in self.found.items():
                if found := await self._found({**self.point(clients), self.option: drafts}):
                    of_clients[clients] = found
                elif not drafts:
                    break
            self.progress += clients / sum(counts)
