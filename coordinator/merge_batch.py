"""Makes the snapshot of a batch: its changes, merged one after the other into the snapshot that it builds on."""

from collections.abc import Mapping

from evidence_board import events as ev
from evidence_board.snapshots import Files, pack
from tasks.fs.merge import merge

_PATHS_NAMED = 10


def snapshots_needed(batch: ev.BatchOpened) -> list[str]:
    return list(dict.fromkeys([batch.onto, *(name for part in batch.parts for name in (part.base, part.snapshot))]))


def merge_batch(batch: ev.BatchOpened, snapshots: Mapping[str, Files]) -> tuple[ev.BatchMerged, Files]:
    """Merge the batch's changes in order, leaving out those that do not fit. Return the event and the merged files."""
    files = onto = snapshots[batch.onto]
    changes: list[str] = []
    contained: list[str] = []
    conflicts: dict[str, tuple[str, ...]] = {}
    for part in batch.parts:
        base, theirs = snapshots[part.base], snapshots[part.snapshot]
        together = merge(base, files, theirs)
        if not together.conflicts and together.files != files:
            files = together.files
            changes.append(part.change)
            continue
        # Its author is told only of a conflict with `onto`. One with a fellow passenger may never come about.
        alone = merge(base, onto, theirs)
        if alone.conflicts:
            conflicts[part.change] = tuple(dict.fromkeys(each.path for each in alone.conflicts))[:_PATHS_NAMED]
        elif alone.files == onto:
            contained.append(part.change)
    merged = ev.BatchMerged(
        id=f"merged:{batch.id}",
        batch=batch.id,
        snapshot=pack(files)[0],
        changes=tuple(changes),
        conflicts=conflicts,
        contained=tuple(contained),
    )
    return merged, files
