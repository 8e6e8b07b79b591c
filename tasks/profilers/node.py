"""Profiles JavaScript with V8's own profiler."""

from collections import Counter

from tasks.profilers.base import COLLECTING, HOOKS, PROFILED, WAITING, Profiler, Stacks

_NO_CODE = {"(garbage collector)": (COLLECTING,), "(idle)": (WAITING,)}


class V8(Profiler):
    name = "V8's profiler"
    cure = "the command must start Node, and leave NODE_OPTIONS alone"
    sees_waiting = True

    def command(self) -> str:
        return f'NODE_OPTIONS="--require \\"{HOOKS}/profile.cjs\\" $NODE_OPTIONS" {PROFILED}'

    def read(self, text: str) -> Stacks:
        stacks: Stacks = Counter()
        for stack, count in super().read(text).items():
            stacks[_NO_CODE.get(stack[-1].function, stack)] += count
        return stacks
