"""Implements Hashline: each line is shown with a short anchor, and an edit names anchors instead of the old text."""

import itertools
import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from evidence_board.transcripts import Call
from worker.harness.context import Context
from worker.harness.mechanism import Mechanism, Services
from worker.llm.arguments import Arguments, arguments_of
from worker.llm.tokens import CHARACTERS_PER_TOKEN
from worker.runtime.anchors import FileAnchors, Splice, anchor, number_in
from worker.runtime.observations import split_lines
from worker.runtime.workspace import ToolError, Workspace, lines_of
from worker.tools.editing import Write, remarks
from worker.tools.reading import Grep, Read
from worker.tools.tool import Output, Tool, Tools

ANCHOR = re.compile(r"^\d+:[a-z]{4}\|", re.MULTILINE)

_NUMBERED = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
"""Claude Code numbers the lines of a read like this. Anchors would take the numbers' place."""
_BOM = b"\xef\xbb\xbf"
_AROUND = 2
_SHOWN_AT_EACH_END = 15


class LineEdit(Arguments):
    start: str
    end: str | None = None
    text: str
    where: Literal["replace", "before", "after"] = "replace"


class Stale(ToolError):
    """The lines at `indexes` are no longer as the agent saw them, so the edit is refused."""

    def __init__(self, indexes: list[int]) -> None:
        super().__init__(f"line {indexes[0] + 1} is not as you saw it. Nothing was changed")
        self.indexes = indexes


class Edited(NamedTuple):
    """Holds a file after `apply_edits`, and what the edits changed."""

    content: bytes
    splices: list[Splice]
    removed: int
    """The edits removed this many characters."""


def apply_edits(content: bytes, edits: Sequence[LineEdit], anchors: FileAnchors) -> Edited:
    """Apply all the edits, or raise `ToolError`."""
    anchors.look_at(lines := lines_of(content))
    spans = sorted(((*_span(edit, anchors), edit.text) for edit in edits), key=lambda span: span[:2])
    if any(later[0] < earlier[1] for earlier, later in itertools.pairwise(spans)):
        raise ToolError("two edits overlap; make them one. Nothing was changed")
    newline = "\r\n" if 2 * content.count(b"\r\n") > content.count(b"\n") else "\n"
    lacks_final_newline = not lines[-1].endswith("\n")
    ended = [*lines[:-1], lines[-1] + newline] if lacks_final_newline else lines
    result: list[str] = []
    splices, done = [], 0
    for start, end, text in spans:
        _refuse_anchors(text)
        result += ended[done:start]
        new = [line.removesuffix("\n").removesuffix("\r") + newline for line in split_lines(text)]
        splices.append(Splice(range(start, end), range(len(result), len(result) + len(new))))
        result += new
        done = end
    text = "".join(result + ended[done:])
    if lacks_final_newline:
        text = text.removesuffix(newline if text.endswith(newline) else "\n")
    removed = sum(len(line) for start, end, _ in spans for line in lines[start:end])
    return Edited((_BOM if content.startswith(_BOM) else b"") + text.encode(errors="surrogateescape"), splices, removed)


def _span(edit: LineEdit, anchors: FileAnchors) -> tuple[int, int]:
    """Check the edit's anchors, and return the start and end of the slice of lines that it replaces."""
    names = [text.partition("|")[0].strip() for text in (edit.start, edit.end or edit.start)]
    if not all(re.fullmatch(r"[1-9]\d{0,8}:[a-z]{4}", name) for name in names):
        raise ToolError("`start` and `end` are anchors as `read` shows them, such as 12:abcd. Nothing was changed")
    first, last = map(anchors.find, names)
    if first is None or last is None:
        raise Stale([number_in(name) for name in names if anchors.find(name) is None])
    if last < first:
        raise ToolError("`end` comes before `start`. Nothing was changed")
    if stale := anchors.changed_unseen(range(first + 1, last)):
        raise Stale(stale)
    return {"replace": (first, last + 1), "before": (first, first), "after": (last + 1, last + 1)}[edit.where]


def _refuse_anchors(text: str) -> None:
    if ANCHOR.search(text):
        raise ToolError("the new text has anchors in it; give the lines without them. Nothing was changed")


def _anchored(workspace: Workspace, path: str, lines: Sequence[str], index: int) -> str:
    """Return the anchor to show before a line, and remember that the agent has seen that line."""
    anchors = workspace.anchors[workspace.locate(path)]
    anchors.look_at(lines)
    return f"{anchors.show(index)}|"


def lines_to_show(length: int, places: Sequence[range]) -> list[int]:
    """Return the indexes of the lines in and around these places, in a file of this length."""
    wanted: set[int] = set()
    for place in places:
        near = range(max(min(place.start, length) - _AROUND, 0), min(place.stop + _AROUND, length))
        wanted |= {*near[:_SHOWN_AT_EACH_END], *near[-_SHOWN_AT_EACH_END:]}
    return sorted(wanted)


def _excerpt(workspace: Workspace, path: str, lines: Sequence[str], places: Sequence[range]) -> str:
    return "\n".join(
        _anchored(workspace, path, lines, index) + lines[index].rstrip("\r\n")[:200]
        for index in lines_to_show(len(lines), places)
    )


class AnchoredRead(Read):
    __doc__ = f"{Read.description()} A file's lines begin with an anchor for `edit`, as in `12:abcd|`."

    def label(self, workspace: Workspace, lines: Sequence[str], index: int) -> str:
        return _anchored(workspace, self.path, lines, index)


class AnchoredGrep(Grep):
    __doc__ = Grep.__doc__

    def label(self, workspace: Workspace, path: str, lines: Sequence[str], index: int) -> str:
        return _anchored(workspace, path, lines, index)


class CheckedWrite(Write):
    __doc__ = Write.__doc__

    async def run(self, workspace: Workspace) -> Output:
        _refuse_anchors(self.content)
        path = workspace.locate(self.path)
        if path not in workspace.anchors:
            return await super().run(workspace)
        old = lines_of(workspace.read(self.path)[0]) if path.exists() else []
        output, new = await super().run(workspace), lines_of(self.content.encode())
        workspace.anchors[path].look_at(old)
        workspace.anchors[path].follow(new, [Splice(range(len(old)), range(len(new)))])
        return output


class AnchoredEdit(Tool):
    """Replace the lines from anchor `start` to anchor `end` with `text` (empty deletes them), or insert it `before` or
    `after` them. Anchors stay valid through your own edits. The edits apply together or not at all."""

    path: str
    edits: Annotated[list[LineEdit], Field(min_length=1)]

    async def run(self, workspace: Workspace) -> Output:
        before, executable = workspace.read(self.path)
        if not lines_of(before):
            raise ToolError(f"{self.path} is empty; use `write`")
        anchors = workspace.anchors[workspace.locate(self.path)]
        try:
            edited = apply_edits(before, self.edits, anchors)
        except Stale as stale:
            now = _excerpt(
                workspace, self.path, lines_of(before), [range(index - 1, index + 2) for index in stale.indexes[:10]]
            )
            raise ToolError(f"{stale}. There, the file is now:\n{now}\nUse these anchors, or read it again") from None
        if edited.content == before:
            raise ToolError("these edits change nothing")
        workspace.write(self.path, edited.content, executable)
        anchors.follow(new := lines_of(edited.content), edited.splices)
        excerpt = _excerpt(workspace, self.path, new, [splice.new for splice in edited.splices])
        told = await remarks(workspace, self.path, before, edited.content)
        return Output(f"Edited {self.path}.{told}\n{excerpt}", characters_not_retyped=edited.removed)


class Hashline(Mechanism):
    name = "hashline"

    def offer(self, tools: Tools) -> Tools:
        return {**tools, "read": AnchoredRead, "grep": AnchoredGrep, "write": CheckedWrite, "edit": AnchoredEdit}

    def as_if_offered(self, call: Call, text: str) -> str:
        if call.name != "read" or "://" in str(arguments_of(call).get("path")):
            return text
        lines = split_lines(_NUMBERED.sub("", text))
        return "".join(f"{anchor(lines, index)}|{line}" for index, line in enumerate(lines))

    async def after_tool(self, context: Context, services: Services, call: Call, output: Output) -> Output:
        untyped = output.characters_not_retyped / CHARACTERS_PER_TOKEN
        context.credit(self.name, untyped, untyped * context.price.output / 1e6)
        if anchors := sum(map(len, ANCHOR.findall(output.whole))):
            context.spare_on_entry(self.name, untyped - anchors / CHARACTERS_PER_TOKEN)
        return output
