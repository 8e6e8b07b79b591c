"""Finds what an agent is working with, which no mechanism may take out of its context.

That is the latest text of each file in use, and the latest failure, profile and evaluation. The latest text of a file
is the last views of it, or its last whole writing, with the edits since.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from evidence_board.transcripts import Call, Reply, Result
from worker.harness.context import PACKED, Context
from worker.harness.file_uses import FileUse, file_uses
from worker.llm.tokens import tokens_in
from worker.tools.tool import Evidence, Output

RECENT_TURNS = 6
"""A file is in use if a call has named it in this many turns."""
LATEST_VIEWED, LATEST_EDITED = 2, 2
"""However long ago it was, so are this many of the editable files that were last viewed, and last edited."""
SHARE_OF_WINDOW = 0.2
"""The files take at most this share of the window. Their views come first, and then the edits since."""
_CUT_SHORT = re.compile(r"go on with line=(\d+)\]$|characters left out|<elided_chars>|\[Showing lines")
_PROFILER = re.compile(
    r"(?i)profil|py-spy|pyinstrument|\bperf (?:report|annotate|stat)|grind|gprof|pprof|--(?:cpu-)?prof\b"
)
_FAILED = re.compile(r"^(?:Traceback \(|FAILED\b|--- FAIL|error\b)|: error\b", re.MULTILINE)
_TELLS_SOMETHING = 200
"""A shorter output, such as that of a search with no match, does not take the place of the latest failure."""


@dataclass
class WorkingSet:
    kept: set[int] = field(default_factory=set)
    """The items at these places in the context must stay as they are."""
    superseded: set[int] = field(default_factory=set)
    """The results at these places show text that a later item shows again, or has replaced."""


@dataclass
class _File:
    """Collects a file's latest text, from the newest call to the oldest."""

    texts: list[int] = field(default_factory=list)
    """The places of its views, and of the call that wrote it whole."""
    edits: list[int] = field(default_factory=list)
    later_edits: list[int] = field(default_factory=list)
    """Edits that join `edits` once an older view turns up, which they have outdated."""
    shown: list[tuple[Call, tuple[float, float] | None]] = field(default_factory=list)
    is_written: bool = False

    def covers(self, use: FileUse, call: Call) -> bool:
        """Return whether later items show all that this view did. A command shows no anchors, so it covers no read."""
        first, last = use.lines or (1, math.inf)
        return self.is_written or any(
            later.arguments == call.arguments or (lines and lines[0] <= first and last <= lines[1])
            for later, lines in self.shown
            if later.name in ("read", call.name)
        )

    def add(self, use: FileUse, result: Result, place: int, reply_place: int) -> None:
        if self.is_written or (use.kind == "view" and result.text.startswith(PACKED)):
            return
        if use.kind == "edit":
            self.later_edits += [reply_place, place]
            return
        self.edits, self.later_edits = self.edits + self.later_edits, []
        self.texts.append(place if use.kind == "view" else reply_place)
        self.is_written, lines = use.kind == "write", use.lines
        if lines and (cut := _CUT_SHORT.search(result.text)):
            lines = (lines[0], int(cut[1]) - 1) if cut[1] else None
        self.shown.append((result.call, lines))


def evidence_in(output: Output) -> Evidence | None:
    """Return the kind of evidence that a tool's output is, of which the latest stays in the context."""
    log = output.log
    if output.evidence or log is None or len(log.text) < _TELLS_SOMETHING:
        return output.evidence
    if log.failure or _FAILED.search(log.text):
        return "failure"
    return "profile" if _PROFILER.search(log.command) else None


def working_set(context: Context, is_editable: Callable[[str], bool]) -> WorkingSet:
    found, files = WorkingSet(), dict[str, _File]()
    viewed, edited = list[str](), list[str]()
    for place, reply_place, result in _results(context):
        if any(result.call is call for call in context.evidence.values()):
            found.kept.add(place)
        uses = () if result.text.startswith("Error") else file_uses(result.call)
        outdated = []
        for use in uses:
            file = files.setdefault(use.path, _File())
            latest = viewed if use.kind == "view" else edited
            if use.path not in latest and is_editable(use.path):
                latest.append(use.path)
            outdated.append(use.kind == "view" and file.covers(use, result.call))
            if not outdated[-1]:
                file.add(use, result, place, reply_place)
        if outdated and all(outdated):
            found.superseded.add(place)
    named = _recent_arguments(context)
    in_use = [*edited[:LATEST_EDITED], *viewed[:LATEST_VIEWED], *(path for path in files if _is_named(path, named))]
    room = SHARE_OF_WINDOW * context.window
    texts = [place for path in in_use for place in files[path].texts]
    for place in [*texts, *(place for path in in_use for place in files[path].edits)]:
        item = context.items[place]
        size = tokens_in(item) - (item.reasoning_tokens if isinstance(item, Reply) else 0)
        if place not in found.kept and size <= room:
            found.kept.add(place)
            room -= size
    return found


def _results(context: Context) -> Iterator[tuple[int, int, Result]]:
    """Yield each result, newest first, after its place and that of the reply that asked for it."""
    results, reply_place = [], context.head
    for place, item in enumerate(context.items[context.head :], context.head):
        if isinstance(item, Reply):
            reply_place = place
        elif isinstance(item, Result):
            results.append((place, reply_place, item))
    return reversed(results)


def _recent_arguments(context: Context) -> str:
    replies = [item for item in context.items[context.head :] if isinstance(item, Reply)][-RECENT_TURNS:]
    return "\n".join(call.arguments for reply in replies for call in reply.calls)


def _is_named(path: str, text: str) -> bool:
    return path in text and re.search(rf"(?<![\w-]){re.escape(path)}(?![\w-])", text) is not None
