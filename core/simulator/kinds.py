"""Which kind of replica a side's options call for."""

from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.simulator.drafts.replica import DraftingReplica
from batchlab.core.simulator.fleet.prefill_replica import PrefillReplica
from batchlab.core.simulator.replica import Replica


def kind_of(scenario: Scenario, batching: str, index: int = 0) -> type[Replica]:
    if index < Setup(batching, batching, scenario).prefill_replicas:
        return PrefillReplica
    return DraftingReplica if scenario.draft_tokens else Replica
