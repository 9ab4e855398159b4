"""A round: the requests that arrived while the lecturer was recording."""

import csv
import io
from dataclasses import dataclass, field
from statistics import median
from urllib.parse import urlencode

from batchlab.app.live.server import Settings
from batchlab.app.live.ticket import Ticket
from batchlab.core.errors import InputError
from batchlab.core.inputs.listed import listed_text, read_listed
from batchlab.core.inputs.presets import Listed
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.own_values import query_for
from batchlab.core.words import without_formula

LONGEST_ROUND_S = 15 * 60
MOST_IN_A_ROUND = 5000
MOST_ROUNDS = 12


@dataclass(frozen=True)
class Waits:
    """Times to the first token, in real seconds. Those who still wait count with theirs so far."""

    requests: int = 0
    waiting: int = 0
    median_s: float | None = None
    longest_s: float | None = None


@dataclass
class Round:
    number: int
    start_s: float
    settings: list[Settings]  # All under which any of its requests waited, in turn.
    tickets: list[Ticket] = field(default_factory=list)
    is_over: bool = False
    limit: str = ""  # The one that ended it, if the lecturer did not.
    _final: Waits | None = None

    def record(self, ticket: Ticket) -> None:
        self.look_at_the_time(ticket.sent_s)
        if not self.is_over:
            self.tickets.append(ticket)
            if len(self.tickets) == MOST_IN_A_ROUND:
                self.is_over, self.limit = True, f"{MOST_IN_A_ROUND:,} requests"

    def look_at_the_time(self, now_s: float) -> None:
        if not self.is_over and now_s - self.start_s >= LONGEST_ROUND_S:
            self.is_over, self.limit = True, f"{LONGEST_ROUND_S // 60} minutes"

    def note_change(self, settings: Settings, now_s: float) -> None:
        if not self.is_over and not self.tickets:
            self.settings = [settings]
        elif not self.is_over or self.waits(now_s).waiting:
            self.settings = list(dict.fromkeys([*self.settings, settings]))

    def waits(self, now_s: float) -> Waits:
        if self._final:
            return self._final
        counted = self._counted()
        waits = [ticket.wait_s(now_s) for ticket in counted]
        waiting = sum(not ticket.emitted for ticket in counted)
        result = Waits(len(waits), waiting, median(waits), max(waits)) if waits else Waits()
        self._final = result if self.is_over and not waiting else None
        return result

    def trace(self) -> str:
        """A batchlab table, on the simulator's clock."""
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(("name", "arrival_ms", "prompt_tokens", "output_tokens"))
        for name, arrival_ns, *lengths in self._rows():
            writer.writerow((without_formula(name), f"{arrival_ns / NS_PER_MS:.6f}", *lengths))
        return table.getvalue()

    def link(self, trace_path: str) -> str:
        """To Compare. A few requests travel in it with their names; more are fetched as a trace."""
        scenario = self.settings[0].scenario
        query, step_ns = (
            {"view": "compare"} | query_for(scenario)[0],
            scenario.deployment.base_step_ns,
        )
        rows = [
            Listed(name, round(at / step_ns, 5), *lengths) for name, at, *lengths in self._rows()
        ]
        try:
            return "?" + urlencode(query | {"listed": listed_text(read_listed(rows))}, safe=":,")
        except InputError:
            return f"?{urlencode(query)}#{trace_path}"

    def _counted(self) -> list[Ticket]:
        """One that was stopped before its first token has no wait to tell."""
        return [ticket for ticket in self.tickets if ticket.emitted or not ticket.stopped]

    def _rows(self) -> list[tuple[str, int, int, int]]:
        """One that was stopped later is as long as it got."""
        tickets = self._counted()
        return [
            (
                each.name,
                each.sent_ns - tickets[0].sent_ns,
                each.prompt_tokens,
                each.emitted if each.stopped else each.output_tokens,
            )
            for each in tickets
        ]
