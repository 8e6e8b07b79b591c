"""Reads what `waggle run --from` takes over from an earlier run."""

from dataclasses import dataclass

from evidence_board import events as ev
from evidence_board import snapshots
from evidence_board.disk.run_folder import RunFolder
from evidence_board.fold.dispatch import fold
from evidence_board.state.run_state import RunState
from tasks.errors import RefusedFile
from tasks.fs.editable import check_snapshot
from tasks.fs.folders import Files
from tasks.fs.merge import merge
from tasks.spec.load import Task
from waggle.console import warn
from waggle.errors import BadInput

MOST_POSTS = 20


@dataclass(frozen=True)
class EarlierRun:
    warm_start: ev.WarmStart
    files: Files
    secret: bytes | None
    """The earlier run's secret, if the new run must split its inputs into the same sets of cases."""


def read_earlier_run(folder: RunFolder, task: Task) -> EarlierRun:
    state = fold(folder.events())
    run, files = state.opened.run, folder.objects.get_files(state.champion.snapshot)
    # The task's files may have changed since, and the champion as it stands would undo that.
    files, conflicts = merge(folder.objects.get_files(state.task.baseline), files, task.baseline)
    try:
        check_snapshot(files, task.spec.editable)
    except RefusedFile as problem:
        raise BadInput(
            f"the champion of {run} does not fit this task: {problem}. Name a run of the same task."
        ) from None
    if conflicts:
        raise BadInput(
            f"{conflicts[0].path} has changed since {run}, in a place that its champion changes too; "
            "undo that, or leave out --from."
        )
    secret = None
    if task.spec.judge.inputs and folder.private_objects.path(state.task.secret).exists():
        secret = folder.private_objects.get(state.task.secret)
        warn(f"the sealed inputs are those of {run}, since there are no others")
    elif task.spec.judge.inputs:
        raise BadInput(
            f"without {folder.private} the inputs would be dealt anew, and {run} may have seen the sealed ones; "
            "copy that folder too, or leave out --from."
        )
    return EarlierRun(ev.WarmStart(run=run, snapshot=snapshots.pack(files)[0], posts=_posts(state)), files, secret)


def _posts(state: RunState) -> tuple[tuple[ev.PostKind, str], ...]:
    """Return the latest findings and dead ends. An author's summary of a promotion counts as a finding."""
    entries = sorted((entry for group in state.groups.values() for entry in group.board), key=lambda entry: entry.seq)
    kinds: dict[str, ev.PostKind] = {"finding": "finding", "promotion": "finding", "dead_end": "dead_end"}
    posts = dict.fromkeys((kinds[entry.kind], entry.claim) for entry in entries if entry.kind in kinds and entry.claim)
    return tuple(posts)[-MOST_POSTS:]
