"""What the scheduler did in one step, and why, in plain words. The run supplies every fact."""

from collections.abc import Iterable, Iterator

from batchlab.core import words
from batchlab.core.presentation.messages import Sentence
from batchlab.core.presentation.views.arrivals import ways_here
from batchlab.core.simulator.records import Action, Call, Explanation, Holdup, StepRecord
from batchlab.core.simulator.run import Fleet, Run, Served

MOST_TOLD = 4  # Of the like events in one step.


class Decisions:
    def __init__(
        self, run: Run, step: StepRecord, explanation: Explanation, whole: Served | None = None
    ) -> None:
        """If `whole` is the fleet that the run is a replica of, it tells how requests came."""
        self._run, self._step, self._facts, self._whole = run, step, explanation, whole
        self._states = {seat.request: seat.state for seat in step.seats}

    def sentences(self) -> list[Sentence]:
        parts = ((self._before(), False), (self._calls(), True), (self._after(), False))
        return [Sentence(text=text, by_scheduler=lit) for texts, lit in parts for text in texts]

    def _before(self) -> Iterator[str]:
        run, arrived = self._run, self._facts.arrived
        left = run.retired_before(self._step.index)
        for goes_on, did in ((False, "left"), (True, "left for decoding")):
            if gone := [request for request in left if run.goes_on(request) == goes_on]:
                freed = words.counted(len(gone), "slot")
                yield f"{self._names(gone)} {did} after the last step, freeing {freed}."
        if arrived:
            yield f"{self._names(arrived)} arrived and joined the queue."
        if isinstance(self._whole, Fleet):
            for request, way in ways_here(self._whole, run.index, arrived[:MOST_TOLD]):
                yield f"{self._names([request])} {way}"
        if self._step.lent:
            blocks = words.counted(self._step.lent, "block")
            yield f"The pool holds {blocks} for transfers, until a decode replica admits each."

    def _calls(self) -> Iterator[str]:
        preemptions = self._made("preempt")
        undone, admissions = self._admissions()
        if undone:
            yield f"{self._of(undone)} took a slot, only to lose it before the step ran."
        yield from map(self._preemption, preemptions[:MOST_TOLD])
        if more := preemptions[MOST_TOLD:]:
            yield f"{self._of(more)} had to go in the same way."
        if decoding := self._in_state("generating"):
            each = " each" if decoding[1:] else ""
            drafts = self._step.drafts.checked
            too = f", and {words.counted(drafts, 'draft')} {'in all ' * bool(each)}to check"
            yield f"{self._names(decoding)} took one token{each} to decode{too * bool(drafts)}."
        pieces = {c.request: c for c in self._made("give") if self._states[c.request] == "prefill"}
        if admissions[MOST_TOLD:]:
            yield f"{self._of(admissions)} were admitted to free slots."
            if lucky := [call for call in admissions if call.hits]:
                tokens = words.counted(sum(call.hits for call in lucky), "token")
                in_all = " in all" if lucky[1:] else ""
                yield f"{self._of(lucky)} found {tokens}{in_all} in the prefix cache."
        else:
            for call in admissions:
                piece = pieces.pop(call.request, None)
                took = f" and took {_piece(piece)}" if piece else ""
                if self._brings_its_cache(call):
                    took = ", with no prompt to read"
                elif self._run.caches:
                    found = f"found {_hits(call)} in the prefix cache"
                    took = f", {found}{took}" if piece else f" and {found}"
                yield f"{self._of([call])} was admitted to slot {call.amount}{took}."
        for call in list(pieces.values())[:MOST_TOLD]:
            yield f"{self._of([call])} took {_piece(call)}."

    def _brings_its_cache(self, admission: Call) -> bool:
        decodes_only = self._run.prefill_replicas and not self._run.only_prefills
        return bool(decodes_only and not admission.recomputes)

    def _admissions(self) -> tuple[list[Call], list[Call]]:
        """Those that a preemption undid within this step, and those that stood."""
        undone, standing = {}, {}
        for call in self._facts.calls:
            if call.action == "admit":
                standing[call.request] = call
            elif call.action == "preempt" and call.request in standing:
                undone[call.request] = standing.pop(call.request)
        return list(undone.values()), list(standing.values())

    def _after(self) -> Iterator[str]:
        step, facts = self._step, self._facts
        pool = self._run.caches and self._run.pool_state(step, self._run.scenario.kv_blocks)
        if pool and pool.evicted:
            blocks = words.counted(len(pool.evicted), "block")
            yield f"No block was empty, so the prefix cache gave up {blocks}, the longest unused."
        if facts.without_room:
            yield f"{self._names(facts.without_room)} stalled: the step had too few tokens left."
        if passed := [r for r in self._in_state("stalled") if r not in facts.without_room]:
            whom = "others" if self._in_state("generating") else "prefill"
            yield f"{self._names(passed)} stalled: the scheduler gave this step to {whom}."
        if holdup := facts.holdup:
            others = f", with {holdup.behind:,} behind it" if holdup.behind else ""
            head = self._names([holdup.request])
            yield f"{head} waits at the head of the queue{others}: {self._why_it_waits(holdup)}."
        emitted = words.counted(sum(seat.emitted for seat in step.seats), "token")
        taken = words.counted(step.load.tokens, "token")
        yield f"The model ran once: it took in {taken} and gave out {emitted}."
        if checking := [seat for seat in step.seats if seat.drafts]:
            fates = [f"{s.accepted} of {s.drafts} for {self._names([s.request])}" for s in checking]
            if fates[MOST_TOLD:]:
                fates = [f"{sum(seat.accepted for seat in checking):,} of {step.drafts.checked:,}"]
            yield f"Drafts accepted: {words.listed(fates)}. None counts after a wrong one."
        finished = [seat.request for seat in step.finished]
        if going := [seat.request for seat in step.seats if seat.goes_on]:
            each = " each" * bool(going[1:])
            yield (
                f"{self._names(going)}{each} got a first token and left for a decode replica. "
                "The KV cache follows over the link."
            )
        retired = [r for r in self._run.retired_before(step.index + 1) if r not in going]
        if retired and self._run.batching == "static":
            yield f"{self._names(finished)} finished, and so the whole batch left."
        elif retired:
            yield f"{self._names(retired)} finished and left at once."
        elif padding := self._in_state("padding") + finished:
            yield f"{self._names(padding)} finished, but will be padding until the batch is done."

    def _preemption(self, call: Call) -> str:
        end = "back" if self._facts.victims_go_last else "front"
        outcome = (
            f"{self._of([call])} was preempted: it freed {words.counted(call.amount, 'block')} and "
            f"went to the {end} of the queue, with its tokens but not their cache."
        )
        if self._run.caches:
            outcome = (
                f"{self._of([call])} was preempted: it let go of "
                f"{words.counted(call.amount, 'block')} and went to the {end} of the queue. "
                "The full ones stay cached until they are evicted, and shared ones stay held."
            )
        if not call.shortage:
            return outcome
        asker, wanted, free = call.shortage
        left = {0: "none was", 1: "only 1 was"}.get(free, f"only {free:,} were")
        needed = words.counted(wanted, "more KV block")
        who = "The decoding requests" if asker is None else self._names([asker])
        return f"{who} needed {needed}, and {left} free. {outcome}"

    def _why_it_waits(self, holdup: Holdup) -> str:
        scenario, step = self._run.scenario, self._step
        if self._run.batching == "static" and not self._made("admit"):
            unused = scenario.slots - len(step.seats) + len(self._in_state("padding"))
            verb = "has" if unused == 1 else "have"
            idle = f", though {words.counted(unused, 'slot')} {verb} no work" if unused else ""
            return f"static batching admits no one until the whole batch is done{idle}"
        if holdup.refusal and holdup.reason == "headroom":
            _, needed, room = holdup.refusal
            return (
                f"it needs more than {words.counted(needed, 'token')} of memory for its prompt and "
                f"answer, and {max(0, int(room)):,} are left once some is set aside for the others"
            )
        blocks, free = words.counted(holdup.blocks, "KV block"), scenario.kv_blocks - step.blocks
        chunk = words.counted(scenario.chunk, "prefill token")
        budget = words.counted(scenario.token_budget, "token")
        return {
            "slots": "every slot is taken",
            "memory": f"it needs {blocks}, and the pool has {free:,} free",
            "chunk": f"a slot is free, but the chunk of {chunk} is used up",
            "budget": f"a slot is free, but the budget of {budget} is used up",
            "unsplit": f"its {holdup.wants:,} tokens may not be split, and too few are left",
            "choice": "it would fit, but the scheduler did not admit it",
            "closed": "memory ran short, so admission is closed until someone leaves",
            "preempted": "no one is admitted in a step that preempts",
        }[holdup.reason]

    def _made(self, action: Action) -> list[Call]:
        return [call for call in self._facts.calls if call.action == action]

    def _in_state(self, state: str) -> list[int]:
        return [request for request, own in self._states.items() if own == state]

    def _of(self, calls: Iterable[Call]) -> str:
        return self._names([call.request for call in calls])

    def _names(self, requests: list[int]) -> str:
        names = [self._run.traffic.name(request) for request in requests]
        if not all(map(str.isdecimal, names)):
            return words.listed(names)
        return f"Request{'s' if names[1:] else ''} {words.listed(names)}"


def _hits(admission: Call) -> str:
    return words.counted(admission.hits, "token") if admission.hits else "nothing"


def _piece(call: Call) -> str:
    what = "tokens to recompute" if call.recomputes else "prompt tokens"
    if call.known == 1:
        return "its one prompt token"
    if call.amount == call.known:
        return f"all {call.known:,} of its {what}"
    last = "the last " if call.amount == call.wants else ""
    return f"{last}{call.amount:,} of its {call.known:,} {what}"
