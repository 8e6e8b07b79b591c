"""Comb, a small VLIW and SIMD machine: its instruction set, the rules for a program, and a simulator."""

import operator
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

LANES = 16
SCALAR_REGISTERS = 64
VECTOR_REGISTERS = 32
MEMORY_WORDS = 8192
WORD_MASK = 2**32 - 1
MAX_BUNDLES = 1024
MAX_CYCLES = 100_000
TAKEN_BRANCH_PENALTY = 3
SLOTS = {"scalar": 2, "vector": 2, "memory": 1, "branch": 1}


class Invalid(Exception):
    """A program breaks a rule of the machine, or computes the wrong thing."""


class Operation(NamedTuple):
    unit: str
    latency: int
    operands: str  # a letter each: S or V is a register written, s or v a register read, # a number


OPERATIONS = {
    "set": Operation("scalar", 1, "S#"),
    "addi": Operation("scalar", 1, "Ss#"),
    "add": Operation("scalar", 1, "Sss"),
    "sub": Operation("scalar", 1, "Sss"),
    "min": Operation("scalar", 2, "Sss"),
    "max": Operation("scalar", 2, "Sss"),
    "vadd": Operation("vector", 2, "Vvv"),
    "vsub": Operation("vector", 2, "Vvv"),
    "vmin": Operation("vector", 3, "Vvv"),
    "vmax": Operation("vector", 3, "Vvv"),
    "vslide": Operation("vector", 2, "Vvv#"),
    "load": Operation("memory", 4, "Ss#"),
    "store": Operation("memory", 0, "ss#"),
    "vload": Operation("memory", 6, "Vs#"),
    "vstore": Operation("memory", 0, "vs#"),
    "blt": Operation("branch", 0, "ss#"),
}
ARITHMETIC: dict[str, Callable[[int, int], int]] = {"add": operator.add, "sub": operator.sub, "min": min, "max": max}
REGISTER_NAMES = {
    "s": {f"s{number}" for number in range(SCALAR_REGISTERS)},
    "v": {f"v{number}" for number in range(VECTOR_REGISTERS)},
}


class Instruction(NamedTuple):
    name: str
    writes: str  # a register, or "" for none
    reads: tuple[str, ...]
    number: int


class Bundle(NamedTuple):
    instructions: tuple[Instruction, ...]
    registers: frozenset[str]  # all that it reads or writes


class Profile(NamedTuple):
    cycles: int
    issues: list[int]  # for each bundle, how often it issued
    stalls: list[int]  # for each bundle, the cycles that it waited for a register


def parse_instruction(raw: object) -> Instruction:
    if not isinstance(raw, list) or not raw or not isinstance(raw[0], str):
        raise Invalid('an instruction must be a list that starts with its name, such as ["addi", "s1", "s1", 4]')
    name, *operands = raw
    if name not in OPERATIONS:
        raise Invalid(f"there is no instruction {name[:20]!r}; choose from {', '.join(OPERATIONS)}")
    kinds = OPERATIONS[name].operands
    if len(operands) != len(kinds):
        raise Invalid(f"{name} takes {len(kinds)} operands, not {len(operands)}")
    writes, reads, number = "", [], 0
    for place, (kind, operand) in enumerate(zip(kinds, operands, strict=True), start=1):
        file = kind.lower()
        if kind == "#":
            if type(operand) is not int or abs(operand) > WORD_MASK:
                raise Invalid(f"operand {place} of {name} must be an integer of at most 32 bits")
            number = operand
        elif not isinstance(operand, str) or operand not in REGISTER_NAMES[file]:
            last = len(REGISTER_NAMES[file]) - 1
            raise Invalid(f"operand {place} of {name} must be a register, {file}0 to {file}{last}")
        elif kind.isupper():
            writes = operand
        else:
            reads.append(operand)
    return Instruction(name, writes, tuple(reads), number)


def parse_bundle(raw: object, program_length: int) -> Bundle:
    if not isinstance(raw, list):
        raise Invalid("a bundle must be a list of instructions")
    instructions = tuple(parse_instruction(item) for item in raw)
    for unit, used in Counter(OPERATIONS[item.name].unit for item in instructions).items():
        if used > SLOTS[unit]:
            raise Invalid(f"it has {used} {unit} instructions; the limit is {SLOTS[unit]}")
    written: set[str] = set()
    for name, writes, _, number in instructions:
        if writes in written:
            raise Invalid(f"it writes {writes} twice")
        if writes:
            written.add(writes)
        if name == "vslide" and not 0 <= number <= LANES:
            raise Invalid(f"vslide by {number} is outside 0..{LANES}")
        if name == "blt" and not 0 <= number <= program_length:
            raise Invalid(f"blt to bundle {number} is outside 0..{program_length}")
    return Bundle(instructions, frozenset(written.union(*(item.reads for item in instructions))))


def parse_program(raw: object) -> list[Bundle]:
    if not isinstance(raw, list) or len(raw) > MAX_BUNDLES:
        raise Invalid(f"a program must be a list of at most {MAX_BUNDLES} bundles")
    program = []
    for place, bundle in enumerate(raw):
        try:
            program.append(parse_bundle(bundle, len(raw)))
        except Invalid as reason:
            raise Invalid(f"bundle {place}: {reason}") from None
    return program


class Machine:
    """Holds the registers, and changes the memory that it is given."""

    def __init__(self, memory: list[int]) -> None:
        self.memory = memory
        # A scalar register is a vector of one lane, so that both kinds share their arithmetic.
        self.registers = {name: [0] for name in REGISTER_NAMES["s"]}
        self.registers |= {name: [0] * LANES for name in REGISTER_NAMES["v"]}

    def run(self, program: list[Bundle]) -> Profile:
        issues, stalls = [0] * len(program), [0] * len(program)
        ready = dict.fromkeys(self.registers, 0)
        cycle = place = 0
        while place < len(program):
            instructions, registers = program[place]
            start = max([cycle, *map(ready.__getitem__, registers)])
            issues[place] += 1
            stalls[place] += start - cycle
            cycle, following, results = start + 1, place + 1, {}
            for name, writes, reads, number in instructions:
                if name == "blt":
                    if self.registers[reads[0]] < self.registers[reads[1]]:
                        cycle, following = cycle + TAKEN_BRANCH_PENALTY, number
                elif writes:
                    results[writes] = self.result(name, reads, number, place)
                    ready[writes] = start + OPERATIONS[name].latency
                else:
                    words = self.registers[reads[0]]
                    self.memory[self.span(reads[1], number, len(words), place)] = words
            self.registers.update(results)
            if cycle > MAX_CYCLES:
                raise Invalid(f"bundle {place}: still running after {MAX_CYCLES} cycles; does a loop never end?")
            place = following
        return Profile(cycle, issues, stalls)

    def result(self, name: str, reads: tuple[str, ...], number: int, place: int) -> list[int]:
        registers = self.registers
        if name in ARITHMETIC:
            return [ARITHMETIC[name](registers[reads[0]][0], registers[reads[1]][0]) & WORD_MASK]
        match name:
            case "load" | "vload":
                return self.memory[self.span(reads[0], number, 1 if name == "load" else LANES, place)]
            case "set":
                return [number & WORD_MASK]
            case "addi":
                return [(registers[reads[0]][0] + number) & WORD_MASK]
            case "vslide":
                return (registers[reads[0]] + registers[reads[1]])[number : number + LANES]
            case _:
                lanes = map(ARITHMETIC[name.removeprefix("v")], registers[reads[0]], registers[reads[1]])
                return [lane & WORD_MASK for lane in lanes]

    def span(self, base: str, offset: int, words: int, place: int) -> slice:
        address = (self.registers[base][0] + offset) & WORD_MASK
        if address + words > MEMORY_WORDS:
            raise Invalid(f"bundle {place}: address {address + words - 1} is outside the memory, 0..{MEMORY_WORDS - 1}")
        return slice(address, address + words)
