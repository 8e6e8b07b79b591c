"""Chooses the command that runs all of a Python project's tests."""

import re
import shlex
from pathlib import PurePosixPath

from tasks.fs.folders import Files


def command_for_tests(workspace: Files, installed: list[str]) -> str | None:
    tests = sorted(name for name in workspace if re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name))
    if tests and "pytest" in installed:
        return f"python -m pytest -q{' --benchmark-skip' if 'pytest_benchmark' in installed else ''}"
    if not (test := next((name for name in tests if b"unittest" in workspace[name][0]), None)):
        return None
    folder = PurePosixPath(test).parent
    is_found = not folder.name or str(folder / "__init__.py") in workspace
    return "python -m unittest" if is_found else f"python -m unittest discover -s {shlex.quote(str(folder))}"
