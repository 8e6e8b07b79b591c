"""Chooses the command that runs all of a Python project's tests."""

import re
import shlex
from collections.abc import Collection
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from verifier.api import files_with_tests

_FOUND_BY_PYTEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_FOR_PYTEST_ALONE = re.compile(rb"(?m)^(?:async )?def test|^class Test\w*(?:\((?:object)?\))?:")
_LOAD_TESTS = re.compile(rb"(?m)^def load_tests\(")
_A_TEST = re.compile(rb"def test|TestCase|import \*")
_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")


def command_for_tests(workspace: Files, installed: Collection[str]) -> str | None:
    """Return None if there are no tests, or if what is installed would run only some of them."""
    tests = {name: workspace[name][0] for name in files_with_tests(workspace) if name.endswith(".py")}
    plain = [name for name, text in tests.items() if _FOR_PYTEST_ALONE.search(text)]
    hooked = [name for name, text in tests.items() if _LOAD_TESTS.search(text)]
    classes = [name for name, text in tests.items() if _A_TEST.search(text) and name not in plain]
    uses_unittest = bool(hooked) or any(b"unittest" in text for text in tests.values())
    if "pytest" not in installed:
        patterns = {name: "test*.py" if _is_found_by_unittest(name) else "*_test.py" for name in (*classes, *hooked)}
        return " && ".join(_unittest(patterns, workspace)) or None if uses_unittest and not plain else None
    # pytest knows no `load_tests`, and takes only files of certain names.
    left = [*hooked, *(name for name in classes if uses_unittest and not _FOUND_BY_PYTEST.search(name))]
    commands = _unittest({name: PurePosixPath(name).name.replace("__init__", "test*") for name in left}, workspace)
    has_settings = any(re.search(rb"--doctest-|python_files", workspace.get(name, (b"",))[0]) for name in _SETTINGS)
    if has_settings or any(_FOUND_BY_PYTEST.search(name) for name in (*plain, *set(classes) - set(left))):
        flags = ["--benchmark-skip"] if "pytest_benchmark" in installed else []
        flags += [f"--ignore={name}" for name in hooked if name not in plain and _FOUND_BY_PYTEST.search(name)]
        commands.insert(0, shlex.join(["python", "-m", "pytest", "-q", *flags]))
    return " && ".join(commands) or None


def _is_found_by_unittest(name: str) -> bool:
    return PurePosixPath(name).name.startswith(("test", "__init__"))


def _unittest(patterns: dict[str, str], workspace: Files) -> list[str]:
    """Return a command for each folder and pattern. Discovery takes one of each, and goes down only into packages."""
    commands = set()
    for name, pattern in patterns.items():
        start = PurePosixPath(name).parent
        while start.name and str(start / "__init__.py") in workspace:
            start = start.parent
        flags = [*(["-s", str(start)] if start.name else []), *(["-p", pattern] if pattern != "test*.py" else [])]
        commands.add(shlex.join(["python", "-m", "unittest", *(["discover", *flags] if flags else [])]))
    return sorted(commands)
