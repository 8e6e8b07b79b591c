"""Compares two versions of a Python project by their answers to calls, and tries a witness of that again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from anyio import to_thread
from msgspec.structs import replace

from evidence_board.events import Behaviour, Witness
from verifier.behaviour.calls import memory
from verifier.behaviour.calls.answers import Judge, tolerance_of
from verifier.behaviour.calls.change import read_change
from verifier.behaviour.calls.guessing import guessed_calls
from verifier.behaviour.calls.programs import compare_programs
from verifier.behaviour.calls.recording import Call, Recording, own_modules, record, record_program
from verifier.behaviour.calls.running import CannotRun, Job, run_job
from verifier.behaviour.calls.search import Search
from verifier.behaviour.calls.suspects import Examiner
from verifier.behaviour.calls.variations import OTHER_TYPES
from verifier.behaviour.calls.witnesses import read_replay, write_witnesses
from verifier.behaviour.version import Version
from verifier.faults import Invalid, Unjudged


async def compare_calls(old: Version, new: Version) -> Behaviour:
    prepared = old.context.prepared
    if not own_modules(old.files, old.project):
        return Behaviour(why_none="calls are compared only in Python")
    change = await to_thread.run_sync(read_change, old.files, new.files, old.project)
    if not (change.watched or change.is_diffuse or change.gone):
        return Behaviour(why_none="no function of the project has changed")
    recording = await prepared.once("recording", partial(record, old, change.files))
    if problem := await prepared.once("runner", partial(_why_no_call_can_be_made, old)):
        return Behaviour(why_none=problem)
    programs = list(prepared.programs)
    written = [call for program in programs for call in await _calls_of(old, program, recording)]
    written += guessed_calls(change, recording)
    with _whose_fault(new):
        found = Behaviour(why_none="neither the tests nor the benchmark make a call that could be recorded")
        if recording.calls or written or change.gone or change.constants:
            found = await Search(old, new, change, recording, written).run()
        if programs and not found.refusals:
            found = replace(found, witnesses=(*found.witnesses, *await compare_programs(old, new, programs)))
    return found


async def shows_again(old: Version, new: Version, witnesses: Sequence[Witness]) -> list[Witness]:
    replays = {witness: replay for witness in witnesses if (replay := read_replay(witness))}
    modules = {module for replay in replays.values() for module in replay.modules}
    judge = Judge(tolerance_of(old), {place for replay in replays.values() for place in replay.meant})
    examiner, of_calls = Examiner(old, new, modules, judge), [each for each in replays if each.kind == "calls"]
    with _whose_fault(new):
        found = await examiner.examine([replays[each].script for each in of_calls])
        probes = [replays[each].script for each in replays if each.kind == "memory"]
        grows = await memory.growth(old, new, probes, modules)
        again = await write_witnesses(examiner, list(filter(None, found))[:1])
    return [*again, *([grows] if grows and not grows.excuse else [])]


async def _why_no_call_can_be_made(old: Version) -> str:
    """The project's Python may be too old. No candidate has a hand in this job, so none can make it fail."""
    try:
        await run_job(old, Job((), (), seconds=1.0, limit=1.0))
    except CannotRun as problem:
        return str(problem)
    return ""


async def _calls_of(old: Version, program: str, recording: Recording) -> list[Call]:
    """Its author may pass anything, so a call counts only if the tests or the benchmark have passed such types."""
    own = await old.context.prepared.lately(("recording", program), partial(record_program, old, program))
    return [
        replace(call, raised="", excuse="" if all(map(recording.has_seen_the_types_of, call.steps)) else OTHER_TYPES)
        for call in own.calls
    ]


@contextmanager
def _whose_fault(new: Version) -> Iterator[None]:
    """A comparison that broke down must never look like one that found nothing."""
    try:
        yield
    except CannotRun as problem:
        if problem.version is new:
            raise Invalid("behaviour", f"its calls could not be compared with the baseline's: {problem}") from None
        raise Unjudged(f"the baseline's calls could not be made: {problem}") from None
