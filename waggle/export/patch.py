"""Writes the difference between the baseline and a snapshot as a patch that git can apply."""

from evidence_board.disk.run_folder import RunFolder
from evidence_board.state.run_state import RunState
from tasks.fs.folders import Files, scratch, write_files
from tasks.spec.task_toml import Spec
from waggle.git import git


def make_patch(folder: RunFolder, state: RunState, spec: Spec, snapshot: str) -> bytes:
    sides: dict[str, Files] = {"a": folder.objects.get_files(state.task.baseline)}
    sides["b"] = folder.objects.get_files(snapshot)
    with scratch() as place:
        for side, files in sides.items():
            write_files(place / side / spec.patch_prefix, files)
        options = "--no-index", "--no-prefix", "--no-renames", "--binary"
        return git("diff", *options, "a", "b", cwd=place, plain=True, statuses=(0, 1))
