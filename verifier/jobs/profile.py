"""Profiles a snapshot on the dev cases. No other case is ever run here, since agents read the result."""

from collections import Counter, defaultdict
from contextlib import suppress
from itertools import cycle
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from anyio import to_thread

from evidence_board.events import Profile
from evidence_board.results.profiles import SIZE
from tasks.fs.folders import Files
from tasks.fs.stand_ins import regular_files
from tasks.profilers.base import Profiler, Stacks, read_folded
from tasks.profilers.registry import COMPILED, profilers_for
from verifier.analysis import hot_spots
from verifier.analysis.debug_build import with_debug_info
from verifier.analysis.watched_run import run_watched
from verifier.execution.job_context import ACTIVITY, JobContext
from verifier.faults import Invalid
from verifier.scoring.score import baseline_output, kept_build

_ENOUGH_SAMPLES, _FEWEST_SAMPLES, _MOST_SAMPLES = 600, 10, 10**6
_SECONDS, _SECONDS_FOR_ALL = 6.0, 30.0
"""No case is run again after the first of these, and none is begun after the second."""
_OF_ROUNDS, _LEAST_OF_ROUNDS = 2.0, 0.1
"""A Python suite's benchmarks share the first of these many seconds, which give enough samples."""
_LONGEST = 300.0
_GETS_DEBUG_INFO = (COMPILED | {".pyx"}) - {".go"}
_OWN = "the task's own profiler"


class NoProfile(Exception):
    """The message is one line of advice."""


class Taken(NamedTuple):
    profile: Profile
    stacks: Stacks


async def take_profile(context: JobContext, snapshot: Files) -> Taken:
    """Profile the snapshot, or raise `NoProfile`."""
    ACTIVITY.debug("profiling")
    try:
        if isinstance(command := context.prepared.spec.run.profile, str):
            return await _with_own_command(context, snapshot, command)
        return await _with_a_profiler(context, snapshot)
    except Invalid as problem:
        raise NoProfile(str(problem)) from None


async def _with_own_command(context: JobContext, snapshot: Files, command: str) -> Taken:
    built, case = await kept_build(context, snapshot), context.cases("dev")[0]
    run = context.prepared.spec.run
    timeout = Profiler.slowdown * run.timeout if context.noisy else run.build_timeout
    ran = await run_watched(context, built, case, command, {}, timeout, alone=context.noisy)
    if ran.problem or not ran.printed:
        raise NoProfile(f"[run] profile {ran.problem or 'printed nothing'}. {ran.said}".strip())
    lines = ran.printed.split("\n")
    if all(";" in line or "(" in line for line in lines) and all(read_folded([line]) for line in lines):
        taken = _summarized(snapshot, _placed(context, snapshot, read_folded(lines), ran.root), _OWN)
        if taken.profile.spots:
            return taken
    text = ran.printed if len(ran.printed) <= SIZE else ran.printed[:SIZE].rpartition("\n")[0] + "\n…"
    return Taken(Profile(profiler=_OWN, text=text), Counter())


async def _with_a_profiler(context: JobContext, snapshot: Files) -> Taken:
    profilers, prepared = profilers_for(snapshot), context.prepared
    if not profilers:
        raise NoProfile("Waggle has no profiler for this language; give the task one, as [run] profile")
    is_compiled = any(PurePosixPath(name).suffix in _GETS_DEBUG_INFO for name in snapshot)
    fallback = None
    for profiler in profilers:
        where = await with_debug_info(context) if profiler.needs_debug_info and is_compiled else context
        stacks = await _sample(where, snapshot, profiler)
        if profiler.for_native_frames and _FEWEST_SAMPLES <= stacks.total() <= _MOST_SAMPLES:
            with suppress(NoProfile):  # Unwinding can slow a command past its limit. The lines' shares still hold.
                detailed = await _sample(where, snapshot, profiler.for_native_frames, _ENOUGH_SAMPLES // 4)
                if detailed.total() <= _MOST_SAMPLES:
                    stacks = await to_thread.run_sync(hot_spots.with_native_frames, stacks, detailed)
        if stacks.total() >= _FEWEST_SAMPLES:
            is_cpu_time = context.measure.needs_exact_cpu_time or not profiler.sees_waiting
            name = f"{profiler.name} (CPU time only)" if is_cpu_time else profiler.name
            taken = await to_thread.run_sync(_summarized, snapshot, stacks, name)
            if taken.profile.spots:
                return taken
            fallback = fallback or taken
    if fallback:
        return fallback
    if not prepared.sandbox.is_a_machine and prepared.sandbox.confines and is_compiled:
        raise NoProfile("profilers of compiled code need the sandbox's namespaces; see `waggle doctor`")
    raise NoProfile(f"no profiler saw the command at work; {'; '.join(each.cure for each in profilers)}")


async def _sample(context: JobContext, snapshot: Files, profiler: Profiler, enough: int = _ENOUGH_SAMPLES) -> Stacks:
    """Return what the profiler sees on the dev cases, which is nothing if it does not work here."""
    spec, seconds = context.prepared.spec, 0.0
    of_case, samples = defaultdict[str, Stacks](Counter), 0
    built, cases, program = await kept_build(context, snapshot), context.cases("dev"), profiler.program()
    timeout = min(spec.run.timeout * profiler.slowdown, max(_LONGEST, spec.run.timeout))
    timeout += _OF_ROUNDS if spec.judge.plans else 0
    command = spec.run.in_its_shell(spec.run.command)
    variables = {
        "WAGGLE_PROFILED": f'({command}\n) >/dev/null; echo $? > "$WAGGLE_ANALYSIS/status"',
        "WAGGLE_PROFILER": program or "false",
        "WAGGLE_PROFILE_SECONDS": str(max(_OF_ROUNDS * enough / _ENOUGH_SAMPLES / len(cases), _LEAST_OF_ROUNDS)),
    }
    for number, case in enumerate(cycle(cases)):
        has_enough = seconds > _SECONDS or samples >= 0.9 * enough or (number > 2 and not samples)
        if seconds > _SECONDS_FOR_ALL or (number >= len(cases) and has_enough):
            break
        ran = await run_watched(
            context,
            built,
            case,
            profiler.command(),
            variables,
            timeout,
            alone=profiler.samples_the_clock,
            readable=[Path(program)] if program else [],
        )
        if ran.problem and ran.seconds >= timeout:
            raise NoProfile(f"under {profiler.name}, the command {ran.problem}")
        if not (status := ran.files.get("status", "").strip()[:3]):
            break
        if status != "0" and not (
            spec.run.status_is_output and status == str((await baseline_output(context, case)).end.status)
        ):
            raise NoProfile(f"under {profiler.name}, the command exited with status {status}. {ran.said}".strip())
        read = await to_thread.run_sync(profiler.read_run, ran.files, not context.measure.needs_exact_cpu_time)
        of_case[case.name] += await to_thread.run_sync(_placed, context, snapshot, read, ran.root)
        samples += read.total()
        seconds += max(ran.seconds, 0.1)
    weighed = hot_spots.weighed_alike(of_case.values()) if spec.metric.aggregate == "geomean" else of_case.values()
    return sum(weighed, Counter())


def _placed(context: JobContext, snapshot: Files, stacks: Stacks, root: str) -> Stacks:
    names = {*regular_files(context.prepared.task.workspace), *snapshot}
    timed = hot_spots.within_a_suites_rounds(stacks) if context.prepared.spec.judge.benchmarks else stacks
    return hot_spots.in_workspace(timed, root, names)


def _summarized(snapshot: Files, stacks: Stacks, profiler: str) -> Taken:
    return Taken(hot_spots.summarize(stacks, profiler, snapshot), stacks)
