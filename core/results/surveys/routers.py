"""What each router gains in cache hits, and pays in imbalance."""

from batchlab.core import words
from batchlab.core.errors import OptionError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.own_scheduler import OwnScheduler
from batchlab.core.results.capacity import long_enough
from batchlab.core.results.studies import Runner
from batchlab.core.results.surveys.survey import Found, Options, Survey
from batchlab.core.scenarios.scenario import Scenario, unused_options

REQUESTS_PER_REPLICA = 100  # With fewer, the cold caches at the start would set the hits.
_SYSTEM_PROMPTS = (1, 2, 4, 8, 16, 32, 64)


class RouterSurvey(Survey):
    option, of_sides = "router", ("router",)

    def __init__(self, scenario: Scenario, run: Runner) -> None:
        super().__init__(scenario, run)
        own = (side.scenario.router for side in reversed(scenario.sides))
        routers = [*dict.fromkeys([*OPTIONS["router"].choices, *own])][:4]
        # By router, and then by the number of system prompts.
        self.found: dict[str | OwnScheduler, dict[int, Found]] = {each: {} for each in routers}

    def point(self, groups: int) -> Options:
        return {} if self.scenario.trace else {"prefix_groups": groups}

    async def _survey(self) -> None:
        scenario, side = self.scenario, self.scenario.sides[1]
        has_prefixes = any(scenario.trace.prefixes) if scenario.trace else scenario.shared_prefix
        if side.why_no_cache:
            raise OptionError(f"Cache hits need a prefix cache, but {side.why_no_cache}.")
        needs = {
            "two or more replicas to choose from": (side.prefill_replicas or scenario.replicas) > 1,
            "prefix caching": side.caches,
            "prompts that share a prefix": has_prefixes,
        }
        if lacking := [what for what, has_it in needs.items() if not has_it]:
            raise OptionError(f"To compare routers, this scenario needs {words.listed(lacking)}.")
        if "requests" not in unused_options(scenario) and not scenario.trace:
            wanted = REQUESTS_PER_REPLICA * scenario.replicas
            self.scenario = long_enough(scenario, wanted, PAGE_LIMITS)
        others = () if scenario.trace else _SYSTEM_PROMPTS
        counts = dict.fromkeys([scenario.prefix_groups, *others])
        for groups in counts:
            for router, of_groups in self.found.items():
                if found := await self._found({**self.point(groups), self.option: router}):
                    of_groups[groups] = found
            self.progress += 1 / len(counts)
