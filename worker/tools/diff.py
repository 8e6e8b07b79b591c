"""Defines the `diff` tool, which compares an agent's files with a snapshot, or two snapshots."""

from collections.abc import Iterator

from anyio import to_thread

from tasks.fs.diff import unified_diff
from tasks.fs.folders import Files
from worker.runtime.workspace import ToolError, Workspace, lines_of
from worker.tools.reading import Glob, fits
from worker.tools.shell import KEPT, SHOWN, both_ends
from worker.tools.swarm import find_snapshot
from worker.tools.tool import Output, Tool


class Diff(Tool):
    """Compare snapshot `old` (default: `champion`) with snapshot `new` (default: your editable files)."""

    old: str = "champion"
    new: str | None = None
    path: Glob = "**"

    async def run(self, workspace: Workspace) -> Output:
        agent = workspace.agent
        old = await agent.files_of(find_snapshot(agent, self.old))
        new = await agent.files_of(find_snapshot(agent, self.new)) if self.new else (await workspace.capture()).files
        if not any(fits(self.path, name) for name in (*old, *new)):
            raise ToolError(f"{self.path} matches no editable file")
        text = await to_thread.run_sync("\n".join, lines_of_patch(old, new, self.path))
        printable = both_ends(text, KEPT).encode(errors="replace").decode()
        return Output(workspace.observations.shorten(printable, SHOWN) or "No difference.")


def lines_of_patch(old: Files, new: Files, path: str = "**") -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) == new.get(name) or not fits(path, name):
            continue
        before, after = (files.get(name, (b"", False))[0] for files in (old, new))
        if before == after or b"\0" in before + after:
            yield f"{name} differs, but not in its lines"
            continue
        left, right = (name if name in files else "/dev/null" for files in (old, new))
        lines = unified_diff(lines_of(before), lines_of(after), left, right)
        yield from (line.rstrip("\r\n") for line in lines)
