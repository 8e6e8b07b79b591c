"""Reads the files of the two revisions, and works out which of them make up the benchmark."""

import re
import sys
from glob import escape
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tasks.fs.editable import matches
from tasks.fs.folders import Files
from tasks.fs.kinds import is_a_test
from tasks.fs.places import from_folder, from_top, project_folder
from tasks.fs.stand_ins import follow, links_of, regular_files, stand_in
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.git import ask, find_commit
from waggle.prove.checkout import files_of
from waggle.scaffold.hot_files import named_files
from waggle.scaffold.place import locate
from waggle.scaffold.sources import read_sources

WORKING_TREE = "your files"
_BENCHMARK = re.compile(r"(?i)(?:^|[/._-])bench(?:es|marks?)?(?:[/._-]|$)")
_HOOK = re.compile(r"(?:^|/)(?:(?:site|user)customize(?:[./]|$)|[^/]*\.pth$)")
_LOADED_BY_A_SUITE = re.compile(r"(?:^|/)conftest\.py$|_test\.go$")
_RUNNER = re.compile(r"_?pytest(?:_benchmark)?|pluggy|pyperf")
_RECIPES = {
    "make": "Makefile",
    "just": "justfile",
    "npm": "package.json",
    "yarn": "package.json",
    "pnpm": "package.json",
}
"""Programs that take what they run from a file that the command does not name."""
CODE = re.compile(r"\.(?:pyx?|[ch](?:c|h|pp|xx)?|rs|go|[cm]?[jt]sx?|java|sh|rb|zig|f90|cu)$")


class Revision(NamedTuple):
    name: str
    commit: str | None
    files: Files


def read_revisions(written: str, root: Path) -> tuple[Revision, Revision]:
    top = locate(root).top
    (old, start), head = commits_named(written or "HEAD", root)
    base = Revision(old, start, files_of(start, top))
    if head:
        return base, Revision(*head, files_of(head[1], top))
    return base, Revision(WORKING_TREE, None, read_sources(top, top / ".waggle", []))


def commits_named(written: str, root: Path) -> tuple[tuple[str, str], tuple[str, str] | None]:
    """Return the name and the hash of the base, and of the head if there is one. Git says what the text means."""
    if not root.is_dir() or not find_commit("HEAD", root):
        raise BadInput(f"{root.absolute()} is in no git repository with a commit; run this in your project's.")
    if commit := find_commit(written, root):
        return (written, commit), None
    old, dots, new = re.fullmatch(r"(.*?)(?:(\.\.\.?)(.*))?", written, re.DOTALL).groups()  # type: ignore[union-attr]
    if parents := re.fullmatch(r"(.+)\^(?:!|-(\d*))", written, re.DOTALL):
        old, new = f"{parents[1]}^{parents[2] or ''}", parents[1]
    old, new = old or "HEAD", new or "HEAD"
    lines = [] if written.startswith("-") else ask("rev-parse", "--revs-only", written, "--", cwd=root).split()
    ends = [find_commit(line, root) for line in lines if not line.startswith("^")]
    starts = [find_commit(line[1:], root) for line in lines if line.startswith("^")]
    if ends and starts and ends[0] and starts[0]:
        return (old, starts[0]), (new, ends[0])
    if len(ends) == 1 and ends[0] and not (starts or parents):
        return (written, ends[0]), None
    for name in (name for name in (new, old) if not find_commit(name, root)):
        raise BadInput(f"{name} is no commit of this repository; correct it, or fetch it first.")
    cure = f"fetch more of their history, or write {old}..{new}" if dots else "write OLD..NEW"
    raise BadInput(f"{old} and {new} have no common ancestor here; {cure}.")


def benchmark_files(options: ProjectOptions, base: Files, head: Files, folder: str = "") -> set[str]:
    """Return the files that decide what is measured, so that a change must not be able to win by editing them."""
    old, new = ({*regular_files(files), *links_of(files)} for files in (base, head))
    held, links = _named_as_the_benchmark(options, old | new, folder), links_of(base)
    targets = {follow(name, links) for name in held & links.keys()}
    held |= {name for name in old | new for target in targets if f"{name}/".startswith(f"{target}/")}
    for root in {"", folder, project_folder(folder, base)}:
        known = {_top_module(from_folder(root, name)) for name in old}
        paths = {name: from_folder(root, name) for name in new - old}
        held |= {name for name, path in paths.items() if shadows_a_runner(path) and _top_module(path) not in known}
    return held


def is_named_a_benchmark(name: str) -> bool:
    return bool(_BENCHMARK.search(name))


def _top_module(name: str) -> str:
    return re.split(r"[./]", name.removeprefix("src/"))[0]


def shadows_a_runner(name: str) -> bool:
    """Return whether Python would import this file in place of the standard library's, or of pytest's."""
    module = _top_module(name)
    return name.endswith((".py", ".so")) and (module in sys.stdlib_module_names or bool(_RUNNER.fullmatch(module)))


def _named_as_the_benchmark(options: ProjectOptions, names: set[str], folder: str) -> set[str]:
    held = {name for name in names if _HOOK.search(name) or (options.suite and _LOADED_BY_A_SUITE.search(name))}
    if options.benchmark:
        patterns = {glob: from_top(escape(folder), glob) or "." for glob in options.benchmark if glob}
        for glob in (glob for glob, pattern in patterns.items() if not any(matches(pattern, name) for name in names)):
            raise BadInput(f"--benchmark {glob} matches no file of either revision; correct it.")
        return held | {name for name in names for pattern in patterns.values() if matches(pattern, name)}
    command = options.command or options.suite or ""
    if generator := (options.make_input or "").rpartition(":")[0].rstrip(":"):
        command += f" {generator}" if generator.endswith(".py") else f" python -m {generator}"
    words = {str(PurePosixPath(word)) for word in re.findall(r"[\w./+*-]+", command)} - {".", "*"}
    for word in filter(None, (from_top(escape(folder), word) for word in words)):
        inside = {name for name in names if matches(word, name)}
        # A folder of the project's own code is named in order to build or import it.
        if is_a_test(f"{word}/") or not any(map(CODE.search, inside)):
            held |= inside
    programs = {PurePosixPath(word).name for word in words}
    above = PurePosixPath(folder, "file").parents
    held |= {str(each / _RECIPES[program]) for program in programs & _RECIPES.keys() for each in above} & names
    examples = tuple(f"{each / 'examples'}/" for each in above)
    held |= {name for name in names if name.startswith(examples) and PurePosixPath(name).stem in programs}
    return held | named_files(command, names, folder) | set(filter(is_named_a_benchmark, names))


def with_benchmark(head: Files, base: Files, held: set[str]) -> Files:
    """Return the head's files with the base's benchmark. Of its new files, only code that a build may need stays."""
    loaded_unasked = ".py", "_test.go"
    gone = {name for name in held if name in base or name.endswith(loaded_unasked) or not CODE.search(name)}
    gone |= {stand_in("link", name) for name in held}
    gone |= {name for name in held if stand_in("link", name) in base}
    return {name: file for name, file in head.items() if name not in gone} | {
        name: base[name] for name in gone if name in base
    }
