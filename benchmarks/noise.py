"""The noise of one pair in each way, side by side: `python -m benchmarks.noise [N]`.

Each program runs against itself for N (20) pairs in each way. The ways take turns, on a quiet machine and a busy one.
"""

import math
import sys
from statistics import fmean, stdev

import anyio

from benchmarks import eviction
from benchmarks.timings import machine, timed_task
from evidence_board.events import Timing, Way
from verifier.comparison.pairing import Pairing, StartOver
from verifier.comparison.side import Side

_PARSER = "import argparse, ast\nfor _ in range(4): ast.dump(ast.parse(open(argparse.__file__).read()))\n"
_LOOP = "def total():\n    return sum(i * i % 7 for i in range(2_000_000))\ntotal()\n"
_NODE = (
    "const rows = Array.from({length: 20000}, (_, i) => ({a: i, b: 'x' + i}));\n"
    "for (let n = 0; n < 8; n++) JSON.parse(JSON.stringify(rows)).map(row => row.b + row.a).sort();\n"
)
PROGRAMS: dict[str, tuple[str, str, str, str | None, Way]] = {
    "a Python loop": ("work.py", _LOOP, "python work.py", None, "one_core"),
    "a parser": ("work.py", _PARSER, "python work.py", None, "one_core"),
    "C, bound by the cache": ("work.c", eviction.CHASE, "./work", eviction.BUILD, "one_core"),
    "Node, with its threads": ("work.js", _NODE, "node work.js", None, "all_cores"),
}


async def main(count: int) -> None:
    for name, (file, source, command, build, sliced) in PROGRAMS.items():
        async with timed_task({file: (source.encode(), False)}, command, build) as context:
            sides = Side(context, {file: (f"{source}\n".encode(), False)}), Side(context)
            for is_busy in (False, True):
                ways = [Pairing(*sides, context.cases("hidden"), Timing(way=way)) for way in ("in_turns", sliced)]
                ratios: list[list[float]] = [[], []]
                with machine(is_busy):
                    while len(ratios[1]) < count or len(ratios[0]) < count:
                        place = len(ratios[1]) < len(ratios[0])
                        try:
                            ratios[place] += [math.log(new.value / old.value) for new, old in await ways[place].more()]
                        except StartOver:
                            ratios[place] = []
                found = (
                    f"{way.timing.way} {stdev(r):.1%} (mean {fmean(r):+.1%})"
                    for way, r in zip(ways, ratios, strict=True)
                )
                print(f"{name}, {'busy' if is_busy else 'quiet'}: {'; '.join(found)}", flush=True)


if __name__ == "__main__":
    anyio.run(main, int(sys.argv[1]) if sys.argv[1:] else 20)
