"""Turns a profiler's stacks into hot spots: the editable functions in which the time is spent, or on whose behalf."""

import functools
import posixpath
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import cycle, islice, repeat
from pathlib import PurePosixPath

from evidence_board.events import HotLine, HotSpot, Profile
from tasks.fs.folders import Files
from tasks.profilers.base import COLLECTING, WAITING, Frame, Stacks, in_whole_samples

MOST_SPOTS = 15
_SMALLEST, _LINES, _CALLERS = 0.005, 2, 2
_LONGEST_NAME, _LONGEST_SOURCE = 70, 80
_ANONYMOUS = re.compile(r"<(?:genexpr|listcomp|setcomp|dictcomp|lambda|anonymous)>")
_INSIDE = re.compile(r"\.<locals>(?=\.\w)|(?<=\w)\.<locals>\.<\w+>.*|::(?:_?\$u7b\$|\{)+closure.*")
"""These parts of a name mark a closure. It counts as the function that holds it."""
_GO_COLLECTS = re.compile(r"runtime\.(?:gcBgMarkWorker|gcAssistAlloc|gcStart|gcDrain|bgsweep|bgscavenge|sweepone)")
_A_SUITE_TIMES = re.compile(r"testing\.\(\*B\)\.runN|Bencher\S*::iter|BenchmarkInstance::Run")
"""The benchmarks of Go, criterion and Google Benchmark run under these."""
_PACKAGE = re.compile(r"(?:site-packages|dist-packages|node_modules|registry/src/[^/]+|pkg/mod)/([\w@.-]+?)(?:/|\.|$)")
_COMPILED_IN = re.compile(r"/library/core/|/include/c\+\+/")
"""Iterators and templates are compiled into the code that uses them, so their time is that code's own."""
_LIBRARIES = {
    r"/lib/python3|^<frozen|/Python-3|libpython|/python3[.\d]*$": "Python's standard library",
    r"^/rustc/|/rustlib/": "Rust's standard library",
    r"libstdc\+\+": "C++'s standard library",
    r"^node:": "Node itself",
    r"/go[^/]*/src/": "Go's runtime and standard library",
    r"libc\.so|libm\.so|ld-linux|^\./|sysdeps/": "the C library",
}


def in_workspace(stacks: Stacks, root: str, names: Collection[str]) -> Stacks:
    """Give the frames of the workspace's files their paths in it, and all others a path that starts with `/`.

    Put a lambda or the like into the function that holds it.
    """
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        by_name[posixpath.basename(name)].append(name)

    @functools.cache
    def locate(file: str) -> str:
        path = posixpath.normpath(file).removeprefix(f"{root}/")
        # A compiler names a file from its build folder, which may have been in another copy of the workspace.
        is_ours = not path.startswith("/") or (re.search("/workspace/|/waggle-", path) and not _PACKAGE.search(path))
        fitting = [name for name in by_name[posixpath.basename(path)] if is_ours and f"/{path}".endswith(f"/{name}")]
        return max(fitting, key=len) if fitting else f"/{file}"

    placed: Stacks = Counter()
    for stack, count in stacks.items():
        frames: list[Frame] = []
        for each in (COLLECTING,) if any(_GO_COLLECTS.match(each.function) for each in stack) else stack:
            function, file, line = each
            frame = each if each in (COLLECTING, WAITING) else Frame(_plain(function), locate(file), line)
            if frames and frames[-1].file == frame.file and _ANONYMOUS.fullmatch(frame.function):
                frames[-1] = frames[-1]._replace(line=line or frames[-1].line)
            else:
                frames.append(frame)
        placed[tuple(frames)] += count
    return placed


def _plain(function: str) -> str:
    """Shorten a function's name. A candidate chooses it, and it goes into directions, so it can hold no sentence."""
    name = re.sub(r"::h[0-9a-f]{16}$|\.(?:constprop|isra|part|cold)\b.*|(?<=\w)\(.*", "", _INSIDE.sub("", function))
    while (shorter := re.sub(r"(?<=[\w:])<[^<>]*>", "", name)) != name:
        name = shorter
    return re.sub(r"[^\w:.<>~$*(){}-]+", "_", name.removesuffix("::"))[-_LONGEST_NAME:] or "?"


def with_native_frames(stacks: Stacks, detailed: Stacks) -> Stacks:
    """Divide each stack's samples among the native calls that `detailed` shows under its innermost line of Python."""
    under = defaultdict[Frame, Stacks](Counter)
    for stack, count in detailed.items():
        if python := [place for place, frame in enumerate(stack) if frame.file.endswith((".py", ">"))]:
            under[stack[python[-1]]][stack[python[-1] + 1 :]] += count
    tails = {line: cycle(random.Random(0).sample([*some.elements()], some.total())) for line, some in under.items()}
    joined: Stacks = Counter()
    for stack, count in stacks.items():
        joined.update(stack + tail for tail in islice(tails.get(stack[-1], repeat(())), count))
    return joined


def within_a_suites_rounds(stacks: Stacks) -> Stacks:
    """Leave out what a compiled suite's main thread does beside its benchmark, such as criterion's statistics."""
    timed = {stack for stack in stacks if any(_A_SUITE_TIMES.search(frame.function) for frame in stack)}
    main = {stack for stack in stacks if any(frame.function in ("main", "runtime.main") for frame in stack)}
    return Counter({stack: stacks[stack] for stack in stacks if not timed or stack in timed or stack not in main})


def weighed_alike(cases: Collection[Stacks]) -> list[Stacks]:
    """Give each case as many samples as the others. In a geometric mean, a short case counts as much as a long one."""
    seen = [each for each in cases if each]
    mean = sum(each.total() for each in seen) / max(len(seen), 1)
    factors = [mean / each.total() for each in seen]
    return [in_whole_samples({s: n * k for s, n in each.items()}) for each, k in zip(seen, factors, strict=True)]


def summarize(stacks: Stacks, profiler: str, files: Files) -> Profile:
    """Count each sample for the innermost function on its stack that is in one of the editable `files`."""
    samples = stacks.total()
    owned, within, waited, libraries = Counter[Frame](), Counter[Frame](), Counter[Frame](), Counter[str]()
    lines, callers = defaultdict[Frame, Counter[int]](Counter), defaultdict[Frame, Counter[str]](Counter)
    for stack, count in stacks.items():
        if not (places := [place for place, frame in enumerate(stack) if frame.file in files]):
            continue
        owner, function = stack[places[-1]], stack[places[-1]]._replace(line=0)
        owned[function] += count
        lines[function][owner.line] += count
        within.update(dict.fromkeys((stack[place]._replace(line=0) for place in places), count))
        above = (frame for frame in reversed(stack[: places[-1]]) if not frame.file.startswith("/"))
        if caller := next((frame.function for frame in above if frame.function != owner.function), None):
            callers[function][caller] += count
        if stack[-1] == WAITING:
            waited[function] += count
        elif library := _library(owner, stack[places[-1] + 1 :]):
            libraries[library] += count

    def spot(function: Frame, count: int) -> HotSpot:
        source = files[function.file][0].decode(errors="replace").split("\n")
        hot = [(line, some) for line, some in lines[function].most_common(_LINES) if 0 < line <= len(source)]
        return HotSpot(
            function=function.function,
            path=function.file,
            share=round(count / samples, 4),
            total=round(within[function] / samples, 4),
            waiting=round(waited[function] / samples, 4),
            lines=tuple(HotLine(n, round(some / samples, 4), _one_line(source[n - 1])) for n, some in hot),
            callers=tuple(name for name, _ in callers[function].most_common(_CALLERS)),
        )

    return Profile(
        profiler=profiler,
        samples=samples,
        spots=tuple(spot(*each) for each in owned.most_common(MOST_SPOTS) if each[1] >= _SMALLEST * samples),
        own=round((owned.total() - waited.total() - libraries.total()) / samples, 4),
        libraries={name: round(count / samples, 4) for name, count in libraries.most_common(50)},
        collecting=round(stacks[(COLLECTING,)] / samples, 4),
        waiting=round(sum(count for stack, count in stacks.items() if stack[-1] == WAITING) / samples, 4),
    )


def _library(owner: Frame, called: tuple[Frame, ...]) -> str | None:
    """Name the code in which a sample was taken, given the frames under the editable one. None means its own."""
    if owner.file.endswith(".py") and not any(_PACKAGE.search(f.file) or not f.file.startswith("/") for f in called):
        # The interpreter's own work for a line, such as making an object, is that line's.
        is_a_module = any(re.search(r"\.py$|^/<frozen|lib-dynload|/Modules/(?!gc|main)", each.file) for each in called)
        return "Python's standard library" if is_a_module else None
    for frame in called:
        if not frame.file.startswith("/"):
            return frame.file
        if package := _PACKAGE.search(frame.file):
            return _plain(package[1])
    if not called or _COMPILED_IN.search(called[0].file):
        return None
    file = called[0].file[1:]
    known = (name for pattern, name in _LIBRARIES.items() if re.search(pattern, file))
    return next(known, _plain(PurePosixPath(file).name or "other code"))


def _one_line(source: str) -> str:
    return "".join(each for each in " ".join(source.split()) if each.isprintable())[:_LONGEST_SOURCE]


def as_flame(stacks: Stacks) -> bytes:
    """Write the stacks for a flame graph: folded, with no lines, and with only the outermost frame of other code."""
    folded: Counter[str] = Counter()
    for stack, count in stacks.items():
        ours = [place for place, frame in enumerate(stack) if not frame.file.startswith("/")]
        last = ours[-1] + 1 if ours and stack[-1] != WAITING else len(stack) - 1
        shown = [stack[place] for place in [*ours, last] if place < len(stack)]
        names = (
            f"{frame.function} ({'' if frame.file.startswith('/') else frame.file.replace(';', '')})" for frame in shown
        )
        folded[";".join(list(dict.fromkeys(names))[:60])] += count
    return "".join(f"{stack} {count}\n" for stack, count in folded.most_common(2000)).encode(errors="replace")
