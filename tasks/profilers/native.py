"""Profiles compiled code with perf, or else with Callgrind. Neither needs hardware counters."""

import re
from collections import Counter, defaultdict

from tasks.profilers.base import PROFILED, Frame, Profiler, Stacks

_PERF_FRAME = re.compile(r"\s+[0-9a-f]+ (.*?)(?: \(([^()]*)\))?")
_PERF_PLACE = re.compile(r"  (\S.*):(\d{1,9})(?: \(.*\))?")
_COST = re.compile(r"(\d{1,9}) (\d{1,18})")
_INSTRUCTIONS_A_SAMPLE = 1_000_000


class Perf(Profiler):
    name = "perf"
    cure = "install perf (linux-perf), and allow it with `sudo sysctl kernel.perf_event_paranoid=2`"
    needs_debug_info = True

    def command(self) -> str:
        # Where perf is unprivileged, the kernel refuses any call chain that could include its own part.
        events = "--event cpu-clock:u --freq 499 --user-callchains --call-graph dwarf,16384"
        data, stacks = '"$HOME/perf.data"', '"$WAGGLE_ANALYSIS/perf.stacks"'
        return (
            f"perf record --quiet --no-buildid-cache --no-bpf-event {events} --output {data} -- {PROFILED}; "
            f"perf script --input {data} --fields ip,sym,dso,srcline --full-source-path > {stacks}"
        )

    def read(self, text: str) -> Stacks:
        stacks: Stacks = Counter()
        for sample in text.split("\n\n"):
            frames: list[Frame] = []
            for line in sample.split("\n"):
                if line.startswith("\t") and (found := _PERF_FRAME.fullmatch(line[:1000])):
                    frames.append(Frame(found[1], found[2] or ""))
                elif frames and (found := _PERF_PLACE.fullmatch(line[:1000])) and not found[1].startswith("??"):
                    frames[-1] = Frame(frames[-1].function, found[1], int(found[2]))
            if frames:
                stacks[tuple(reversed(frames))] += 1
        return stacks


class Callgrind(Profiler):
    """Counts instructions, in millions. It knows no stacks, so each function is put under its main callers."""

    name = "Callgrind"
    cure = "or install valgrind"
    needs_debug_info = True
    samples_the_clock = False
    slowdown = 100

    def command(self) -> str:
        options = "--quiet --trace-children=yes --compress-strings=no --compress-pos=no"
        return f'valgrind --tool=callgrind {options} --callgrind-out-file="$WAGGLE_ANALYSIS/%p.stacks" {PROFILED}'

    def read(self, text: str) -> Stacks:
        own: Counter[Frame] = Counter()
        callers: defaultdict[str, Counter[Frame]] = defaultdict(Counter)
        now = dict.fromkeys(("ob", "file", "fn", "cfn"), "")
        is_a_call = False
        for line in text.split("\n"):
            key, _, value = line.partition("=")
            if found := _COST.fullmatch(line):
                frame = Frame(now["fn"], now["ob"] if now["file"] == "???" else now["file"], int(found[1]))
                (callers[now["cfn"]] if is_a_call else own)[frame] += int(found[2])
            else:
                now["file" if key in ("fl", "fi", "fe") else key] = re.sub(r"'\d+$", "", value)
            is_a_call = key == "calls"
        stacks: Stacks = Counter()
        for frame, instructions in own.items():
            if samples := round(instructions / _INSTRUCTIONS_A_SAMPLE):
                stacks[_under_its_callers(frame, callers)] += samples
        return stacks


def _under_its_callers(frame: Frame, callers: defaultdict[str, Counter[Frame]]) -> tuple[Frame, ...]:
    stack = {frame.function: frame}
    while others := [each for each, _ in callers[frame.function].most_common() if each.function not in stack]:
        frame = stack[others[0].function] = others[0]
    return tuple(reversed(stack.values()))
