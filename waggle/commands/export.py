"""Implements `waggle export`, which writes a run's result as a patch or a branch, with a note for its pull request."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from evidence_board.disk.run_folder import RunFolder
from evidence_board.fold.dispatch import fold
from evidence_board.results.confirmation import doubt
from evidence_board.results.delivery import delivery_of, whole_champion
from evidence_board.state.board import SHORT_ID, counted
from evidence_board.state.run_state import RunState
from tasks.spec.task_toml import Spec
from waggle.console import note, print_error, show
from waggle.errors import BadInput
from waggle.export.branch import check_branch, find_start, write_branch
from waggle.export.forge import find_destination, open_pull_request
from waggle.export.patch import make_patch, write_new
from waggle.export.pull_request import PullRequest, pull_request
from waggle.runs.locate import find_folder
from waggle.text.account import for_the_user
from waggle.text.summary import fill_in_run_folder


class Result(NamedTuple):
    """What is to be exported."""

    folder: RunFolder
    state: RunState
    spec: Spec
    snapshot: str
    request: PullRequest


def export(name: str | None, patch: Path | None, named: str | None, branch: str | None, opens_a_request: bool) -> int:
    if opens_a_request and branch is None:
        raise BadInput("--pull-request pushes a branch; name it with --branch NAME.")
    if branch is not None and patch == Path("-"):
        raise BadInput("--patch - prints only the patch; leave it out, or --branch.")
    folder = find_folder(name)
    if not (result := choose(folder, fold(folder.events()), named)):
        return 1
    if patch == Path("-"):
        sys.stdout.buffer.write(make_patch(folder, result.state, result.spec, result.snapshot))
        for line in for_the_user(result.request.account):
            note(line)
        return 0
    if branch is not None and not result.request.commits:
        raise BadInput("--branch is for the run's result; leave it out, and apply this snapshot's patch.")
    if patch or branch is None:
        patch = patch or Path(f"{Path(result.state.opened.run).name}-{result.snapshot[:SHORT_ID]}.patch")
        write_patch(result, patch)
        note(show_patch(patch))
    if branch is not None:
        make_branch(result, Path(), branch, opens_a_request)
    show(result.request.note)
    return 0


def choose(folder: RunFolder, state: RunState, named: str | None) -> Result | None:
    """Return the snapshot that is named, or else the run's result if that is confirmed. Otherwise say why not."""
    delivery = delivery_of(state)
    snapshot = _find(state, named) if named else delivery and delivery.snapshot
    if not snapshot or snapshot == state.task.baseline:
        print_error("nothing was proved better than the baseline, so there is no patch; `waggle resume` goes on.")
        return None
    if not named and (doubted := doubt(state)):
        why = f"{doubted.caveat}. To have it anyway: `waggle export --snapshot champion RUN`"
        print_error(f"the champion is not exported, because {fill_in_run_folder(why, folder)}.")
        return None
    if not delivery or snapshot != delivery.snapshot:
        delivery = whole_champion(state) if snapshot == state.champion.snapshot else None
    spec = Spec.model_validate_json(folder.objects.get(state.task.spec))
    return Result(folder, state, spec, snapshot, pull_request(state, spec, snapshot, delivery, folder))


def write_patch(result: Result, path: Path) -> None:
    write_new(path, make_patch(result.folder, result.state, result.spec, result.snapshot))


def show_patch(path: Path) -> str:
    return f"The patch is {path}. In your repository: git apply {shlex.quote(str(path.absolute()))}"


def make_branch(result: Result, place: Path, name: str, opens_a_request: bool = False) -> None:
    """Nothing is made unless all of it can be, as far as that can be known without the remote."""
    request, spec, files_of = result.request, result.spec, result.folder.objects.get_files
    top, baseline = check_branch(place, name), files_of(result.state.task.baseline)
    commits = [(files_of(each.snapshot), each.message(request.account)) for each in request.commits]
    start = find_start(top, name, spec, baseline, (files for files, _ in commits))
    submodules = ", ".join(str(each.top.relative_to(top)) for each in start.repositories()[:-1])
    if opens_a_request and submodules:
        raise BadInput(
            f"the patch changes the submodule {submodules}, which needs a pull request of its own first; leave out "
            "--pull-request, and push the branches yourself."
        )
    destination = find_destination(top, start.commit) if opens_a_request else None
    write_branch(start, name, spec, baseline, commits)
    note(f"The branch {name} has {counted(len(commits), 'commit')}. Your files are as they were.")
    if submodules:
        note(f"It points at a branch {name} in the submodule {submodules}, which must be pushed first.")
    if destination:
        note(f"Its pull request is {open_pull_request(top, name, destination, request.title, request.body).strip()}")


def _find(state: RunState, named: str) -> str:
    if named.lower() == "champion":
        return state.champion.snapshot
    verified = [name for name, verdict in state.verdicts.items() if verdict.outcome in ("better", "not_better")]
    found = [name for name in verified if name.startswith(named.lower())]
    if len(found) != 1:
        known = ", ".join(name[:SHORT_ID] for name in verified[-5:]) or "there is none"
        raise BadInput(f"--snapshot {named} names no single snapshot that a verdict found valid. The latest: {known}.")
    return found[0]
