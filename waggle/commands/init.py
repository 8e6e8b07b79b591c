"""Implements `waggle init`, which writes a task and verifies its baseline."""

import os
import re
import secrets
import shlex
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio

from tasks.errors import RefusedFile
from tasks.fs.folders import Files, read_folder, write_files
from tasks.sandbox.base import NO_SANDBOX, Sandbox
from tasks.spec.load import as_named
from verifier.api import Findings, findings_of
from waggle import scaffold
from waggle.commands.verify import Verdict, judge, report
from waggle.config.models import choose_budget, choose_one_model, require_keys
from waggle.config.outside_agents import choose_outside_agent
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import Settings
from waggle.console import note, show, warn
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.options import checked
from waggle.scaffold.other_tools.registry import find_importer
from waggle.scaffold.place import locate
from waggle.scaffold.project import draft_project
from waggle.scaffold.sources import read_sources
from waggle.scaffold.suites.registry import find_suite
from waggle.scaffold.variables import given_variables, hiding_values
from waggle.scaffold.workloads.author import Author, PaidModel
from waggle.terminal.progress import working
from worker.agents.outside.assistants.installed import Installed, find_installed

_QUESTIONS = {
    "edit": "Which files may agents change? Globs, such as src/**/*.py. Leave it empty for those where the time goes",
    "command": "Which command should get faster? It must print or write its results, as in python bench.py. "
    "(To time one function, use --call and --make-input instead)",
    "check": "Which command runs the tests? Leave it empty for the project's usual one",
}

Amend = Callable[[Draft], Draft]


class Created(NamedTuple):
    spent_usd: float
    """What a model was paid for it."""
    holds_nothing_out: bool
    secret: bytes
    """It has dealt the cases on which `findings` were made."""
    findings: Findings


def init(task: Path, source: Path | None, options: ProjectOptions, settings: Settings) -> int:
    if create(task, source, options, settings, imports=True) is None:
        return 2
    agents = f"--agent {shlex.quote(settings.agent)}" if settings.agent else "--model PROVIDER:NAME"
    show(f"Next: waggle run {shlex.quote(as_named(task))} {agents if source else '--time 30s'}")
    return 0


def create(
    task: Path,
    source: Path | None,
    options: ProjectOptions,
    settings: Settings,
    imports: bool = False,
    amend: Amend | None = None,
) -> Created | None:
    """Write the task and verify its baseline. Return None if the baseline fails.

    Only a command that `imports` may take the source as another tool's task, whose evaluator is then trusted.
    """
    with hiding_values(options.env, source or Path()):
        return _create(task, source, options, settings, imports, amend)


def _create(
    task: Path, source: Path | None, options: ProjectOptions, settings: Settings, imports: bool, amend: Amend | None
) -> Created | None:
    if task.exists() and (not task.is_dir() or any(task.iterdir())):
        raise BadInput(f"{task} is not an empty folder; name a new one for the task.")
    if source is None and options != ProjectOptions():
        raise BadInput("those flags describe a project; name its folder with --from PATH.")
    draft = None if source is None else _made_from(source.expanduser(), task, options, settings, imports)
    if draft:
        draft = amend(draft) if amend else draft
        with working("Writing the task"):
            draft.write(task)
    else:
        write_files(task, _starter())
    remarks = _remarks(draft, given_variables(options.env)) if draft else []
    show("\n".join([f"Wrote the task to {task}.", *remarks, "Verifying its baseline."]))
    secret = draft.secret if draft else secrets.token_bytes(32)
    verify = partial(
        judge, as_named(task), None, settings, shell=os.environ, secret=secret, tool=draft.tool if draft else None
    )
    loaded, verdict, baseline = verify()
    if draft and (key := _failed_guess(draft, verdict)):
        # The project may not need the build that was guessed for it. If it does, a guard refuses the task without it.
        replace(draft, run=changed(draft.run, setup=None, build=None)).write_toml(task)
        show(f"The --{key} that was chosen fails. Verifying the baseline without it.")
        if (without := verify()).verdict.outcome == "not_better":
            warn(f"the task has no `{key}`; give it one that works. The one that was chosen failed: {verdict.reason}")
            loaded, verdict, baseline = without
        else:
            draft.write_toml(task)
    name = shlex.quote(as_named(task))
    if report(loaded, verdict, of_baseline=True) or baseline is None:
        note(f"The task is kept. Correct {task / 'task.toml'} or its workspace/, and run `waggle verify {name}`.")
        return None
    holds_nothing_out = any(caveat.kind == "nothing_held_out" for caveat in verdict.account.caveats)
    findings = findings_of(loaded, secret, baseline, draft.profile if draft and loaded.spec == draft.spec else None)
    return Created((draft and draft.spent_usd) or 0.0, holds_nothing_out, secret, findings)


def _remarks(draft: Draft, given: Collection[str]) -> list[str]:
    """Return what was chosen for the user, as the flags that would choose the same, and the draft's notes."""
    flags = [(key, getattr(draft.run, key)) for key in draft.guessed]
    flags += [("readable", path) for path in draft.run.readable]
    flags += [("env", f"{name}={value}") for name, value in draft.run.env.items() if name not in given]
    lines = [f"  --{key} {shlex.quote(value)}" for key, value in flags if value]
    heading = "It chose these. To change one, give its flag, or edit task.toml:"
    cost = "" if draft.spent_usd is None else f", for ${draft.spent_usd:.2f}"
    written = [f"The model wrote this workload{cost}. Its inputs are now frozen:"]
    written += [f"  | {line}" for line in draft.written.split("\n")]
    return [
        *([heading, *lines] if lines else ()),
        *(written if draft.written else ()),
        *filter(None, [draft.python]),
        *draft.about_ignored_files,
        *draft.notes,
    ]


def _failed_guess(draft: Draft, verdict: Verdict) -> str | None:
    if "waggle_build_ext" in (draft.run.setup or ""):
        return None  # Without its extensions a package may fall back on Python, which is not the user's program.
    step = re.search(r"\[run\] (setup|build) ", verdict.reason)
    return step[1] if step and verdict.failure != "check" and {"setup", "build"} <= set(draft.guessed) else None


def _starter() -> Files:
    return read_folder(Path(scaffold.__file__).parent / "starter", 2**20)


def _made_from(source: Path, task: Path, options: ProjectOptions, settings: Settings, imports: bool) -> Draft:
    if not source.is_dir():
        raise BadInput(f"--from {source} is not a folder; name the project's.")
    options = checked(options)
    sandbox = NO_SANDBOX if settings.sandbox == "none" else preflight.choose_sandbox(settings, untrusted=True)
    try:
        return _draft(source, task, options, sandbox, _author(source, options, settings, sandbox), imports)
    except RefusedFile as problem:
        raise BadInput(f"in {source}, {problem}; put what the task does not need in .gitignore.") from None
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"git cannot list {source}: {problem.stderr.decode(errors='replace').strip()}") from None


def _author(source: Path, options: ProjectOptions, settings: Settings, sandbox: Sandbox) -> Author | None:
    """Return who is to write the workload, if there is one to write."""
    assistant = checked_assistant(source, options, settings, sandbox)
    if options.slow and not (settings.model or assistant):
        raise BadInput(
            "a sentence needs a model to write its benchmark; add --agent claude, --agent codex or "
            "--model PROVIDER:NAME, or give a command."
        )
    if not options.needs_a_workload:
        return None
    if not settings.model:
        return assistant
    require_keys([model := choose_one_model(settings)])
    return PaidModel(model, choose_budget([model], settings.budget))


def checked_assistant(source: Path, options: ProjectOptions, settings: Settings, sandbox: Sandbox) -> Installed | None:
    """Refuse what is wrong with --agent now, before any of the project's code has run."""
    if not (settings.agent and (agent := choose_outside_agent(settings))):
        return None
    if settings.access and not (options.slow or options.call):
        return None  # Only that server's hosts need it.
    from worker.agents.outside.assistants.start import check  # It imports the MCP library, which is slow.

    installed = find_installed(agent, {})
    installed.refuse_project(locate(source).top)
    installed.refuse_sharing(options.readable, given_variables(options.env))
    anyio.run(check, installed, sandbox)
    return installed


def _draft(
    source: Path, task: Path, options: ProjectOptions, sandbox: Sandbox, author: Author | None, imports: bool
) -> Draft:
    describes_a_project = options != ProjectOptions(python=options.python)
    if not describes_a_project and (importer := find_importer(source, task, options.python, sandbox)):
        if not imports:
            raise BadInput(
                f"{source} holds another tool's task, and {importer.tries} would run outside the sandbox. If you trust "
                f"it, import it with `waggle init TASK --from {shlex.quote(str(source))}`; otherwise say what to time."
            )
        note(f"You named this folder, so it is trusted: {importer.tries} will run unconfined, now and as the judge.")
        make = importer.draft
    else:
        make = partial(draft_project, source, task, _completed(options, source, task), sandbox, author)
    with working("Trying the project"):
        draft = make()
    return draft if draft.guessed or options.python else replace(draft, guessed=("python",))


def _completed(options: ProjectOptions, source: Path, task: Path) -> ProjectOptions:
    """Find or ask for what the flags leave open."""
    if not (options.says_what_to_time or options.inputs):
        options = replace(options, suite=find_suite(read_sources(source, task, [])))
    if options.says_what_to_time:
        return options
    edit = options.edit or (tuple(_ask("edit").split()) if sys.stdin.isatty() else ())
    command = _ask("command")
    check = (_ask("check") or None) if options.check is None else options.check
    return replace(options, edit=edit, command=command, check=check)


def _ask(flag: str) -> str:
    while sys.stdin.isatty():
        try:
            if (answer := input(f"{_QUESTIONS[flag]}\n> ").strip()) or flag != "command":
                return answer
        except EOFError:
            break
    raise BadInput(f"--{flag} is missing. {_QUESTIONS[flag]}.")
