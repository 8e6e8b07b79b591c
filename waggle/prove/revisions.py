"""Reads the files of the two revisions, and works out which of them make up the benchmark."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from glob import escape
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tasks.fs.editable import matches
from tasks.fs.folders import Files, scratch
from tasks.fs.kinds import is_a_test
from tasks.fs.places import from_folder, from_top, project_folder
from tasks.fs.stand_ins import follow, links_of, regular_files, stand_in, write_workspace
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.git import ask, complaint, find_commit, git
from waggle.scaffold.hot_files import named_files
from waggle.scaffold.place import locate
from waggle.scaffold.sources import GENERATED, read_named, read_sources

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
    if not root.is_dir() or not find_commit("HEAD", root):
        raise BadInput(
            f"{root.absolute()} is in no git repository with a commit; run `waggle prove` in your project's."
        )
    old, dots, new = re.fullmatch(r"(.*?)(?:(\.\.\.?)(.*))?", written, re.DOTALL).groups()  # type: ignore[union-attr]
    old, new = old or "HEAD", new or "HEAD"
    commits = {name: find_commit(name, root) for name in (old, new)}
    for name in (name for name, commit in commits.items() if not commit):
        raise BadInput(f"{name} is no commit of this repository; correct it, or fetch it first.")
    start = ask("merge-base", commits[old], commits[new], cwd=root) if dots == "..." else commits[old]
    if not start:
        raise BadInput(
            f"{old} and {new} have no common ancestor here; fetch more of their history, or write {old}..{new}."
        )
    root = locate(root).top
    base = Revision(old, start, _files_of(start, root))
    if dots:
        return base, Revision(new, commits[new], _files_of(commits[new], root))
    return base, Revision(WORKING_TREE, None, read_sources(root, root / ".waggle", []))


def _files_of(commit: str, root: Path) -> Files:
    """Check the commit out into a temporary folder. Submodules and generated version files come from `root`."""
    top, prefix = Path(ask("rev-parse", "--show-toplevel", cwd=root)), ask("rev-parse", "--show-prefix", cwd=root)
    with scratch() as folder:
        index, tree = {"GIT_INDEX_FILE": str(folder / "index")}, folder / "tree"
        tree.mkdir()
        try:
            git("read-tree", commit, cwd=top, variables=index)
            listed = git("ls-files", "--stage", "-z", cwd=root, variables=index).split(b"\0")[:-1]
            paths = b"".join(os.fsencode(prefix) + entry.partition(b"\t")[2] + b"\0" for entry in listed)
            git(f"--work-tree={tree}", "checkout-index", "-z", "--stdin", cwd=top, variables=index, given=paths)
        except subprocess.CalledProcessError as problem:
            raise BadInput(f"git cannot read {commit[:12]}: {complaint(problem)}") from None
        names, tree = [], tree / prefix
        for about, _, name in (os.fsdecode(entry).partition("\t") for entry in listed):
            names.append(name)
            if about.startswith("160000") and _is_checked_out(root.resolve() / name):
                inner = _files_of(about.split()[1], root / name)
                names += _put(tree, name, inner)
            elif PurePosixPath(name).name == "__init__.py":
                for generated in (PurePosixPath(name).with_name(each) for each in GENERATED):
                    if (
                        ask("check-ignore", str(generated), cwd=root)
                        and (root / generated).is_file()
                        and not os.path.lexists(tree / generated)
                    ):
                        shutil.copy(root / generated, tree / generated)
        return read_named(tree, names, tree / ".waggle", [])


def _is_checked_out(submodule: Path) -> bool:
    """A branch may have put a link there, to another of the user's repositories."""
    return (submodule / ".git").exists() and submodule.resolve() == submodule


def _put(tree: Path, name: str, files: Files) -> list[str]:
    write_workspace(tree / name, files)
    return [f"{name}/{each}" for each in (*regular_files(files), *links_of(files))]


def benchmark_files(
    options: ProjectOptions, globs: Sequence[str] | None, base: Files, head: Files, folder: str = ""
) -> set[str]:
    """Return the files that decide what is measured, so that a change must not be able to win by editing them."""
    old, new = ({*regular_files(files), *links_of(files)} for files in (base, head))
    held, links = _named_as_the_benchmark(options, globs, old | new, folder), links_of(base)
    targets = {follow(name, links) for name in held & links.keys()}
    held |= {name for name in old | new for target in targets if f"{name}/".startswith(f"{target}/")}
    for root in {"", folder, project_folder(folder, base)}:
        known = {_top_module(from_folder(root, name)) for name in old}
        paths = {name: from_folder(root, name) for name in new - old}
        held |= {name for name, path in paths.items() if shadows_a_runner(path) and _top_module(path) not in known}
    return held


def _top_module(name: str) -> str:
    return re.split(r"[./]", name.removeprefix("src/"))[0]


def shadows_a_runner(name: str) -> bool:
    """Return whether Python would import this file in place of the standard library's, or of pytest's."""
    module = _top_module(name)
    return name.endswith((".py", ".so")) and (module in sys.stdlib_module_names or bool(_RUNNER.fullmatch(module)))


def _named_as_the_benchmark(
    options: ProjectOptions, globs: Sequence[str] | None, names: set[str], folder: str
) -> set[str]:
    held = {name for name in names if _HOOK.search(name) or (options.suite and _LOADED_BY_A_SUITE.search(name))}
    if globs is not None:
        patterns = {glob: from_top(escape(folder), glob) or "." for glob in globs if glob}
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
    return held | named_files(command, names, folder) | set(filter(_BENCHMARK.search, names))


def with_benchmark(head: Files, base: Files, held: set[str]) -> Files:
    """Return the head's files with the base's benchmark. Of its new files, only code that a build may need stays."""
    loaded_unasked = ".py", "_test.go"
    gone = {name for name in held if name in base or name.endswith(loaded_unasked) or not CODE.search(name)}
    gone |= {stand_in("link", name) for name in held}
    gone |= {name for name in held if stand_in("link", name) in base}
    return {name: file for name, file in head.items() if name not in gone} | {
        name: base[name] for name in gone if name in base
    }
