"""Adapts `go test -bench`. Each package's test program runs one benchmark, for a fixed number of iterations."""

import os
import re
import shlex

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Plan
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites import base
from waggle.scaffold.suites.base import Benchmark, Surveyed
from waggle.scaffold.suites.words import Words, take_option

_FOR_THE_BUILD = re.compile(
    r"--?(?:(?P<value>tags|(?:gc|ld|asm|gccgo)flags|mod(?:file)?|p|pgo|overlay|compiler|vet|toolexec|cover(?:pkg|mode))"
    r"|a|x|race|[ma]san|trimpath|cover|buildvcs|modcacherw)(?:=.*)?"
)
_SWITCHES = re.compile(r"--?(?:short|benchmem|failfast|fullpath)(?:=.*)?")
_WARM = 100
"""With fewer iterations, a slow first one may be all that a brief survey shows. It is then repeated at full length."""
_GOS_OWN = "1s"
_NO_PACKAGE = re.compile(r"(?:^|/)(?:vendor|testdata|[._][^/]*)/")
_LEFT_OUT = (
    "run", "count", "timeout", "parallel", "shuffle", "o", "cpuprofile", "memprofile", "coverprofile", "trace",
)  # fmt: skip


class GoBench(base.Suite):
    name = "go test"

    def takes(self, words: list[str], files: Files) -> bool:
        return [os.path.basename(words[0]), *words[1:2]] == ["go", "test"]

    def find(self, files: Files) -> str | None:
        found = [name for name, (text, _) in files.items() if name.endswith("_test.go") and b"func Benchmark" in text]
        if not (found := [name for name in found if not _NO_PACKAGE.search(name)]):
            return None
        modules = {base.package_of(name, "go.mod", files) for name in found}
        return base.all_of_them("go test -bench . ./...", left_out=modules - {"."})

    def survey(self, draft: Draft, command: Words, sandbox: Sandbox) -> Surveyed:
        words = [word for word in command.words[2:] if word not in ("-v", "-json")]
        chosen, skipped, cpu, length, *_ = (
            take_option(words, f"-{name}", f"--{name}", f"-test.{name}")
            for name in ("bench", "skip", "cpu", "benchtime", *_LEFT_OUT)
        )
        for_the_build, packages, for_the_program = _sorted(words)
        cpu = cpu or str(len(os.sched_getaffinity(0)))
        is_a_count = bool(length and length.endswith("x"))
        flags = [f"-bench={chosen or '.'}", f"-cpu={cpu}"]
        flags += [f"-skip={skipped}"] if skipped else []
        go_test = f"go test -trimpath -vet=off {for_the_build}"
        listing = f"go list {for_the_build} -f '{{{{.ImportPath}}}} {{{{.Dir}}}}' {packages}"
        for benchtime in [length] if is_a_count else [f"{base.BRIEFLY}s", _GOS_OWN]:
            printed = base.run_once(
                base.built_by(draft, f"{command.before}{go_test} -run='^$' -exec=true {packages}"),
                f'{command.before}{{ pwd -P && {listing}; }} >"$WAGGLE_OUTPUT/folders" && '
                f"{go_test} -run='^$' {shlex.join([*flags, f'-benchtime={benchtime}'])} {packages} "
                f"-args {for_the_program}",
                sandbox,
            )
            if all(each.iterations >= _WARM for each in base.report_in(printed, "go").times.values()):
                break
        here, *listed = printed.files["folders"].decode(errors="replace").splitlines()
        folders = {name: os.path.relpath(path, here) for name, _, path in (line.partition(" ") for line in listed)}
        times, programs, benchmarks = base.report_in(printed, "go").times, dict[str, str](), {}
        has_one_package = len({key.partition(" ")[0] for key in times}) == 1
        for key, each in times.items():
            package, _, shown = key.partition(" ")
            name, procs = _without_procs(shown, cpu.split(","))
            env = {"WAGGLE_FOLDER": (folder := folders.get(package, ".")), "WAGGLE_CPU": procs}
            env["WAGGLE_PROGRAM"] = programs.setdefault(folder, str(len(programs)))
            env["WAGGLE_SELECT"] = "/".join(map(base.exactly, name.split("/")))
            count = int(each.iterations) if is_a_count else base.iterations_for(each.seconds)
            where = "" if has_one_package or folder == "." else f"{folder}: "
            plan = Plan(iterations=count, compared=False, env=env)
            benchmarks[where + (shown if "," in cpu else name)] = Benchmark(each.seconds, plan)
        builds = (f"{go_test} -c -o {base.PROGRAMS}/{n} {shlex.quote(f'./{path}')}" for path, n in programs.items())
        one = '-test.run=^$ -test.bench="$WAGGLE_SELECT" -test.cpu="$WAGGLE_CPU" -test.benchtime="$WAGGLE_ITERATIONS"x'
        draft = base.built_by(draft, command.before + (" && ".join(builds) or ":"))
        run = f"{command.before}{base.IN_ITS_PACKAGE} {one} {for_the_program}"
        return Surveyed(base.timed_by_its_report(draft, run, "go"), benchmarks)


def _sorted(words: list[str]) -> tuple[str, str, str]:
    """Return the flags for the build, the packages, and the flags for the test program."""
    for_the_build, packages, for_the_program = [], [], []
    while words:
        word = words.pop(0)
        if flag := _FOR_THE_BUILD.fullmatch(word):
            for_the_build += [word, words.pop(0)] if flag["value"] and "=" not in word and words else [word]
        elif _SWITCHES.fullmatch(word):
            for_the_program.append(f"-test.{word.lstrip('-')}")
        elif word.startswith("-"):  # Go passes on a flag that it does not know, and all that follows.
            for_the_program += [each for each in (word, *words) if each != "-args"]
            break
        else:
            packages.append(word)
    return " ".join(for_the_build), " ".join(packages or ["."]), " ".join(for_the_program)


def _without_procs(name: str, counts: list[str]) -> tuple[str, str]:
    """Go puts the number of processors after a name, unless that is 1."""
    stem, _, count = name.rpartition("-")
    return (stem, count) if count in counts and count != "1" else (name, "1")
