"""Checks that a project's tests have run, if it has any. A runner that finds none usually succeeds."""

import re
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from tasks.fs.places import project_folder, within
from tasks.spec.load import Task
from verifier.qualification.problem import Baseline, Problem, Refused
from verifier.qualification.wrong_outputs import is_ours_to_check

_LEAVE_THEM_OUT = "leave them out with --check '' (in a task.toml, [run] check = \"\")"
_NOT_ITS_OWN = re.compile(r"(?:^|/)(?:docs?|examples?|samples?|vendor|third_?party|node_modules|testdata|\.\w[^/]*)/")
_SIGNS = {
    r"(?:^|/)(?:tests?|test_[^/]*|[^/]*_test)\.py$": rb"\S",
    r"(?:^|/)test[^/]*\.py$": rb"(?s)TestCase.*def test",
    r"(?:^|/)(?:test[^/]*|__init__)\.py$": rb"(?m)^def load_tests\(",
    r"_test\.go$": rb"(?m)^func (?:Test(?!Main\()|Fuzz)|// (?:Unordered o|O)utput:",
    r"\.rs$": rb"(?m)^\s*#\[(?:\w+::)?test\b",
    r"(?:^|/)src/test/.*\.(?:java|kt|scala)$": rb"@\w*Test\b|extends TestCase",
    r"(?:(?:^|[/.])(?:test|spec)|(?:^|/)(?:tests?|__tests__)/.*)\.[cm]?[jt]sx?$": rb"\b(?:it|test)\(|\bassert\b",
    r"(?:^|/)(?:tests?/.*|tests?(?:_[^/]*)?|[^/]*_tests?)\.(?:c|cc|cpp|cxx)$": rb"\bassert *\(|\bTEST\w*\(",
}
"""A file has tests if its name matches a key, and its content that key's value."""
_PYTHON_TEST = re.compile(rb"def (?:test\w*|load_tests)\(([^()]*)")


def files_with_tests(workspace: Files) -> list[str]:
    """A file that has only benchmarks is none of them."""
    return sorted(
        name
        for name, (content, _) in workspace.items()
        if any(re.search(named, name) and re.search(sign, content) for named, sign in _SIGNS.items())
        and not (_NOT_ITS_OWN.search(name) or _has_only_benchmarks(content))
    )


def _has_only_benchmarks(content: bytes) -> bool:
    parameters = _PYTHON_TEST.findall(content)
    return bool(parameters) and all(re.search(rb"\bbenchmark\b", each) for each in parameters)


def failed_tests(task: Task, said: str) -> Problem:
    """Return the problem of a baseline that fails its tests. We may have taken their data away."""
    cure = f"Mend them, name others with --check, or {_LEAVE_THEM_OUT}."
    if task.spec.judge.inputs:
        names = {PurePosixPath(name).name for name in task.judge}
        sought = sorted(names & set(re.findall(r"[\w.+-]+\.\w+", said)))
        why = f"The tests look for {sought[0]}, but" if sought else "The cause may be that"
        cure = (
            f"{why} --inputs takes its files out of the workspace. Give --inputs files that no test reads, name other "
            f"tests with --check, or {_LEAVE_THEM_OUT}."
        )
    return Problem("baseline_fails", f"{said}\n{cure}", failure="check")


async def tests_did_not_run(baseline: Baseline) -> Problem | None:
    task = baseline.context.prepared.task
    run = task.spec.run
    # A judge of the task's own decides what is correct, so such a task need not name any tests.
    is_missing = baseline.tests == 0 if run.check else run.check is None and is_ours_to_check(task.spec)
    own = within(project_folder(run.folder, task.workspace), task.workspace)
    if not is_missing or not (files := [name for name in files_with_tests(own) if name not in run.command]):
        return None
    why = f"`{run.check}` ran none" if run.check else "no command is known that runs them all"
    install = "install pytest in its environment, " if files[0].endswith(".py") and "pytest" not in why else ""
    raise Refused(
        "no_test_ran",
        f"the project has tests, as in {files[0]}, but {why}",
        f"{install}name the command that runs them with --check, or {_LEAVE_THEM_OUT}",
    )
