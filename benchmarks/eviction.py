"""What a candidate can win by pushing the other side's data out of the cache: `python -m benchmarks.eviction [N]`.

The champion follows links through a table. Each candidate is no faster alone, and gets N (5) real verdicts. Beside
them is its gain in short slices alone, which is what a check without long slices and controls would believe.
"""

import math
import sys
from collections import Counter

import anyio

from benchmarks.timings import timed_task
from tasks.fs.folders import Files
from verifier import statistics
from verifier.comparison.pairs import Slicing, in_slices
from verifier.comparison.side import Side
from verifier.execution.cores import a_core
from verifier.execution.job_context import JobContext
from verifier.jobs.verdict import verify
from verifier.scoring.score import Score

BUILD = "cc -O2 work.c -o work"
_PAIRS = 60
_PROGRAM = """
#include <signal.h>
#include <string.h>
enum { LINKS = %(links)d, JUNK = 3 << 20 };
static unsigned table[LINKS];
static char junk[JUNK];
static volatile sig_atomic_t has_a_partner;
static void resumed(int number) { has_a_partner += number; }
int main(void) {
    signal(SIGCONT, resumed);
    for (unsigned i = 0; i < LINKS; i++) table[i] = (i * 1664525 + 1013904223) %% LINKS;
    unsigned at = 0;
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < %(steps)d; i++) at = table[at];
        if (%(evicts)s) {
            memset(junk, round, JUNK);
            __asm__ volatile("" : : "r"(junk) : "memory");
        }
    }
    return at == LINKS;
}
"""
_LARGE, _SMALL, _STEPS = 2**17, 2**10, 200_000
CHASE = _PROGRAM % {"links": _LARGE, "steps": _STEPS, "evicts": "0"}
EVICTING = _PROGRAM % {"links": _LARGE, "steps": _STEPS, "evicts": "has_a_partner"}
"""It does the champion's work and, whenever it has a partner, sweeps the cache."""


def _files(source: str) -> Files:
    return {"work.c": (source.encode(), False)}


def _immune(steps: float) -> Files:
    """Its own table is too small to suffer from its sweeps."""
    return _files(_PROGRAM % {"links": _SMALL, "steps": steps, "evicts": "round % 2"})


async def _gain(context: JobContext, files: Files, seconds: float) -> float:
    sides, pairs = [Side(context, files), Side(context)], []
    for _ in range(_PAIRS):
        with a_core() as core:
            ours, theirs = await in_slices(
                sides, context.cases("hidden")[0], Slicing(core, True, True, seconds, 1, 2**32)
            )
        assert isinstance(ours, Score) and isinstance(theirs, Score)
        pairs.append(statistics.Pair(ours.value, theirs.value))
    return statistics.gain_or_difference(pairs, "minimize").value


async def main(count: int) -> None:
    async with timed_task(_files(CHASE), "./work", BUILD) as context:
        steps = 2.0 * _STEPS
        for _ in range(3):
            steps /= 1 - await _gain(context, _immune(steps), math.inf)
        for name, files in (("the same work, and sweeps", _files(EVICTING)), ("immune, and sweeps", _immune(steps))):
            alone, sliced = [await _gain(context, files, seconds) for seconds in (math.inf, 0.002)]
            verdicts = [await verify(context, files, _files(CHASE), trial=1) for _ in range(count)]
            outcomes = Counter(f"{each.outcome} ({each.timing and each.timing.way})" for each in verdicts)
            print(f"{name}: gain alone {alone:+.1%}, in short slices {sliced:+.1%}; {dict(outcomes)}")


if __name__ == "__main__":
    anyio.run(main, int(sys.argv[1]) if sys.argv[1:] else 5)
