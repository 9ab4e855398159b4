"""The scheduler lab's starter and handout: `batchlab lab` writes them, and the Lab shows them."""

import textwrap
from string import Template

from batchlab.app import resources
from batchlab.core.coursework.challenges import CHALLENGES, SEEDS, STARTER, Challenge

STARTER_FILE = "scheduler.py"
HANDOUT_FILE = "handout.md"


def lab_files() -> dict[str, str]:
    template = resources.read("lab", HANDOUT_FILE)
    sections = (_section(number, each) for number, each in enumerate(CHALLENGES.values(), 1))
    handout = Template(template).substitute(challenges="\n\n".join(sections), seeds=SEEDS)
    return {STARTER_FILE: STARTER, HANDOUT_FILE: handout}


def _section(number: int, challenge: Challenge) -> str:
    flags = " ".join(f"--{n.replace('_', '-')} {value}" for n, value in challenge.options.items())
    sides = f"--a scheduler:{challenge.reference} --b scheduler:{STARTER_FILE}"
    par = f"{challenge.par.figure.name} at {challenge.par.most:.0%} of the reference's"
    paragraphs = (challenge.brief, f"**Goal.** {challenge.goal} **Par** is {par}.")
    return "\n\n".join(
        [
            f"### {number}. {challenge.title}",
            *(textwrap.fill(paragraph, 100) for paragraph in paragraphs),
            f"```sh\nbatchlab grade {STARTER_FILE} --challenge {challenge.name}\n"
            f"batchlab compare {sides} --seed 0 {flags}\n```",
        ]
    )
