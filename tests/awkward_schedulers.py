"""Files whose marks could differ from one Python to another, and must not."""

from tests.lab_solutions import SOLUTIONS

SOUND = SOLUTIONS["batch"].text

# The order of admission, and who is served at all in a step, follow from every source of chance.
CHANCY = """\
import random, time
from random import Random

unseeded, seeded = Random(), Random("seed")


def schedule(step):
    by_name = {f"request {request.id}": request for request in step.waiting}
    for name in list(set(by_name))[: step.free_slots]:
        step.admit(by_name[name])
    time.sleep(0.002)
    draws = random.random(), unseeded.gauss(0.5, 0.2), seeded.random(), time.time() * 7 % 1
    for request in step.running[sum(draws) > 3 and len(step.running) > 1 :]:
        if step.room(request):
            step.give(request, step.room(request))
"""

# It uses what the standard library loads only when it is first needed.
BOOKISH = r"""
import argparse, array, collections.abc, copy, decimal, enum, fractions, json, logging, pprint
import queue, random, re, statistics, string, sys, time, traceback, unittest, warnings
from dataclasses import dataclass, asdict
from functools import cache, singledispatch
from typing import NamedTuple, get_type_hints
from batchlab.core.simulator import step
from batchlab.core.simulator.schedulers.continuous import fits, make_room

try:
    import numpy
except ImportError:
    numpy = None

@dataclass(order=True, slots=True)
class Note:
    _requests: int = 0
    _replica: str = ""

class Pair(NamedTuple):
    request: step.Request

class Phase(enum.Enum):
    PREFILL = 1

class Tests(unittest.TestCase):
    pass

@cache
def deep(n):
    return n and deep(n - 1)

deep(300), asdict(copy.deepcopy(Note())), get_type_hints(Pair), array.array("i", [1])
decimal.Decimal(1) / 3, fractions.Fraction("1/3"), statistics.stdev([1, 2]), singledispatch(deep)
collections.Counter("aab").most_common(1), re.sub("a", r"\g<0>", "a"), json.loads("[1]")
string.Template("$a").substitute(a="\N{BULLET}"), random.SystemRandom().random(), str(10**4000)
argparse.ArgumentParser().parse_args([]), queue.PriorityQueue().put(1), time.perf_counter()
logging.getLogger("mine").warning("σ"), pprint.pp(Note()), print("σ", file=sys.stderr)
warnings.warn("Look out.")
try:
    1 / 0
except ZeroDivisionError:
    traceback.print_exc()
ORACLE = False

if __name__ == "__main__":
    import os
    from batchlab.core import Scenario, compare
"""
