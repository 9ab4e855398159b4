"""The scheduler lab's starter and handout: `batchlab lab` writes them, and the Lab shows them."""

import textwrap
from string import Template

from batchlab.app import resources
from batchlab.core import words
from batchlab.core.coursework.challenges import CHALLENGES, FIRST_SEED, SEEDS, STARTER, Challenge
from batchlab.core.coursework.marked_source import OWN_IMPORTS, STANDARD_IMPORTS
from batchlab.core.coursework.scoring import GOAL_POINTS

STARTER_FILE = "scheduler.py"
HANDOUT_FILE = "handout.md"


def lab_files() -> dict[str, str]:
    template = resources.read("lab", HANDOUT_FILE)
    sections = (_section(number, each) for number, each in enumerate(CHALLENGES.values(), 1))
    facts = {"seeds": SEEDS, "goal_points": GOAL_POINTS, "imports": _imports()}
    handout = Template(template).substitute(facts, challenges="\n\n".join(sections))
    return {STARTER_FILE: STARTER, HANDOUT_FILE: handout}


def _imports() -> str:
    names = ", ".join(f"`{name}`" for name in (*STANDARD_IMPORTS, *OWN_IMPORTS))
    return textwrap.fill(
        f"A marked file may import {names}, with the modules in them. It cannot open files. "
        "`random` draws the same numbers in every run, and a clock in `time` moves by 1 ms each "
        "time that you read it, so use `step.now_ms`. None of this binds test code under "
        '`if __name__ == "__main__":`, which marking does not run.',
        100,
    )


def _section(number: int, challenge: Challenge) -> str:
    scale, option = challenge.scale, challenge.option
    halvings = [
        f"each {limit.halving:g} ms of excess in {limit.measure.name}" for limit in challenge.limits
    ]
    costs = (
        f"The points reach 0 at {words.duration(scale.zero)}, and are halved by "
        f"{words.listed(halvings)}."
    )
    paragraphs = (challenge.brief, f"**Goal.** {challenge.goal} {costs}")
    commands = [f"batchlab grade {STARTER_FILE} --challenge {challenge.name}"]
    for seed in range(FIRST_SEED, FIRST_SEED + len(challenge.kinds)):
        options = challenge.options_on(seed).items()
        flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options)
        sides = f"--a {option}:{challenge.reference} --b {option}:{STARTER_FILE}"
        commands.append(f"batchlab compare {sides} {flags}")
    return "\n\n".join(
        [
            f"### {number}. {challenge.title}",
            *(textwrap.fill(paragraph, 100) for paragraph in paragraphs),
            "\n".join(["```sh", *commands, "```"]),
        ]
    )
