"""Adapts a Criterion suite. It can only run for a fixed time, so the number of iterations is its own word."""

import json
import os
import re
import tomllib
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Plan
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites import base
from waggle.scaffold.suites.base import Benchmark, Surveyed
from waggle.scaffold.suites.words import Words, take_option

_USES_IT = re.compile(rb"\bcriterion(?:::|_main!)")
_VENDORED = re.compile(r"(?:^|/)vendor/")
_BRIEFLY = {"--sample-size": 10, "--nresamples": 1001}
_OURS = " ".join(["--bench --noplot", *(f"{flag} {value}" for flag, value in _BRIEFLY.items())])
_TIMES = ("--warm-up-time", "--measurement-time")
_FOR_LATER = ("--save-baseline", "-s", "--baseline", "-b", "--output-format", "--color")
_WITH_A_VALUE = (
    "--bench", "-p", "--package", "--exclude", "-F", "--features", "--profile", "--target", "--target-dir", "-j",
    "--jobs", "--manifest-path", "--config", "--color", "-Z",
)  # fmt: skip


class Criterion(base.Suite):
    name = "Criterion"

    def takes(self, words: list[str], files: Files) -> bool:
        return words[0].rpartition("/")[2] == "cargo" and "bench" in words[1:3]

    def find(self, files: Files) -> str | None:
        found = [name for name, (text, _) in files.items() if name.endswith(".rs") and _USES_IT.search(text)]
        if not (found := [name for name in found if not _VENDORED.search(name)]):
            return None
        packages = {base.package_of(name, "Cargo.toml", files) for name in found} - {"."}
        if (workspace := _workspace_in(".", files)) is None:
            return base.all_of_them("cargo bench", left_out=packages)
        excluded = tuple(f"{os.path.normpath(str(each))}/" for each in workspace.get("exclude", ()))
        apart = [each for each in packages if f"{each}/".startswith(excluded) or _workspace_in(each, files) is not None]
        return base.all_of_them("cargo bench --workspace", left_out=apart)

    def survey(self, draft: Draft, command: Words, sandbox: Sandbox) -> Surveyed:
        cargo, chosen = _for_cargo_and_for_criterion(command.words)
        draft = base.built_by(draft, f"{command.before}python -m waggle_suites.cargo build {base.PROGRAMS} {cargo}")
        every = f"{command.before}python -m waggle_suites.cargo survey {base.PROGRAMS} {_OURS} {chosen}"
        printed, benchmarks = base.run_once(draft, every, sandbox), {}
        programs = json.loads(printed.files["programs.json"])
        for place, (program, folder) in enumerate(programs.items()):
            own = {name: content for name, content in printed.files.items() if name.startswith(f"{place}/")}
            for name, each in base.report_in(printed._replace(files=own), "criterion").times.items():
                env = {"WAGGLE_PROGRAM": program, "WAGGLE_FOLDER": folder, "WAGGLE_SELECT": base.exactly(name)}
                env["WAGGLE_TIMES"] = printed.files[f"{place}.times"].decode(errors="replace")
                plan = Plan(iterations=0, compared=False, env=env)
                benchmarks[f"{program}: {name}" if len(programs) > 1 else name] = Benchmark(each.seconds, plan)
        variables = 'export CRITERION_HOME="$WAGGLE_OUTPUT" CARGO_MANIFEST_DIR="$PWD/$WAGGLE_FOLDER"'
        run = f'{command.before}{variables} && {base.IN_ITS_PACKAGE} {_OURS} $WAGGLE_TIMES "$WAGGLE_SELECT"'
        draft = base.timed_by_its_report(draft, run, "criterion")
        return Surveyed(replace(draft, limits={"reported_share": ">= 0.1x"}), benchmarks)


def _workspace_in(folder: str, files: Files) -> dict[str, Any] | None:
    manifest = files.get(os.path.normpath(f"{folder}/Cargo.toml"), (b"", False))[0]
    with suppress(tomllib.TOMLDecodeError):
        if isinstance(workspace := tomllib.loads(manifest.decode(errors="replace")).get("workspace"), dict):
            return workspace
    return None


def _for_cargo_and_for_criterion(words: list[str]) -> tuple[str, str]:
    end, start = words.index("--") if "--" in words else len(words), words.index("bench") + 1
    cargo, chosen = words[:start], [word for word in words[end + 1 :] if word not in ("--noplot", "--quick")]
    for before, word in zip(words[start - 1 : end], words[start:end], strict=False):
        (cargo if word.startswith("-") or before in _WITH_A_VALUE else chosen).append(word)
    for flag in (*_BRIEFLY, *_TIMES, *_FOR_LATER):
        take_option(chosen, flag)
    return " ".join(cargo), " ".join(chosen)
