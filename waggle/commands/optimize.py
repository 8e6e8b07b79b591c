"""Implements `waggle optimize`, which is `init`, `run` and `export` in a row, with everything kept under .waggle/."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from evidence_board.disk.run_folder import RunFolder
from evidence_board.errors import BoardError
from evidence_board.fold.dispatch import fold
from tasks.errors import RefusedFile
from tasks.fs.editable import is_editable
from tasks.fs.folders import Files, remove
from tasks.fs.kinds import is_the_product
from tasks.fs.stand_ins import regular_files
from tasks.profilers.registry import COMPILED, JAVASCRIPT, PYTHON
from tasks.spec.load import load_task
from waggle.commands.bisect import find_regression
from waggle.commands.export import choose, make_branch, show_patch, write_patch
from waggle.commands.init import Created, checked_assistant, create
from waggle.commands.run import run
from waggle.config.models import choose_one_model, require_hosted_prices, require_keys
from waggle.config.outside_agents import choose_outside_agent
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import DEFAULT_BUDGET, Settings
from waggle.console import note, plain, show
from waggle.errors import BadInput
from waggle.export.branch import check_branch, check_sources, check_task
from waggle.export.patch import write_new
from waggle.git import ask, complaint, git
from waggle.launch import preflight
from waggle.launch.signals import ignoring_interrupts
from waggle.runs.home import HOME, claim_name
from waggle.scaffold import remembered
from waggle.scaffold.place import locate
from waggle.scaffold.remembered import Named
from waggle.scaffold.sources import place_in_repository, read_sources
from waggle.scaffold.suites.registry import is_a_suite
from waggle.scaffold.workloads.kept import keep_the_benchmark
from waggle.text.summary import fill_in_run_folder

_FUNCTION = re.compile(r"[\w./-]+::?\w+(\.\w+)*(\(\))?")
_NOTHING_HELD_OUT = "No input of this benchmark can be held out, so a stored answer would win"


def optimize(
    target: str | None,
    source: Path,
    options: ProjectOptions,
    apply: bool,
    branch: str | None,
    settings: Settings,
    allow_stored_answers: bool = False,
    since: str | None = None,
    save: str | None = None,
) -> int:
    source = source.expanduser()
    _check_agents(settings)
    if not source.is_dir():
        raise BadInput(f"--from {source} is not a folder; name the project's.")
    remembered.check_name(save)
    typed, (benchmark, options) = options, _chosen(target, source, options)
    top = None if branch is None else check_branch(source, branch)
    if since is not None and settings.agent:  # The search of the history builds the project before `create` does.
        checked_assistant(source, options, settings, preflight.choose_sandbox(settings, untrusted=True))
    regression = None if since is None else find_regression(since, source, Named(benchmark, options), settings)
    if since is not None and regression is None:
        return 0
    home = source / HOME
    name = claim_name(home, re.sub(r"[^\w.-]+", "-", source.resolve().name).strip(".-") or "project")
    task, folder, patch = home / "tasks" / name, home / "runs" / name, home / f"{name}.patch"

    def create_task() -> Created | None:
        if top and branch and options.needs_a_workload:
            # A model is paid for the workload before the profile has chosen the editable files.
            check_sources(top, branch, _sources(top, source), partial(_may_be_editable, options, top, source))
        return create(task, source, options, settings, amend=regression.added_to if regression else None)

    try:
        created = create_task()
        if created and created.holds_nothing_out and _wants_written_inputs(options, settings):
            remove(task)
            work = f"the work that `{options.command}` does"
            options = replace(options, command=None, in_place_of=options.command, slow=work)
            created = create_task()
        if created and top and branch:
            made = load_task(task)
            try:
                check_task(top, branch, made.spec, made.baseline)
            except BadInput:
                remove(task)
                raise
            del made  # It may be large.
        if created and created.holds_nothing_out and apply and not allow_stored_answers:
            remove(task)
            raise BadInput(
                f"--apply would change your files unread. {_NOTHING_HELD_OUT}. Give --inputs, or --call with "
                "--make-input; or leave --apply out and read the patch; or add --allow-stored-answers."
            )
    finally:
        with suppress(OSError):
            task.rmdir()  # The name is free again if nothing was written.
    if created is None:
        return 2
    keep_the_benchmark(save, source, typed, options, task)
    if spent := created.spent_usd:
        settings = settings.model_copy(update={"budget": (settings.budget or DEFAULT_BUDGET) - spent})
    note(f"\nTo change the plan, stop this, edit {task}/task.toml, and `waggle run {shlex.quote(str(task))}`.")
    try:
        status = run(str(task), None, folder, None, None, settings, json=False, created=created)
    except BaseException:
        # After a third Ctrl-C, a closed terminal or a broken server, the log still has what was promoted.
        with suppress(BadInput, BoardError, OSError):
            _hand_over(folder, patch, None, source, has_ended_well=False)
        raise
    exported = _hand_over(folder, patch, branch, source, has_ended_well=not status)
    if apply and not (status or exported):
        _apply(patch, source)
    return status or exported


def _hand_over(run_folder: Path, patch: Path, branch: str | None, source: Path, has_ended_well: bool) -> int:
    """A run that was interrupted before its seal leaves its champion, as a patch whose note says so, and no branch."""
    folder = RunFolder(run_folder)
    with ignoring_interrupts():
        state = fold(folder.events()) if folder.log_file.exists() else None
        if not (state and (has_ended_well or state.promotions)):
            return 1
        is_unsealed = not (has_ended_well or state.sealed or state.failure_of(state.champion.snapshot))
        result = choose(folder, state, "champion" if is_unsealed else None)
        if not result:
            return 1
        write_patch(result, patch)
        write_new(note_file := patch.with_suffix(".md"), f"{plain(result.request.note)}\n".encode())
    with suppress(OSError):
        show(f"\n{result.request.title}\n{result.request.opening.replace('**', '')}")
    note(f"\nThe whole note is {note_file}.\n{show_patch(patch)}")
    if is_unsealed:
        note(fill_in_run_folder("Its gain is not confirmed on the sealed cases; `waggle resume RUN` goes on.", folder))
    elif branch is not None:
        try:
            make_branch(result, source, branch)
        except BadInput as problem:
            again = fill_in_run_folder(f"`waggle export --branch {shlex.quote(branch)} RUN`", folder)
            raise BadInput(f"{problem}\nThe patch is kept, and {again} tries again.") from None
    return 0


def _apply(patch: Path, source: Path) -> None:
    try:
        top = Path(ask("rev-parse", "--show-toplevel", cwd=source) or source)
        # The patch's paths start at the top of the repository only if that keeps the project's files.
        copied = locate(source).top
        inside = [] if place_in_repository(copied) else [f"--directory={copied.resolve().relative_to(top.resolve())}"]
        git("apply", *(each for each in inside if each != "--directory=."), str(patch.absolute()), cwd=top)
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"{patch} was not applied: {complaint(problem)}") from None
    note("The patch is applied to your files, and not committed.")


def _sources(top: Path, source: Path) -> Files:
    """Return the files that a task would copy, by their paths from the top of the repository."""
    copied = locate(source).top.resolve()
    try:
        files = regular_files(read_sources(copied, source / HOME, []))
    except (RefusedFile, subprocess.CalledProcessError):
        return {}  # Making the task meets the same fault first of all, and explains it.
    return {os.path.relpath(copied / name, top): file for name, file in files.items()}


def _may_be_editable(options: ProjectOptions, top: Path, source: Path, path: str) -> bool:
    """The path starts at the top of the repository, and the globs of --edit at the source."""
    if not options.edit:
        return path.endswith(tuple(PYTHON | COMPILED | JAVASCRIPT)) and is_the_product(path)
    globs = (os.path.relpath(source.resolve() / os.path.expanduser(each), top) for each in options.edit)
    return is_editable(path, list(globs))


def _check_agents(settings: Settings) -> None:
    """Refuse now what `run` would refuse only after the project has been built and tested."""
    if not (settings.model or settings.has_outside_agents or settings.agent_kind or settings.group_size == 0):
        raise BadInput(
            "it needs agents; add --agent claude, --agent codex, --model PROVIDER:NAME or --agent-command CMD."
        )
    choose_outside_agent(settings)
    models = [choose_one_model(settings)] if settings.model else []
    if not settings.access:
        require_keys(models)
    require_hosted_prices(models, hosts_are_here=not settings.access)
    if settings.sandbox != "none":
        preflight.choose_sandbox(settings, untrusted=True)


def _chosen(target: str | None, source: Path, typed: ProjectOptions) -> Named:
    known = remembered.in_folder(source)
    name = target if known and target in known.project.benchmarks else None
    options = _with_target(typed, target, source) if target and not name else typed
    chosen = remembered.choose_one(known, options, name, "waggle optimize")
    if typed.max_slowdown is not None and not chosen.options.is_about_memory:
        raise BadInput("--max-slowdown limits the time that less memory may cost; add --goal memory.")
    return chosen


def _with_target(options: ProjectOptions, target: str, source: Path) -> ProjectOptions:
    """Take the argument as the flag that its form suggests. The flags themselves are there for a doubtful case."""
    if options.says_what_to_time:
        raise BadInput("the argument says what to time, as do --command, --call, --suite and --slow; keep one.")
    if _FUNCTION.fullmatch(target := target.strip()):
        return replace(options, call=target)
    try:
        words = shlex.split(target) or [""]
    except ValueError:  # A sentence may have an apostrophe.
        words = target.split()
    if is_a_suite(target):
        return replace(options, suite=target)
    is_prose = len(words) > 2 and re.fullmatch(r"[\w ,'.?!]+", target) and not re.search(r"\w\.\w", target)
    runs = shutil.which(words[0]) or re.match(r"python|cd$|.*[/=]", words[0]) or any(source.glob(f"*/bin/{words[0]}"))
    if is_prose and runs and re.search(r"\b(?:slow|fast|faster|is|takes)\b", target):
        raise BadInput(f"{target!r} could be a command or a sentence; give it as --command or as --slow.")
    return replace(options, slow=target) if is_prose and not runs else replace(options, command=target)


def _wants_written_inputs(options: ProjectOptions, settings: Settings) -> bool:
    """Offer to make inputs for a bare command."""
    if not (options.command and (settings.model or settings.agent) and sys.stdin.isatty()):
        return False
    try:
        answer = input(f"{_NOTHING_HELD_OUT}. Have the model write inputs for the same work? [Y/n] ")
    except EOFError:
        return False
    return answer.strip().lower() in ("", "y", "yes")
