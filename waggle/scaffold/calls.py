"""Times the calls of one function, on inputs that a generator of the user's makes."""

import math
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tasks.drivers.waggle_calls import plain, plain_reader
from tasks.fs.editable import is_editable
from tasks.fs.places import from_folder, from_top
from tasks.fs.stand_ins import without_links
from tasks.sandbox.base import Sandbox
from tasks.units import show_duration
from waggle.errors import BadInput
from waggle.scaffold.draft import SECONDS_A_CALL, Draft, changed
from waggle.scaffold.place import locate
from waggle.scaffold.sources import read_sources
from waggle.scaffold.trial import trial

FEWEST_CALLS = 3
_MOST_CALLS = 30
_SECONDS_OF_CALLS = 0.05
"""A process is timed for about this long. Its luck lasts as long as it does, so more processes beat more calls."""
_BYTES_OF_CALLS = 2**26
_DOING_NOTHING = "python -m waggle_calls waggle_calls.names:nothing"
SHORTEST_CALL = 0.0005
_SPARE_TIME = 5
"""A process may take this many times as long as the baseline's did."""


@dataclass(frozen=True)
class Function:
    """The Python function `call`, or without one the calls of the draft's command, which is then a driver."""

    root: Path
    call: str | None
    make_input: str

    def added_to(self, draft: Draft, sandbox: Sandbox) -> Draft:
        draft, make_input = with_file(draft, self.root, "--make-input", self.make_input)
        if call := self.call:
            draft, call = with_file(draft, self.root, "--call", call)
            draft = replace(draft, run=changed(draft.run, command=f"python -m waggle_calls {shlex.quote(call)}"))
            file = call.rpartition(":")[0]
            if file == make_input.rpartition(":")[0] and is_editable(from_top(draft.run.folder, file), draft.editable):
                draft = draft.noting(
                    f"Agents may change {file}. If the timed function is a wrapper, narrow `editable`."
                )
        draft = replace(
            draft,
            description=f"Make each call of `{call or draft.run.command}` faster, on inputs like those of "
            f"`{make_input}`. Start-up and the first call are not timed, and no input comes twice. It must return what "
            "it does now, and leave its argument as it does now. The code must stay correct for every input, and fit "
            "to merge.",
            metric=SECONDS_A_CALL,
            # The generator gets a copy of the project, so that it runs the same code whatever agents change.
            judge_files=without_links(draft.workspace),
        )

        def with_calls(draft: Draft, count: int) -> Draft:
            cases = (
                f"python -m waggle_calls.make_inputs {shlex.quote(make_input)} {count + 1}{'' if call else ' --raw'}"
            )
            return replace(draft, judge=changed(draft.judge, cases=cases, confine_cases=True))

        draft = with_calls(draft, FEWEST_CALLS)
        seen = trial(draft, sandbox)
        if call:
            draft = _require_a_result(draft, call, seen.written, sandbox)
        if (seconds := seen.score - seen.driver) < SHORTEST_CALL:
            raise BadInput(
                f"a call takes under {show_duration(SHORTEST_CALL)}, which is too short to time. Have {make_input} "
                "make a larger input, or a list of inputs for a wrapper that calls the function on each."
            )
        count = calls_for(seconds, seen.largest)
        draft = with_calls(draft, count).noting(
            f"Each process makes {count} timed calls of about {show_duration(seconds)}. Its start "
            f"({show_duration(seen.start_up)}) and a first call to warm up are not timed."
        )
        return with_time_for(draft, seen.start_up + seen.first_call + count * seen.score)


def with_time_for(draft: Draft, seconds: float) -> Draft:
    """Raise the time limit, if a process of the baseline that takes this long needs that."""
    return replace(draft, run=changed(draft.run, timeout=max(draft.run.timeout, math.ceil(_SPARE_TIME * seconds))))


def calls_for(seconds: float, size: int) -> int:
    """Return how many timed calls a process should make, if each takes this long and this many bytes."""
    return max(min(round(_SECONDS_OF_CALLS / seconds), _MOST_CALLS, _BYTES_OF_CALLS // max(size, 1)), FEWEST_CALLS)


def returned_in(results: Sequence[bytes]) -> set[bytes]:
    """Return the different values that the calls returned, apart from what they did to their arguments."""
    return {b"".join(plain.write(plain_reader.read(each)["result"])) for each in results}


def _require_a_result(draft: Draft, call: str, results: Sequence[bytes], sandbox: Sandbox) -> Draft:
    """Refuse a function whose results are those of one that does nothing."""
    if results == trial(replace(draft, run=changed(draft.run, command=_DOING_NOTHING)), sandbox).written:
        raise BadInput(
            f"{call} returns nothing and leaves its argument alone, so doing nothing would be valid. Time a wrapper "
            "that returns what it prints, writes or builds."
        )
    returned = returned_in(results)
    if len(returned) == 1 and plain_reader.read(returned.pop()) is not None:
        return draft.noting(
            f"{call} returned the same for {len(results)} inputs, so a constant may pass; vary them more."
        )
    return draft


def needs_another_file(draft: Draft, root: Path, name: str) -> bool:
    """Return whether the function is in a file that git ignores, that is withheld, or that lies elsewhere."""
    if (workspace := with_file(draft, root, "the function", name)[0].workspace) is draft.workspace:
        return False
    # A proof's base may lack a file that has come with the change.
    own = {content for content, _ in read_sources(locate(root).top, root / ".waggle", []).values()}
    return any(workspace[new][0] not in own for new in workspace.keys() - draft.workspace.keys())


def with_file(draft: Draft, root: Path, flag: str, name: str) -> tuple[Draft, str]:
    """Check a function's name. If it names a file that the project lacks, copy that file into the workspace."""
    place, _, function = name.strip().removesuffix("()").replace("::", ":").rpartition(":")
    if not place or not re.fullmatch(r"\w+(\.\w+)*", function):
        raise BadInput(f"{flag} {name} names no function; write package.module:function or file.py:function.")
    if not place.endswith(".py"):
        return draft, f"{place}:{function}"
    found = [path for base in (root, Path()) if (path := base / os.path.expanduser(place)).is_file()]
    if not found:
        raise BadInput(f"{flag} {name}: there is no file {place}, in {root} or here; correct its path.")
    folder = draft.run.folder
    inside = from_top(folder, os.path.relpath(found[0].resolve(), root.resolve()))
    if inside.startswith("../") and not from_top(folder, os.path.relpath(found[0], root)).startswith("../"):
        raise BadInput(f"{flag} {name}: a link leads out of the project; if you mean {found[0].resolve()}, name that.")
    if inside in draft.workspace:
        return draft, f"{from_folder(folder, inside)}:{function}"
    file, copy = (found[0].read_bytes(), False), from_top(folder, found[0].name)
    if draft.workspace.get(copy, file) != file:
        raise BadInput(f"{flag} {name}: the project has another {found[0].name}; rename yours.")
    return replace(draft, workspace={**draft.workspace, copy: file}), f"{found[0].name}:{function}"
