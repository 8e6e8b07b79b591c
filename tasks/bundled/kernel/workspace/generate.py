"""Generates a 3 x 3 median filter for Comb: scalar code, unrolled along a row and packed by a list scheduler."""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path

from machine import OPERATIONS, SLOTS, parse_instruction
from median import Layout

# Pixels in one pass of the inner loop. It must divide the width.
UNROLL = 1  # tune: 1 | 2 | 4 | 8 | 16
# Sets of ten registers, which the pixels of a pass take in turn.
BANKS = 1  # tune: 1..6
# How many of the waiting instructions the scheduler looks at for each bundle.
WINDOW = 1  # tune: 1..256 log
# Which of them it takes first: the earliest, or the one with the longest chain of work behind it.
PRIORITY = "order"  # tune: "order" | "chain"

SOURCE, TARGET, ROW_END, IMAGE_END = "s60", "s61", "s62", "s63"

Code = list[str | int]  # one instruction, as it is written to program.json


def filter_pixel(x: int, stride: int, bank: int) -> list[Code]:
    """Sorts the three rows; then the median is that of the largest low, the median middle and the smallest high."""
    *p, spare = (f"s{10 * bank + number}" for number in range(10))
    code: list[Code] = [["load", p[i], SOURCE, x + i // 3 * stride + i % 3] for i in range(9)]

    def exchange(low: int, high: int) -> None:
        nonlocal spare
        code.extend([["min", spare, p[low], p[high]], ["max", p[high], p[low], p[high]]])
        p[low], spare = spare, p[low]

    def keep(name: str, into: int, other: int) -> None:
        code.append([name, p[into], p[into], p[other]])

    def keep_median(into: int, second: int, third: int) -> None:
        exchange(into, second)
        keep("min", second, third)
        keep("max", into, second)

    for row in (0, 3, 6):
        exchange(row, row + 1)
        exchange(row + 1, row + 2)
        exchange(row, row + 1)
    for row in (3, 6):
        keep("max", 0, row)
        keep("min", 2, row + 2)
    keep_median(1, 4, 7)
    keep_median(0, 1, 2)
    return [*code, ["store", p[0], TARGET, x]]


def dependencies(block: list[Code]) -> list[dict[int, int]]:
    """For each instruction, the earlier ones that it must follow, and by how many cycles. Stores never alias loads."""
    instructions = [parse_instruction(code) for code in block]
    writer: dict[str, int] = {}
    readers: dict[str, list[int]] = defaultdict(list)
    follows = []
    for i, (_, writes, reads, _) in enumerate(instructions):
        delays = dict.fromkeys(readers.pop(writes, []), 0)
        for register in (writes, *reads):
            if register in writer:
                delays[writer[register]] = OPERATIONS[instructions[writer[register]].name].latency
        follows.append(delays)
        for register in reads:
            readers[register].append(i)
        if writes:
            writer[writes] = i
    return follows


def chain_lengths(follows: list[dict[int, int]]) -> list[int]:
    chain = [0] * len(follows)
    for i in reversed(range(len(follows))):
        for earlier, delay in follows[i].items():
            chain[earlier] = max(chain[earlier], chain[i] + delay)
    return chain


def schedule(block: list[Code]) -> list[list[Code]]:
    """Packs straight-line code into bundles. An idle cycle needs no bundle, as the machine stalls by itself."""
    follows = dependencies(block)
    urgency = chain_lengths(follows) if PRIORITY == "chain" else [0] * len(block)
    waiting = list(range(len(block)))
    issued: dict[int, int] = {}
    bundles = []
    cycle = 0
    while waiting:
        bundle = []
        free = Counter(SLOTS)
        for i in sorted(waiting[:WINDOW], key=urgency.__getitem__, reverse=True):
            unit = OPERATIONS[str(block[i][0])].unit
            if free[unit] and all(j in issued and issued[j] + delay <= cycle for j, delay in follows[i].items()):
                free[unit] -= 1
                issued[i] = cycle
                waiting.remove(i)
                bundle.append(block[i])
        if bundle:
            bundles.append(bundle)
        cycle += 1
    return bundles


def generate(layout: Layout) -> list[list[Code]]:
    end = layout.target + layout.height * layout.width
    program = schedule([["set", SOURCE, layout.source], ["set", TARGET, layout.target], ["set", IMAGE_END, end]])
    row_loop = len(program)
    program.append([["addi", ROW_END, TARGET, layout.width]])
    pixel_loop = len(program)
    body = [code for x in range(UNROLL) for code in filter_pixel(x, layout.width + 2, bank=x % BANKS)]
    program += schedule([*body, ["addi", SOURCE, SOURCE, UNROLL], ["addi", TARGET, TARGET, UNROLL]])
    program.append([["blt", TARGET, ROW_END, pixel_loop]])
    program.append([["addi", SOURCE, SOURCE, 2], ["blt", TARGET, IMAGE_END, row_loop]])
    return program


def main() -> None:
    layout = Layout(**json.loads(Path(os.environ["WAGGLE_INPUT"], "layout.json").read_text()))
    Path(os.environ["WAGGLE_OUTPUT"], "program.json").write_text(json.dumps(generate(layout)))


if __name__ == "__main__":
    main()
