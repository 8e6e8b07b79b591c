"""Writes a difference as a few lines of shell with both answers, and as what a verifier needs to try it again."""

import base64
import gzip
import re
import shlex
import struct
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import msgspec

from evidence_board.events import Witness
from tasks.fs.editable import matches
from tasks.fs.folders import is_plain
from tasks.fs.places import from_folder, from_top
from tasks.spec.load import Task
from verifier.behaviour.inputs.answers import Answer, How, Input
from verifier.execution.cases import Case
from verifier.execution.written_files import FOLDER

_SHOWN = 120
_LONGEST_PRINTF = 1000
_REPEATS = re.compile(rb"(.{1,120}?)\1{15,}", re.DOTALL)
_ESCAPES = {ord("\n"): r"\n", ord("\t"): r"\t", ord("\r"): r"\r", ord("\\"): "\\\\", ord("%"): "%%"}
_LINKS_ITS_CASE = re.compile(r'mkdir -p (.+?) && ln -s(?:f "\$WAGGLE_INPUT"/\* \1|fn "\$WAGGLE_INPUT" \1(/case)) && ')
"""How `init` begins a command that looks for its inputs where they used to lie."""


class _Replay(msgspec.Struct, frozen=True):
    case: str
    packed_files: dict[str, bytes]
    has_the_rest: bool


def witness_of(task: Task, given: Input, how: How, old: Answer, new: Answer) -> Witness:
    packed = {name: gzip.compress(content, mtime=0) for name, content in given.files.items()}
    replay = msgspec.json.encode(_Replay(given.case.name, packed, given.has_the_rest)).decode()
    of_calls = task.spec.metric.measure.times_calls
    place = _place_of(_first_that_differs(old, new), task.spec.run.folder)
    shows = [f"cat {place}"] if how == "files" and not of_calls else []
    text = "\n".join(["(", *_shell(task, given), *shows, ")"])
    was, now = _described(old, new, how, of_calls), _described(new, old, how, of_calls)
    return Witness(kind="input", name=f"input/{how}", text=text, old=was, new=now, replay=replay)


def input_in(witness: Witness, cases: Sequence[Case]) -> Input | None:
    """Return the witness's input, unless it is not one of these cases'."""
    try:
        replay = msgspec.json.decode(witness.replay, type=_Replay)
    except msgspec.DecodeError:
        return None
    case = next((each for each in cases if each.name == replay.case), None)
    if case is None or any(
        {"", ".", ".."} & set(name.split("/")) or not is_plain(name) for name in replay.packed_files
    ):
        return None
    files = {name: gzip.decompress(packed) for name, packed in replay.packed_files.items()}
    return Input(case, files, replay.has_the_rest)


def _shell(task: Task, given: Input) -> Iterator[str]:
    """Nothing of the user's is overwritten by these lines, when they are pasted in the built project."""
    spec, command, folder = task.spec, task.spec.run.command, '"$WAGGLE_INPUT"/'
    if spec.holds_out_cases and spec.metric.measure.times_calls:
        frames = b"".join(struct.pack("<Q", len(content)) + content for _, content in sorted(given.files.items()))
        yield f'calls=$(mktemp); {printing(frames)} > "$calls"'
        yield f'({command}) 3< "$calls" 4>&1 | od -c'
        return
    if not spec.holds_out_cases:
        folder = ""
        yield _in_a_copy(spec.run.folder)
    elif linked := _LINKS_ITS_CASE.match(command):
        command, folder = command[linked.end() :], f"{linked[1]}{linked[2] or ''}/"
        yield _in_a_copy(spec.run.folder)
        yield _without_other_inputs(task, linked[1], "" if linked[2] else PurePosixPath(given.case.name).suffix)
        yield f"mkdir -p {folder}"
    else:
        yield 'export WAGGLE_INPUT="$(mktemp -d)"'
    if spec.holds_out_cases and given.has_the_rest:
        yield f"# Copy the files of case {given.case.name!r} into {folder} first."
    for name, content in given.files.items():
        if folder and "/" in name:
            yield f"mkdir -p {folder}{shlex.quote(name.rpartition('/')[0])}"
        yield f"{printing(content)} > {folder}{shlex.quote(name if folder else from_folder(spec.run.folder, name))}"
    if spec.judge.benchmarks:
        variables = spec.judge.variables_of(given.case.name)
        yield " ".join(["export", *(f"{name}={shlex.quote(value)}" for name, value in variables.items())])
    if "WAGGLE_OUTPUT" in command or any(b"WAGGLE_OUTPUT" in content for content, _ in task.workspace.values()):
        yield 'export WAGGLE_OUTPUT="$(mktemp -d)"; echo "It writes to $WAGGLE_OUTPUT" >&2'
    yield command


def _in_a_copy(start: str) -> str:
    return f'copy=$(mktemp -d); cp -RL {from_folder(start, "")} "$copy"; cd {_copy_of(start)} || exit'


def _copy_of(start: str) -> str:
    return f'"$copy"/{shlex.quote(start)}' if start else '"$copy"'


def _without_other_inputs(task: Task, home: str, suffix: str) -> str:
    pattern = from_top(task.spec.run.folder, f"{shlex.split(home)[0]}/*{suffix}")
    if any(matches(pattern, name) for name in task.workspace):
        return f"# Take the other inputs out of {home}/ first."
    return f"rm -rf {_copy_of(task.spec.run.folder)}/{home}/*{shlex.quote(suffix) if suffix else ''}"


def printing(content: bytes) -> str:
    """Return a command that prints these bytes, in any POSIX shell."""
    steps, done = [], 0
    for found in _REPEATS.finditer(content):
        if len(found[0]) > _SHOWN:
            steps += [_printf(content[done : found.start()])] if found.start() > done else []
            steps.append(f"{_printf(found[1])[:-1]}%.0s' $(seq {len(found[0]) // len(found[1])})")
            done = found.end()
    if content[done:] or not steps:
        steps.append(_printf(content[done:]))
    command = steps[0] if len(steps) == 1 else f"{{ {'; '.join(steps)}; }}"
    if len(command) <= _LONGEST_PRINTF:
        return command
    packed = f"echo {base64.b64encode(gzip.compress(content, mtime=0)).decode()} | base64 -d | gzip -d"
    return min(command, packed, key=len)


def _printf(content: bytes) -> str:
    text = "".join(
        _ESCAPES.get(byte) or (chr(byte) if 32 <= byte < 127 and byte != ord("'") else f"\\{byte:03o}")
        for byte in content
    )
    return f"printf {'-- ' if text.startswith('-') else ''}'{text}'"


def _described(answer: Answer, other: Answer, how: How, of_calls: bool) -> str:
    if answer.failure:
        return answer.failure
    if answer.is_too_large:
        return "printed or wrote megabytes"
    if how == "status":
        return f"succeeded, and printed {_excerpt(answer.printed, b'')}" if answer.printed else "succeeded"
    if how == "output" and not of_calls:
        return f"printed {_excerpt(answer.printed, other.printed)}"
    name = _first_that_differs(answer, other)
    shown = name.removeprefix(f"{FOLDER}/")
    if name not in answer.written:
        return f"did not write {shown!r}"
    excerpt = _excerpt(answer.written[name], other.written.get(name, b""))
    return f"returned {excerpt}" if of_calls else f"wrote {excerpt} to {shown!r}"


def _first_that_differs(one: Answer, other: Answer) -> str:
    names = one.written.keys() | other.written.keys()
    return min((each for each in names if one.written.get(each) != other.written.get(each)), default="")


def _place_of(written: str, start: str) -> str:
    inside = written.removeprefix(f"{FOLDER}/")
    return (
        shlex.quote(f"./{from_folder(start, inside)}")
        if inside != written
        else f'"$WAGGLE_OUTPUT"/{shlex.quote(written)}'
    )


def _excerpt(content: bytes, other: bytes) -> str:
    """Show the part around the first byte that differs."""
    pairs = enumerate(zip(content, other, strict=False))
    shared = next((place for place, (ours, theirs) in pairs if ours != theirs), min(len(content), len(other)))
    start = 0 if shared < _SHOWN // 2 else shared - _SHOWN // 3
    part = content[start : start + _SHOWN]
    try:
        shown = repr(part.decode())
    except UnicodeDecodeError:
        shown = repr(part)
    return f"{'…' if start else ''}{shown}{'…' if start + _SHOWN < len(content) else ''}"
