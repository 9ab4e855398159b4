"""What a student does in class, as docs/teaching.md has it. Each notes how long they wait."""

import asyncio
import json
import random
import time

from batchlab.core.inputs.options import OPTIONS
from benchmarks.visitor import Json, Visitor

MOVES = 20
MOVE_EVERY_S = 2
PLAY_EVERY = 4  # Moves.
NOTCHES, NOTCH_S = 3, 0.1  # Of one drag.
STEP_EVERY_S = 1
HEAT_CELLS = 50 * 16
GUESSES = 10
GUESS_EVERY_S = (2, 10)


class Student:
    def __init__(self, visitor: Visitor, number: int) -> None:
        self._visitor, self._draw = visitor, random.Random(number)
        self._seed = self._draw.randrange(10**6)
        self._due = time.monotonic()
        self.waits_ms: list[float] = []

    async def move_sliders(self, also_play: bool = False) -> None:
        pauses = [self._draw.uniform(0, MOVE_EVERY_S), *[MOVE_EVERY_S] * (MOVES - 1)]
        for move, pause_s in enumerate(pauses, self._seed):
            name = self._draw.choice(("slots", "seed", "chunk"))
            value = self._draw.choice(OPTIONS[name].slider)
            reply = await self._show_after(pause_s, True, **{name: value})
            assert reply["state"]["values"][name] == value
            if also_play and move % PLAY_EVERY == 0:
                await self._play()

    async def play(self, within_s: float, is_own: bool = True, notches: int = NOTCHES) -> None:
        """Drags the seed's slider at some moment in that time, at whose end all press Play.
        Only the wait for Play counts."""
        seed, instant = self._seed if is_own else 50, self._due + within_s
        self._due += self._draw.uniform(0, within_s - notches * NOTCH_S)
        for notch in reversed(range(notches)):
            await self._show_after(NOTCH_S, True, seed=seed + notch)
        self._due, self.waits_ms = instant, []
        await self._play()

    async def _play(self) -> None:
        reply = await self._visitor.play_at(self._due)
        self._note_wait()
        assert '"cast":' in (reply.get("spare") or reply["picture"])

    async def explore(self, until_own_seed: bool = True, **options: object) -> None:
        """The whole class at the same instant. The wait lasts until the heat map has all its
        cells, or until the student's own seed is among them."""
        await self._visitor.show(view="explore", seed=self._seed, **options)
        more: Json = {}
        while not more.get("done"):
            more = json.loads((await self._visitor.next_reply())["more"])
            is_full = more.get("done") or (not until_own_seed and _cells(more) == HEAT_CELLS)
            if is_full and not self.waits_ms:
                self._note_wait()
        assert str(self._seed) in (row[0] for row in more["charts"]["heat"]["table"]["rows"])

    async def inspect(self) -> None:
        await self._show_after(self._draw.uniform(0, STEP_EVERY_S), view="inspect", seed=self._seed)
        for step in range(MOVES):
            reply = await self._show_after(STEP_EVERY_S, step=step)
            assert reply["state"]["values"]["step"] == step

    async def guess_slots(self) -> None:
        """Doubles a first guess of their own until the promise breaks, then halves the difference,
        as the exercise says. Whoever is right starts again."""
        await self._show_after(self._draw.uniform(0, GUESS_EVERY_S[0]), scene="exercise-slots")
        under, over = 0, 0
        for _ in range(GUESSES):
            guess = (under + over) // 2 if over else 2 * under or self._draw.randint(2, 100)
            reply = await self._show_after(self._draw.uniform(*GUESS_EVERY_S), slots=guess)
            (outcome,) = json.loads(reply["picture"])["verdict"]["outcome"]
            under, over = {"under": (guess, over), "right": (0, 0)}.get(outcome, (under, guess))

    async def _show_after(
        self, pause_s: float, by_slider: bool = False, /, **changes: object
    ) -> Json:
        """A wait counts from when the move was due, so that a slow server gets no fewer."""
        self._due += pause_s
        await asyncio.sleep(self._due - time.monotonic())
        reply = await self._visitor.show(by_slider, **changes)
        self._note_wait()
        return reply

    def _note_wait(self) -> None:
        self.waits_ms.append((time.monotonic() - self._due) * 1000)


def _cells(picture: Json) -> int:
    heat = picture["charts"].get("heat", {})
    return len(heat["sources"]["cells"]["heat"]) if "sources" in heat else 0
