"""Adapts a suite of asv. It runs in the project's own environment, as with `asv run --python=same`."""

import os
import re
import shlex
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites.base import Suite, Surveyed, run_once
from waggle.scaffold.suites.python_rounds import planned
from waggle.scaffold.suites.words import Words, take_option

_FOLDER = re.compile(r'^[^/\n]*"benchmark_dir"\s*:\s*"([^"]*)"', re.MULTILINE)
"""Its settings are JSON with comments."""


class Asv(Suite):
    name = "asv"

    def takes(self, words: list[str], files: Files) -> bool:
        return words[0].rpartition("/")[2] == "asv" or words[1:3] == ["-m", "asv"]

    def find(self, files: Files) -> str | None:
        return "asv run" if _settings(files) else None

    def survey(self, draft: Draft, command: Words, sandbox: Sandbox) -> Surveyed:
        words, files, patterns = list(command.words), draft.files_here, []
        while (pattern := take_option(words, "-b", "--bench")) is not None:
            patterns.append(pattern)
        found = [os.path.normpath(named)] if (named := take_option(words, "--config")) else _settings(files)
        if len(found) != 1 or found[0] not in files:
            raise BadInput("there is no one asv.conf.json here; name it, as in --suite 'asv run --config FILE'.")
        named_folder = _FOLDER.search(files[found[0]][0].decode(errors="replace"))
        folder = PurePosixPath(found[0]).parent / (named_folder[1] if named_folder else "benchmarks")
        # A `cd` before it would only lead to the settings.
        before = re.sub(r"\bcd \S+ && ", "", command.before)
        asv = f"python -m waggle_suites.asv {shlex.quote(str(folder))}"
        surveyed = run_once(draft, f"{before}WAGGLE_SURVEY=tool {asv} {shlex.join(patterns)}", sandbox)
        return planned(draft, f"{before}exec {asv}", surveyed.files, "--bench")


def _settings(files: Files) -> list[str]:
    found = sorted(name for name in files if PurePosixPath(name).name in ("asv.conf.json", "asv.conf.jsonc"))
    return [name for name in found if "/" not in name] or found
