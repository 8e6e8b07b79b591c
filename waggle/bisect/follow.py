"""Qualifies the newest commit, and then follows each of its benchmarks along the history."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace as with_options
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec.structs import replace

from evidence_board.events import Gain
from evidence_board.state.board import counted
from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from verifier import api
from waggle.bisect import growth, history
from waggle.bisect.bench import FailedLater, RealBench, Series
from waggle.bisect.builds import Builds
from waggle.bisect.history import Commit
from waggle.bisect.journal import Journal
from waggle.bisect.result import Bisection, Followed, Level
from waggle.bisect.search import Found, OutOfTime, Slowdown, has_changed, search
from waggle.config.project_flags import ProjectOptions
from waggle.console import note
from waggle.errors import BadInput
from waggle.git import find_commit
from waggle.prove.checkout import files_of
from waggle.prove.measure import benchmarks_in, refusal
from waggle.prove.question import read_question
from waggle.prove.revisions import Revision, benchmark_files, commits_named
from waggle.prove.sides import Sides, make_sides
from waggle.scaffold.outside_scripts import with_outside_scripts
from waggle.scaffold.place import locate
from waggle.scaffold.remembered import Named
from waggle.scaffold.sources import read_sources, some_of
from waggle.terminal.progress import working

_CHANGE_THE_TIMES = "command call make_input record suite times inputs setup build python env benchmark tool readable"
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".bash", ".rb", ".pl")
_MOST_EDITS = 20


class _Range(NamedTuple):
    root: Path
    old: Commit
    line: list[Commit]
    old_name: str
    new_name: str

    @property
    def ends(self) -> tuple[Commit, ...]:
        """The line starts before `old` if that is on a branch."""
        return self.old, self.line[0], self.line[-1]


def follow(
    revisions: str, root: Path, named: Named, seconds: float, sandbox: Sandbox, fresh: bool = False
) -> tuple[Bisection, ProjectOptions]:
    """Return what was found, and the options with any suite that was found for them."""
    began, question = time.monotonic(), read_question(named.options, seconds)
    with working("Reading the history"):
        span = _read_range(revisions, root)
        newest, notes = _newest(span, named.options)
        sides = make_sides(root, newest, newest, with_options(named.options, check=""), sandbox)
    if sides.python:
        note(sides.python)
    about = question.within, question.is_about_memory, sandbox.name, *_what_is_searched(span, sides)
    journal = Journal(about, [each.hash for each in span.ends], fresh)
    if known := len(journal.entries.estimates):
        note(f"It goes on from {counted(known, 'comparison')} of the last 24 hours; `waggle bisect --fresh` does not.")
    name = named.name or named.options.call or named.options.command or ""
    with working(f"Searching {counted(len(span.line) - 1, 'commit')}"):
        followed = anyio.run(_follow_all, span, sides, name, question.within, journal, sandbox, began + seconds)
    if unseen := _changed_in_the_benchmark(span, sides):
        notes.append(
            f"These have changed in the range, but count as the benchmark, so a loss in them is not seen: "
            f"{some_of(unseen)}. --benchmark chooses others."
        )
    if span.line[0] != span.old:
        notes.append(
            f"{span.old_name} is on a branch, so the search starts at {span.line[0].short}, where that branch began."
        )
    bisection = Bisection(
        old=span.old_name,
        new=span.new_name,
        commits=len(span.line) - 1,
        goal="memory" if question.is_about_memory else "time",
        within=question.within,
        benchmarks=tuple(followed),
        notes=(*notes, *sides.notes),
        sandbox=sandbox.name,
        machine=api.describe_machine(),
        seconds=round(time.monotonic() - began, 1),
    )
    return bisection, sides.options


def _read_range(revisions: str, root: Path) -> _Range:
    (old_name, old), head = commits_named(revisions, root)
    new_name, new = head or ("HEAD", find_commit("HEAD", root))
    return _Range(root, history.commit_at(old, root), history.main_line(old, new, root), old_name, new_name)


def _newest(span: _Range, options: ProjectOptions) -> tuple[Revision, list[str]]:
    """Return the newest commit with the benchmark as the user has it now, since that is what they mean."""
    top, folder, _ = locate(span.root)
    files, own = files_of(span.line[-1].hash, top), read_sources(top, span.root / ".waggle", [])
    named = benchmark_files(with_outside_scripts(options, span.root), own, files, folder)
    ours = {name: own[name] for name in sorted(named) if name in own and own[name] != files.get(name)}
    notes = [f"Every commit is timed with your own {some_of(list(ours))}."] if ours else []
    return Revision(span.new_name, span.line[-1].hash, {**files, **ours}), notes


def _changed_in_the_benchmark(span: _Range, sides: Sides) -> list[str]:
    top = locate(span.root).top
    oldest, newest = (files_of(each.hash, top) for each in (span.old, span.line[-1]))
    held = sides.with_our_benchmark(oldest)[1]
    return sorted(name for name in held if name in oldest and oldest[name] != newest.get(name))


def _what_is_searched(span: _Range, sides: Sides) -> Iterator[object]:
    options, run = sides.options, sides.base.spec.run
    yield from (span.root.resolve(), span.old.hash, span.line[-1].hash, sides.python, api.describe_machine())
    yield from (getattr(options, key) for key in _CHANGE_THE_TIMES.split())
    yield [os.environ.get(name) for name in run.pass_env]
    yield [Path(path).read_bytes() for path in options.readable if os.path.isfile(path) and path.endswith(_SCRIPTS)]
    yield from (_digest(sides.base.workspace), options.inputs and _digest(sides.base.judge))


def _digest(files: Files) -> list[tuple[str, str]]:
    return [(name, hashlib.sha256(files[name][0]).hexdigest()) for name in sorted(files)]


async def _follow_all(
    span: _Range, sides: Sides, name: str, within: float, journal: Journal, sandbox: Sandbox, deadline: float
) -> list[Followed]:
    async with api.open_task(sides.base, secrets.token_bytes(32), sandbox) as newest:
        newest.shell, newest.changed_outputs, newest.tool = os.environ, {}, sides.tool
        problems, baseline = await api.qualify(newest, is_edited=False)
        if baseline is None:
            raise BadInput(str(refusal(problems[0])).replace("the base ", f"{span.new_name} "))
        parts, benchmarks = list(baseline.runs[0].parts), benchmarks_in(newest, name)
        all_series = [Series(each, cases, len(benchmarks) > 1) for each, cases in benchmarks.items()]
        if parts[1:]:
            all_series = [Series(part, all_series[0].cases, is_one_of_several=True, is_a_part=True) for part in parts]
        async with aclosing(Builds(locate(span.root).top, sides, newest)) as builds:
            benches = [RealBench(series, builds, journal, span.root, within, deadline) for series in all_series]
            ends = [await _from_end_to_end(span, bench) for bench in benches]
            if all(each.reason and each.is_complete for each in ends):
                raise BadInput(f"there is nothing to compare: {ends[0].reason}")
            # Of a suite, only what has become slower is searched, and the worst first.
            order = sorted(range(len(ends)), key=lambda at: (ends[at].overall or Gain(value=0)).value)
            for at in (at for at in order if not ends[at].reason):
                ends[at] = await _searched(span, benches[at], ends[at])
            return [ends[at] for at in order]


async def _from_end_to_end(span: _Range, bench: RealBench) -> Followed:
    followed, ends = Followed(name=bench.series.name), span.ends
    try:
        if not (failing := [each for each in ends if not await bench.runs(each)]):
            return replace(followed, overall=await bench.estimate(span.old, span.line[-1]))
    except FailedLater:
        failing = list(filter(bench.failure_of, ends))
    except OutOfTime:
        return replace(followed, reason="the time ran out first", is_complete=False)
    why = f"{failing[0].short}, an end of the range, cannot be run; choose another. {bench.failure_of(failing[0])}"
    return replace(followed, reason=why)


async def _searched(span: _Range, bench: RealBench, ends: Followed) -> Followed:
    assert ends.overall
    if bench.series.is_one_of_several and not (ends.overall.value < 0 and has_changed(ends.overall, bench.within)):
        return replace(ends, reason="it has not grown overall")
    while not any(map(bench.failure_of, span.ends)):
        with suppress(FailedLater):
            found = await search(span.line, bench, bench.within)
            return await _completed(span, bench, ends, found)
    why = next(filter(None, map(bench.failure_of, span.ends)))
    raise BadInput(f"an end of the range ran at first, and has now failed; the same command goes on. {why}")


async def _completed(span: _Range, bench: RealBench, ends: Followed, found: Found) -> Followed:
    followed = replace(ends, slowdowns=tuple(found.slowdowns), doubts=tuple(found.doubts), is_complete=False)
    with suppress(OutOfTime):
        proved = await bench.prove(span.old, span.line[-1])
        followed = replace(followed, overall=proved.gain, proved=proved)
        slowdowns = tuple([await _explained(each, bench) for each in found.slowdowns])
        is_complete = all(each.why != "out_of_time" for each in found.doubts)
        followed = replace(followed, slowdowns=slowdowns, is_complete=is_complete)
    failures = {each.hash: why for each in span.line if (why := bench.failure_of(each))}
    return replace(followed, levels=tuple(_levels(span.line, found)), failures=failures)


def _levels(line: Sequence[Commit], found: Found) -> Iterator[Level]:
    yield (level := Level(0, line[0], 1.0))
    for stretch in found.stretches:
        if stretch.gain is None:
            return
        yield (level := Level(stretch.end, line[stretch.end], level.factor * (1 - stretch.gain.value)))


async def _explained(slowdown: Slowdown, bench: RealBench) -> Slowdown:
    """Add what it edits, and the functions whose time has grown. For a merge, its branch's commits get those."""
    slowdown = replace(slowdown, inside=tuple([await _explained(each, bench) for each in slowdown.inside]))
    if slowdown.is_explained_inside:
        return slowdown
    old, new = await bench.builds.of(slowdown.before), await bench.builds.of(slowdown.commits[-1])
    profiles, key = bench.journal.entries.profiles, bench.key(slowdown.before, slowdown.commits[-1])
    if key not in profiles and new.task.spec.can_be_profiled and not bench.series.is_a_part:
        if time.monotonic() > bench.deadline:
            raise OutOfTime
        profiles[key] = await growth.profiled(old, new, bench.series.name, -slowdown.proved.gain.value)
        bench.journal.save()
    edits = [":".join(filter(None, each)) for each in growth.edited_between(old, new)]
    return replace(slowdown, functions=profiles.get(key, ()), edits=tuple(edits[:_MOST_EDITS]))
