"""Has a model write a workload, and checks it: it must vary with the seed, reach the code, and spend its time there."""

import re
import secrets
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import anyio

from tasks.fs.folders import Files
from tasks.fs.kinds import is_a_test
from tasks.fs.places import within
from tasks.fs.stand_ins import regular_files
from tasks.sandbox.base import Sandbox
from verifier.api import NoProfile
from waggle.errors import BadInput
from waggle.scaffold.calls import FEWEST_CALLS, calls_for, returned_in, with_file, with_time_for
from waggle.scaffold.draft import SECONDS, Draft, changed
from waggle.scaffold.trial import TrialFailed, explaining_failure, profile_of, running, trial
from waggle.scaffold.workloads import frozen
from waggle.scaffold.workloads.assistant_writer import AssistantWriter
from waggle.scaffold.workloads.author import Author, PaidModel
from waggle.scaffold.workloads.writer import Writer
from waggle.scaffold.workloads.writer_tools import TURNS, Workload
from worker.llm.failures import BadReply, ContextFull
from worker.runtime.errors import Fatal, GiveUp

ATTEMPTS = 3
_OR_ELSE = "give --make-input, or a command."
_LEAST_SHARE = 0.5
_LISTED = 6000
"""The list of source files takes up to this many characters."""


@dataclass(frozen=True)
class Written:
    """A workload that `author` writes for what the user says is `slow`, or else for the function `call`."""

    root: Path
    slow: str | None
    call: str | None
    author: Author

    def added_to(self, draft: Draft, sandbox: Sandbox) -> Draft:
        if call := self.call:
            draft, call = with_file(draft, self.root, "--call", call)
        return _write(draft, self.slow or f"calls of `{call}`", call, self.author, sandbox)


def _write(draft: Draft, wish: str, call: str | None, author: Author, sandbox: Sandbox) -> Draft:
    """Return the draft with a checked workload for `wish`. A workload that fails goes back to the model."""
    prompt = Path(__file__).with_suffix(".md").read_text(encoding="utf-8").replace("$TURNS", str(TURNS))
    opening = f"What is to get faster: {wish}\n\n{_describe(draft, call)}"
    writer = (
        Writer(author.model, author.budget, sandbox, prompt, opening)
        if isinstance(author, PaidModel)
        else AssistantWriter(author, sandbox, prompt, opening)
    )
    seen, last = draft, ""
    for _ in range(ATTEMPTS):
        try:
            with explaining_failure():
                workload = anyio.run(writer.offer, seen)
        except (Fatal, GiveUp, BadReply, ContextFull) as problem:
            why = str(problem) or "its context is too small"
            raise BadInput(f"{writer.name} wrote no workload: {why}{last}") from None
        if workload is None:
            raise BadInput(f"{writer.name} wrote no workload that passes in its turns; {_OR_ELSE}{last}")
        try:
            checked = _checked(draft, workload, call, sandbox)
        except TrialFailed as failure:
            seen, last = frozen.timing_calls(draft, workload.code), f" The last answer: {failure.why}"
            writer.tell(f"It cannot be used: {failure.why}\nYour folder is fresh, with that answer as {frozen.FILE}.")
            continue
        shown = "\n".join(filter(None, [workload.code.strip(), workload.command and f"# Run by: {workload.command}"]))
        return replace(
            checked,
            description=f"This is slow: {wish}. Make `{checked.run.command}` faster. {frozen.FILE} shows its inputs. "
            "Its results must stay the same, and the code must stay correct for every input, and fit to merge.",
            workload=f"generated inputs; the model {writer.name} wrote their generator for this aim: {wish}",
            written=shown,
            spent_usd=writer.spent_usd,
        )
    raise BadInput(f"none of {ATTEMPTS} workloads by {writer.name} passed; {_OR_ELSE}{last}")


def _checked(draft: Draft, workload: Workload, call: str | None, sandbox: Sandbox) -> Draft:
    if workload.command and call:
        raise TrialFailed(f"define `run`, which calls {call}, and give no `command`")
    draft = frozen.timing_calls(draft, workload.code)

    def generate(count: int) -> Sequence[bytes]:
        variables = f"WAGGLE_SEED={secrets.randbits(63)} WAGGLE_INPUT=$WAGGLE_OUTPUT"
        command = f"python -m waggle_calls.make_inputs {frozen.FILE}:make_input {count}"
        return trial(running(draft, f"{variables} {command}{' --raw' if workload.command else ''}"), sandbox).written

    checked = (
        _timing_a_command(draft, workload.command, generate, sandbox)
        if workload.command
        else _timing_run(draft, generate, sandbox)
    )
    try:
        taken = profile_of(checked, sandbox)
    except NoProfile as advice:
        return checked.noting(f"It was not checked that the workload's time is spent in the project: {advice}.")
    sources, name = checked.editable_files, call and re.split("[:.]", call)[-1]
    inside = sum(
        count
        for stack, count in taken.stacks.items()
        if any(frame.file in sources and name in (None, frame.function.rpartition(".")[2]) for frame in stack)
    )
    if (share := inside / taken.stacks.total()) < _LEAST_SHARE:
        raise TrialFailed(f"only {share:.0%} of its time is spent in {call or 'the project'}, and most of it must be")
    return replace(checked, profile=taken)


def _timing_run(draft: Draft, generate: Callable[[int], Sequence[bytes]], sandbox: Sandbox) -> Draft:
    sample = frozen.with_cases(draft, frozen.in_chunks(generate(3 * (FEWEST_CALLS + 1)), 3))
    first, again = (trial(sample, sandbox) for _ in range(2))
    _require_steady_and_varied(first.written, again.written, returned_in(first.written))
    seconds = first.score - first.driver
    frozen.require_a_fit_length(seconds, "change the size of the inputs")
    count = calls_for(seconds, first.largest * 2 * frozen.CASES) + 1
    checked = frozen.with_cases(draft, frozen.in_chunks(generate(frozen.CASES * count), frozen.CASES))
    return with_time_for(checked, first.start_up + count * first.score)


def _timing_a_command(
    draft: Draft, command: str, generate: Callable[[int], Sequence[bytes]], sandbox: Sandbox
) -> Draft:
    draft = replace(draft, metric=SECONDS, run=changed(draft.run, command=command))
    checked = frozen.with_cases(draft, frozen.in_chunks(generate(frozen.CASES), frozen.CASES))
    first, again = (trial(checked, sandbox, checked.run.timeout).digests for _ in range(2))
    _require_steady_and_varied(first, again, set(first))
    return checked


def _require_steady_and_varied(first: object, again: object, different: Sized) -> None:
    if first != again:
        raise TrialFailed("the same input gives different results from run to run; leave out what varies")
    if len(different) < 2:
        raise TrialFailed("different inputs give the same result, so a constant would pass; return all of the result")


def _describe(draft: Draft, call: str | None) -> str:
    """Give the model a start, which saves it some turns. It can read whatever this leaves out."""
    files, name = within(draft.run.folder, regular_files(draft.workspace)), call and re.split("[:.]", call)[-1]
    readme = next((path for path in sorted(files) if path.lower().startswith("readme")), None)
    sources = sorted(within(draft.run.folder, draft.editable_files), key=lambda path: path.count("/"))
    listed = [path for path, end in zip(sources, accumulate(map(len, sources)), strict=True) if end <= _LISTED]
    unlisted = f"\nand {len(sources) - len(listed):,} more" if sources[len(listed) :] else ""
    parts = {
        "The start of its README": _text(files, readme)[:5000] if readme else "",
        "It is built by": draft.run.build or "",
        "The function": _around(files, sources, f"def {name}(", 120)[:6000] if name else "",
        "From its tests": _around(files, list(filter(is_a_test, files)), f"{name}(", 6)[:4000] if name else "",
        "Its source files": "\n".join(listed) + unlisted,
    }
    return "\n\n".join(f"# {title}\n{text}" for title, text in parts.items() if text)


def _around(files: Files, paths: list[str], needle: str, length: int) -> str:
    found = []
    for path in paths:
        lines = _text(files, path).split("\n")
        if (index := next((n for n, line in enumerate(lines) if needle in line), None)) is not None:
            found.append("\n".join([f"## {path}", *lines[max(index - 4, 0) : index + length]]))
    return "\n".join(found)


def _text(files: Files, path: str) -> str:
    return files[path][0].decode(errors="replace")
