"""Moves an agent's folder to another snapshot, or brings it up to date with one. No work is lost on the way."""

from anyio import to_thread

from evidence_board import snapshots
from evidence_board.events import Editing
from evidence_board.state.board import SHORT_ID
from tasks.fs.capture import salvage
from tasks.fs.folders import Files
from tasks.fs.merge import Conflict, merge
from worker.runtime.workspace import Workspace

_CONFLICTS_SHOWN, _SIDE_SHOWN = 6, 1200


async def replace_files(workspace: Workspace, snapshot: str) -> str:
    """Save the agent's edits, and replace its editable files with the snapshot's. Return what to tell the agent."""
    before, unsaved = await _save(workspace)
    await _put(workspace, await workspace.agent.files_of(snapshot), snapshot)
    if workspace.editing:
        workspace.editing = []
        await workspace.agent.run.log.append(Editing(lines=()), workspace.agent.name)
    kept = f" Your unsaved edits are kept as snapshot {before[:SHORT_ID]}." if unsaved else ""
    return f"Your editable files are now snapshot {snapshot[:SHORT_ID]}.{kept}"


async def rebase(workspace: Workspace, onto: str) -> str:
    """Take the snapshot, and make the agent's own changes again on top of it. Return what to tell the agent."""
    agent, (before, _) = workspace.agent, await _save(workspace)
    queue = agent.state.queue
    shared = set(queue.lineage(onto)) | (queue.landed.keys() if onto == agent.state.champion.snapshot else set())
    base = next((each for each in reversed(workspace.history) if each in shared), workspace.history[0])
    original, ours, theirs = [await agent.files_of(name) for name in (base, onto, before)]
    merged = await to_thread.run_sync(merge, original, ours, theirs)
    await _put(workspace, merged.files, onto)
    told = f"Your editable files are now snapshot {onto[:SHORT_ID]}, with your own changes on top"
    if not merged.conflicts:
        return f"{told}."
    lines = [
        f"{told}, except in these places, where your files now have its version. Put back what you still want of "
        f"yours, and submit again. Your files as they were are snapshot://{before[:SHORT_ID]}.",
        *map(_show, merged.conflicts[:_CONFLICTS_SHOWN]),
    ]
    if (more := len(merged.conflicts) - _CONFLICTS_SHOWN) > 0:
        lines.append(f"({more} more)")
    return "\n".join(lines)


async def _save(workspace: Workspace) -> tuple[str, bool]:
    """Save the editable files unless they are in the history. Return their snapshot, and whether it was new."""
    files = await to_thread.run_sync(salvage, workspace.path, workspace.selection)
    name = snapshots.pack(files)[0]
    unsaved = name not in workspace.history
    if unsaved:
        await workspace.agent.save(files, workspace.parent)
    return name, unsaved


async def _put(workspace: Workspace, files: Files, origin: str) -> None:
    await to_thread.run_sync(workspace.replace_editable, files)
    workspace.begin_at(origin)


def _show(conflict: Conflict) -> str:
    if not conflict.line:
        return f"{conflict.path}: the whole file"
    now, yours = (_clipped(side) for side in (conflict.ours, conflict.theirs))
    return f"{conflict.path}, line {conflict.line}:\n<<<<<<< now\n{now}=======\n{yours}>>>>>>> yours"


def _clipped(side: bytes) -> str:
    text = side.decode(errors="replace").rstrip("\r\n")
    if not text:
        return ""
    return text[:_SIDE_SHOWN] + ("…\n" if text[_SIDE_SHOWN:] else "\n")
