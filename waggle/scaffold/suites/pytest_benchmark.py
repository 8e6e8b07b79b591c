"""Adapts a suite of pytest-benchmark or pytest-codspeed."""

import re
import shlex
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites.base import Suite, Surveyed, run_once
from waggle.scaffold.suites.python_rounds import planned
from waggle.scaffold.suites.words import Words

_TAKES_THE_FIXTURE = re.compile(rb"def (\w+)\((?:(?:[^()]|\([^()]*\))*,)?\s*(?:codspeed_)?benchmark\s*[,:)]")
_MARKED = re.compile(rb"mark\.(?:codspeed_)?benchmark\b")
_OUR_FLAGS = "-q -p waggle_suites.pytest_plugin -p no:cacheprovider --assert=plain"
"""Otherwise pytest would rewrite and compile the tests and every plugin in each run, since no run's files are kept."""
_FOUND_NONE = "exit $(($? == 5 ? 0 : $?))"
"""pytest's status 5 says that it has chosen no test, which is no failure of the project."""


class PytestBenchmark(Suite):
    name = "pytest"

    def takes(self, words: list[str], files: Files) -> bool:
        return any(map(_is_pytest, words[:5]))

    def find(self, files: Files) -> str | None:
        found = set()
        for name, (text, _) in files.items():
            if name.endswith("conftest.py") and _TAKES_THE_FIXTURE.search(text):
                found.add(str(PurePosixPath(name).parent))  # Tests may get the fixture through another.
            elif name.endswith(".py") and _has_benchmarks(text):
                found.add(name)
        settings = b"".join(files[name][0] for name in ("pyproject.toml", "tox.ini", "setup.cfg") if name in files)
        flags = ["--codspeed"] if b"codspeed" in settings and b"pytest-benchmark" not in settings else []
        outermost = (name for name in sorted(found) if found.isdisjoint(map(str, PurePosixPath(name).parents)))
        return shlex.join(["pytest", *outermost, *flags]) if found else None

    def survey(self, draft: Draft, command: Words, sandbox: Sandbox) -> Surveyed:
        start = next(place for place, word in enumerate(command.words) if _is_pytest(word))
        python = command.words[1 : start - 1] if command.words[start - 1 : start] == ["-m"] else []
        pytest = " ".join(["python", *python, "-m pytest", _OUR_FLAGS, *command.words[start + 1 :]])
        twice = f"{command.before}{{ WAGGLE_SURVEY=tool {pytest} && WAGGLE_SURVEY=once {pytest} || {_FOUND_NONE}; }}"
        return planned(draft, f"{command.before}exec {pytest}", run_once(draft, twice, sandbox).files, "-k")


def _has_benchmarks(text: bytes) -> bool:
    takers = b" ".join(_TAKES_THE_FIXTURE.findall(text))
    through_a_fixture = takers and b"fixture" in text and b"def test" in text
    return bool(b"test" in takers or through_a_fixture or _MARKED.search(text))


def _is_pytest(word: str) -> bool:
    return word.rpartition("/")[2] in ("pytest", "py.test")
