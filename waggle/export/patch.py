"""Writes the difference between the baseline and a snapshot as a patch that git can apply."""

from pathlib import Path

from evidence_board.disk.run_folder import RunFolder
from evidence_board.state.run_state import RunState
from tasks.fs.folders import Files, scratch, write_files
from tasks.spec.task_toml import Spec
from waggle.errors import BadInput
from waggle.git import git
from waggle.runs.home import unlinked


def make_patch(folder: RunFolder, state: RunState, spec: Spec, snapshot: str) -> bytes:
    sides: dict[str, Files] = {"a": folder.objects.get_files(state.task.baseline)}
    sides["b"] = folder.objects.get_files(snapshot)
    with scratch() as place:
        for side, files in sides.items():
            write_files(place / side / spec.patch_prefix, files)
        options = "--no-index", "--no-prefix", "--no-renames", "--binary", "--no-ext-diff", "--no-textconv"
        return git("diff", *options, "a", "b", cwd=place, plain=True, statuses=(0, 1))


def write_new(path: Path, content: bytes) -> None:
    """Write a file, unless something would be lost. One that is empty, or the same already, is no obstacle."""
    try:
        with open(unlinked(path), "xb") as file:
            file.write(content)
    except FileExistsError:
        if path.is_symlink() or path.is_dir() or (path.stat().st_size and path.read_bytes() != content):
            raise BadInput(
                f"{path} exists, and is not replaced; move it away, or give `waggle export` another --patch."
            ) from None
        if not path.stat().st_size:
            path.write_bytes(content)
