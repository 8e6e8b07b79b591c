"""Implements `waggle export`, which writes a run's result as a patch or a branch, with a note for its pull request."""

import sys
from pathlib import Path

from evidence_board.fold.dispatch import fold
from evidence_board.results.confirmation import doubt
from evidence_board.results.delivery import delivery_of, whole_champion
from evidence_board.state.board import SHORT_ID, counted
from evidence_board.state.run_state import RunState
from tasks.spec.task_toml import Spec
from waggle.console import note, plain, print_error, show
from waggle.errors import BadInput
from waggle.export.branch import check_branch, open_pull_request, write_branch
from waggle.export.patch import make_patch, write_new
from waggle.export.pull_request import pull_request
from waggle.runs.locate import find_folder
from waggle.text.account import for_markdown, for_the_user
from waggle.text.summary import fill_in_run_folder


def export(
    name: str | None,
    patch: Path | None,
    named: str | None,
    note_file: Path | None = None,
    branch: str | None = None,
    opens_a_request: bool = False,
    repository: Path = Path(),
    after_the_summary: bool = False,
) -> int:
    """`after_the_summary` says that the caveats are on the screen already. The note's file always has them."""
    if opens_a_request and branch is None:
        raise BadInput("--pull-request pushes a branch; name it with --branch NAME.")
    if branch is not None and patch == Path("-"):
        raise BadInput("--patch - prints only the patch; leave it out, or --branch.")
    folder = find_folder(name)
    state = fold(folder.events())
    delivery = delivery_of(state)
    snapshot = _find(state, named) if named else delivery and delivery.snapshot
    if not snapshot or snapshot == state.task.baseline:
        print_error("nothing was proved better than the baseline, so there is no patch; `waggle resume` goes on.")
        return 1
    if not named and (doubted := doubt(state)):
        why = fill_in_run_folder(str(doubted.caveat), folder)
        print_error(f"the champion is not exported, because {why}. To have it anyway, add --snapshot champion.")
        return 1
    if not delivery or snapshot != delivery.snapshot:
        delivery = whole_champion(state) if snapshot == state.champion.snapshot else None
    spec = Spec.model_validate_json(folder.objects.get(state.task.spec))
    content = make_patch(folder, state, spec, snapshot)
    request = pull_request(state, spec, snapshot, delivery, folder)
    if patch == Path("-"):
        sys.stdout.buffer.write(content)
        for line in for_the_user(request.account):
            note(line)
        return 0
    if branch is not None and not request.commits:
        raise BadInput("--branch is for the run's result; leave it out, and apply this snapshot's patch.")
    top = None if branch is None else check_branch(repository, branch, opens_a_request)
    if patch or not top:
        patch = patch or Path(f"{Path(state.opened.run).name}-{snapshot[:SHORT_ID]}.patch")
        write_new(patch, content)
    if top and branch:
        baseline = folder.objects.get_files(state.task.baseline)
        write_branch(top, branch, spec, baseline, request.commits, folder.objects)
    shown = "\n".join(["", *for_markdown(request.account)]) if after_the_summary else ""
    show(request.note.replace(shown, ""))
    if note_file:
        write_new(note_file, f"{plain(request.note)}\n".encode())
        note(f"\nThis note is {note_file}.")
    if patch:
        note(f"\nThe patch is {patch}. In your repository: git apply {patch.absolute()}")
    if top and branch:
        note(f"\nThe branch {branch} has {counted(len(request.commits), 'commit')}. Your files are as they were.")
        if opens_a_request:
            address = open_pull_request(top, branch, len(request.commits), request.title, request.body)
            note(f"Its pull request is {address.strip()}")
    return 0


def _find(state: RunState, named: str) -> str:
    if named.lower() == "champion":
        return state.champion.snapshot
    verified = [name for name, verdict in state.verdicts.items() if verdict.outcome in ("better", "not_better")]
    found = [name for name in verified if name.startswith(named.lower())]
    if len(found) != 1:
        known = ", ".join(name[:SHORT_ID] for name in verified[-5:]) or "there is none"
        raise BadInput(f"--snapshot {named} names no single snapshot that a verdict found valid. The latest: {known}.")
    return found[0]
