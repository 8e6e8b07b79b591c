"""`waggle export`: a verified snapshot as a patch, with a note for its pull request."""

import sys
from pathlib import Path

from evidence_board.board import SHORT_ID
from evidence_board.confirmation import doubt
from evidence_board.fold import fold
from evidence_board.folder import RunFolder
from evidence_board.state import RunState
from tasks.files import Files, scratch, write_files
from tasks.format import Spec
from waggle.errors import BadInput
from waggle.git import git
from waggle.monitor.pull_request import pull_request
from waggle.monitor.terminal import complain, note, show
from waggle.monitor.wording import naming_the_run
from waggle.runs import find_folder


def export(name: str | None, patch: Path | None, named: str | None) -> int:
    folder = find_folder(name)
    state = fold(folder.events())
    snapshot = _find(state, named) if named else state.champion.snapshot
    if snapshot == state.task.baseline:
        complain("nothing was proved better than the baseline, so there is no patch; `waggle resume` goes on.")
        return 1
    if not named and (doubted := doubt(state)):
        why = naming_the_run(doubted.why, folder)
        complain(f"the champion is not exported, because {why}. To have it anyway, add --snapshot champion.")
        return 1
    spec = Spec.model_validate_json(folder.objects.get(state.task.spec))
    content = make_patch(folder, state, spec, snapshot)
    if patch == Path("-"):
        sys.stdout.buffer.write(content)
        return 0
    patch = patch or Path(f"{state.opened.run}-{snapshot[:SHORT_ID]}.patch")
    if patch.exists() and not patch.read_bytes().startswith(b"diff --git ") and patch.stat().st_size:
        raise BadInput(f"{patch} exists, and is not a patch; choose another --patch.")
    patch.write_bytes(content)
    show(pull_request(state, spec, snapshot, folder))
    note(f"\nThe patch is {patch}. In your repository: git apply {patch.absolute()}")
    return 0


def make_patch(folder: RunFolder, state: RunState, spec: Spec, snapshot: str) -> bytes:
    sides: dict[str, Files] = {"a": folder.objects.get_files(state.task.baseline)}
    sides["b"] = folder.objects.get_files(snapshot)
    with scratch() as place:
        for side, files in sides.items():
            write_files(place / side / spec.patch_prefix, files)
        options = "--no-index", "--no-prefix", "--no-renames", "--binary"
        return git("diff", *options, "a", "b", cwd=place, plain=True, statuses=(0, 1))


def _find(state: RunState, named: str) -> str:
    if named.lower() == "champion":
        return state.champion.snapshot
    verified = [name for name, verdict in state.verdicts.items() if verdict.outcome in ("better", "not_better")]
    found = [name for name in verified if name.startswith(named.lower())]
    if len(found) != 1:
        known = ", ".join(name[:SHORT_ID] for name in verified[-5:]) or "there is none"
        raise BadInput(f"--snapshot {named} names no single snapshot that a verdict found valid. The latest: {known}.")
    return found[0]
