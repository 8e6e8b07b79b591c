"""Adapts `go test -bench`. Our clock times the test program, which runs one benchmark a fixed number of times."""

import re
import shlex
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites import base
from waggle.scaffold.trial import running, trial

_RESULT = re.compile(r"^(Benchmark\S*)\s+(\d+)\s.*ns/op", re.MULTILINE)


class GoBench(base.Suite):
    name = "go test -bench"

    def takes(self, words: list[str]) -> bool:
        return words[:2] == ["go", "test"]

    def find(self, workspace: Files) -> str | None:
        return f"go test -bench . {packages[0]}" if (packages := _packages(workspace)) else None

    def adapt(self, draft: Draft, words: list[str], sandbox: Sandbox) -> Draft:
        words = words[2:]
        chosen = base.take_option(words, "-bench") or "."
        for ours in ("-run", "-benchtime", "-count", "-cpu"):
            base.take_option(words, ours)
        tags = base.take_option(words, "-tags")
        packages = [word for word in words if not word.startswith("-")] or ["."]
        if packages == ["./..."]:
            packages = _packages(draft.workspace)
        if len(packages) != 1:
            raise BadInput("--suite takes the benchmarks of one package; name it, as in 'go test -bench . ./parser'.")
        flags = ["-trimpath", "-vet=off", *(["-tags", tags] if tags else []), "-o", base.PROGRAM]
        build = f"go test -c {shlex.join([*flags, packages[0]])}"
        draft = base.built_by(draft, build)
        # Go puts the number of processors after a name, unless that is 1.
        run = f'top=$PWD; cd {shlex.quote(packages[0])} && exec "$top/{base.PROGRAM}" -test.run=^$ -test.bench='
        listing = f"{run}{shlex.quote(chosen)} -test.cpu=1 -test.benchtime={base.SECONDS}s"
        printed = trial(running(draft, listing), sandbox).printed
        commands = {
            name: f"{run}{shlex.quote(_exactly(name))} -test.benchtime={count}x"
            for name, count in _RESULT.findall(printed)
        }
        return base.judged_by_its_report(
            base.with_benchmarks(draft, commands), base.if_it_prints("ns/op", "^ *--- (FAIL|SKIP)")
        )


def _packages(workspace: Files) -> list[str]:
    files = [name for name, (text, _) in workspace.items() if name.endswith("_test.go") and b"func Benchmark" in text]
    return sorted({f"./{PurePosixPath(name).parent}".removesuffix("/.") for name in files})


def _exactly(name: str) -> str:
    return "/".join(map(base.exactly, name.split("/")))
