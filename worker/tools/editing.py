"""Defines the tools that change files: `write` and `edit`."""

import itertools
import os
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from tasks.fs.editable import MAX_FILE_SIZE, is_editable
from worker.llm.arguments import Arguments
from worker.runtime.workspace import SCRIPTS, ToolError, Workspace
from worker.tools.overlaps import tell_overlaps
from worker.tools.tool import Output, Tool


class Write(Tool):
    """Create a file, or replace its whole content."""

    path: str
    content: Annotated[str, Field(max_length=MAX_FILE_SIZE)]

    async def run(self, workspace: Workspace) -> Output:
        before, executable = workspace.read(self.path) if os.path.lexists(workspace.locate(self.path)) else (b"", False)
        workspace.write(self.path, after := self.content.encode(), executable)
        return Output(f"Wrote {self.path}.{await remarks(workspace, self.path, before, after)}")


class Replacement(Arguments):
    old: str
    through: str | None = None
    new: str


class Edit(Tool):
    """Replace text in a file. Each `old` must occur exactly once. For a long stretch, give only its start as `old`,
    and its end as `through`, whose first match after `old` ends it. The edits apply together or not at all."""

    path: str
    edits: Annotated[list[Replacement], Field(min_length=1)]

    async def run(self, workspace: Workspace) -> Output:
        before, executable = workspace.read(self.path)
        after = replace_all(before, self.edits)
        if after == before:
            raise ToolError("these edits change nothing")
        workspace.write(self.path, after, executable)
        return Output(f"Edited {self.path}.{await remarks(workspace, self.path, before, after)}")


def replace_all(content: bytes, edits: Sequence[Replacement]) -> bytes:
    """Apply all the replacements, or raise `ToolError`. Work on bytes, so that all else stays exactly as it was."""
    crlf = 0 < content.count(b"\r\n") == content.count(b"\n")

    def as_in_file(text: str) -> bytes:
        return (text.replace("\r\n", "\n").replace("\n", "\r\n") if crlf else text).encode()

    spans = []
    for number, edit in enumerate(edits, start=1):
        old = as_in_file(edit.old)
        start = content.find(old)
        if start < 0 or not old:
            raise ToolError(f"edit {number}: `old` is not in the file; read the file again. Nothing was changed")
        if content.find(old, start + 1) >= 0:
            raise ToolError(f"edit {number}: `old` occurs more than once; add text around it. Nothing was changed")
        end = start + len(old)
        if edit.through:
            if (last := content.find(through := as_in_file(edit.through), end)) < 0:
                raise ToolError(f"edit {number}: `through` does not come after `old`. Nothing was changed")
            end = last + len(through)
        spans.append((start, end, as_in_file(edit.new)))
    spans.sort()
    if any(later[0] < earlier[1] for earlier, later in itertools.pairwise(spans)):
        raise ToolError("two edits overlap; make them one. Nothing was changed")
    for start, end, new in reversed(spans):
        content = content[:start] + new + content[end:]
    return content


async def remarks(workspace: Workspace, path: str, before: bytes, after: bytes) -> str:
    """Return what the agent should hear of an edit: that the file is not editable, or that others edit there too."""
    name = str(workspace.locate(path).relative_to(workspace.path))
    if workspace.selection.takes(name) or name.startswith(f"{SCRIPTS}/"):
        return await tell_overlaps(workspace, name, before, after)
    if is_editable(name, workspace.selection.patterns):
        return " It is a backup, or git ignores it, or the build makes it, so no snapshot will hold it."
    return " It is not editable, so no snapshot will hold it."
