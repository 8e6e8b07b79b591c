"""Finds the variables of the user's shell that the project reads, and that its commands do not get in the sandbox.

Such a variable can switch off the very code that is to be measured.
"""

import re
from collections.abc import Iterable

from tasks.fs.opened import Opened
from tasks.spec.load import Task
from verifier.execution.job_context import JobContext
from verifier.qualification.problem import Baseline, Refused

_OF_THE_SESSION = re.compile(
    r"_|HOME|PATH|TMP(DIR)?|TEMP|LANG(UAGE)?|LC_.*|PYTHONPATH|(OLD)?PWD|SHELL|SHLVL|USER(NAME)?|LOGNAME|HOSTNAME|MAIL"
    r"|(COLOR)?TERM.*|(NO|FORCE|CLI)_?COLOR.*|COLUMNS|LINES|.*PAGER|LESS.*|EDITOR|VISUAL|BROWSER|(WAYLAND_)?DISPLAY|TMUX.*"
    r"|CI|(GITHUB|RUNNER|XDG|SSH|WSL|CONDA|WAGGLE|PYTEST)_.*|VIRTUAL_ENV.*|(?i:.*_proxy)"
    r"|(.*_)?((API|ACCESS|PRIVATE|SECRET)_?KEY(_.*)?|TOKEN|SECRET(_.*)?|PASSW.*|CREDENTIALS)"
)
"""These say where and how the user is logged in, or are secrets, which we never advise handing over."""
_READS_VARIABLES = re.compile(rb"environ|[Gg]et[Ee]nv|LookupEnv|env::var|env!|process\.env|ENV\b")
_SET_ANEW = re.compile(rb"(?:^|[;&|(]|\bexport|\blocal)[ \t]*(\w+) *:?=(?![^\n;]*\$[{(]?\1\b)", re.MULTILINE)
"""In a shell script or a Makefile, a statement that gives a variable a value which does not depend on its old one."""
_PROSE = (".md", ".rst", ".txt", ".html", ".json")


async def dropped_variables(baseline: Baseline) -> None:
    require_variables(baseline.context, baseline.context.prepared.task, baseline.runs[0].opened)


def require_variables(context: JobContext, task: Task, opened: Opened | None) -> None:
    """Raise `Refused` if the task's commands, or the code that a run of them opened, name a dropped variable."""
    run = task.spec.run
    names = {name for name in context.shell if not _OF_THE_SESSION.fullmatch(name)} - {*run.env, *run.pass_env}
    # What was compiled is not opened by the run, so after a build that it uses, all the sources count.
    uses_a_build = opened is None or any(name not in task.workspace for name in opened)
    paths = {*(opened or task.workspace), *(task.baseline if uses_a_build else ())} & task.workspace.keys()
    texts = {path: task.workspace[path][0] for path in sorted(paths) if not path.endswith(_PROSE)}
    for place, text in {"the command": f"{run.command}\n{run.build or ''}".encode(), **texts}.items():
        if found := sorted(names & _read_in(text, is_shell=place == "the command" or _is_shell(place, text))):
            raise Refused(
                "dropped_variable",
                f"{place} reads the variable {found[0]}, which is set in your shell and not in the sandbox",
                f"add --env {found[0]} if it is no secret, or else unset it, as with `env -u {found[0]} waggle ...`",
            )


def _is_shell(path: str, text: bytes) -> bool:
    return path.endswith((".sh", "Makefile", ".mk")) or bool(re.match(rb"#!.*sh\b", text))


def _read_in(text: bytes, is_shell: bool) -> set[str]:
    found: Iterable[bytes] = ()
    if is_shell:
        found = set(re.findall(rb"\$[{(]?(\w+)", text)) - set(_SET_ANEW.findall(text))
    elif _READS_VARIABLES.search(text):
        found = re.findall(rb"""(?:["'`]|\benv\.)(\w+)\b(?![ \w])""", text) + re.findall(rb"\benv\.(\w+)", text)
    return {name.decode() for name in found}
