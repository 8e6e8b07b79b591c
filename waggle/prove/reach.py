"""Works out, from the files that the timed runs opened, whether they see the change at all."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tasks.fs.folders import Files
from tasks.fs.kinds import is_the_product
from tasks.fs.places import from_folder
from tasks.sandbox.interpreter import interpreter
from tasks.spec.load import Task
from tasks.spec.task_toml import Run
from waggle.errors import BadInput
from waggle.scaffold.sources import some_of

_NATIVE = re.compile(r"\.(?:pyx|pxd|pxi|[ch](?:c|h|pp|xx)?|rs|zig|f90|cu)$")
"""A program in any language may have these linked into it."""
_BUILT = re.compile(r"\.(?:go|java|[cm]?tsx?)$")
_TYPESCRIPT = re.compile(r"\.[cm]?tsx?$")
_SCRIPT = re.compile(r"\.(?:pyi?|[cm]?jsx?|sh|rb)$")
_BUILD_SCRIPT = re.compile(r"(?:^|/)(?:setup\.py|build\.\w+|\w*_build\.py|configure[^/]*|[^/]*\.config\.\w+)$")
_PROSE = re.compile(r"\.(?:md|rst|adoc)$|^\.github/|(?:^|/)(?:LICEN[CS]E|COPYING|AUTHORS|CHANGE(?:S|LOG)|README)[^/]*$")
_Opened = Mapping[str, str] | None


class Reach(NamedTuple):
    why_the_same: str = ""
    """Set if both sides run the very same bytes, so that nothing need be timed."""
    not_run: tuple[str, ...] = ()
    """The changed files of the project's code that no timed run opened."""


def reach(base: Task, head: Task, of_base: _Opened, of_head: _Opened) -> Reach | None:
    """Return None if what was opened is not known. Refuse a change whose code is used from somewhere else."""
    old, new = base.workspace, head.workspace
    if not (changed := _changed(old, new)):
        return Reach("the two sides that would be timed have the same files")
    if of_base is None or of_head is None:
        return None
    opened = of_base.keys() | of_head.keys()
    built = opened - old.keys() - new.keys()
    unopened = [name for name in changed if name not in opened and is_the_product(name)]
    runs_in_its_language = {PurePosixPath(name).suffix for name in base.baseline if name in opened} != {".py"}
    compiled = [name for name in unopened if _NATIVE.search(name) or (_BUILT.search(name) and runs_in_its_language)]
    if compiled and not built:
        raise BadInput(
            f"the change to {some_of(compiled)} would not be measured: the timed run opens nothing that was built "
            "here, so it uses an installed copy or none. Give a --build that compiles it in place, and time that."
        )
    for name in unopened:
        _refuse_an_installed_copy(name, {**old, **new}, opened, base.spec.run)
    if same_bytes(base, head)(of_base, of_head):
        return Reach(f"the benchmark uses none of the changed files ({some_of(changed)}), so it runs the same code")
    # TypeScript counts as opened where it is run as it is, or through the source map of what was built from it.
    kinds = (_SCRIPT, _TYPESCRIPT) if any(map(_TYPESCRIPT.search, opened)) else (_SCRIPT,)
    return Reach(not_run=tuple(name for name in unopened if name in new and any(each.search(name) for each in kinds)))


def same_bytes(base: Task, head: Task) -> Callable[[_Opened, _Opened], bool]:
    """Return a test of whether runs of the base and the head that opened these files ran the very same bytes."""
    old, new = base.workspace, head.workspace
    changed = _changed(old, new)
    # Code that comes or goes can matter unopened, as where plugins are found by listing their folder.
    stays = (name for name in changed if name in new and (name in old or not is_the_product(name)))
    is_inert = all(map(_matters_only_if_opened, changed)) and all(map(_PROSE.search, set(changed) - set(stays)))

    def test(of_base: _Opened, of_head: _Opened) -> bool:
        if not is_inert or of_base is None or of_head is None or any(n in of_base or n in of_head for n in changed):
            return False
        # A build may also have written over a file that git keeps. The head may have run on more cases.
        built = (name for name in of_head if name not in old and name not in new)
        return all(of_base.get(name) == of_head.get(name) for name in (*built, *of_base))

    return test


def _changed(old: Files, new: Files) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def _matters_only_if_opened(name: str) -> bool:
    """A build file can change what is installed, a link leads elsewhere, and data can matter by just being there."""
    is_special = name.startswith(".waggle/") or _BUILD_SCRIPT.search(name)
    return not is_special and any(kind.search(name) for kind in (_NATIVE, _BUILT, _SCRIPT, _PROSE))


def _refuse_an_installed_copy(name: str, files: Files, opened: set[str], run: Run) -> None:
    top = PurePosixPath(name)
    while str(top.parent / "__init__.py") in files and top.parent.name:
        top = top.parent
    if not name.endswith(".py") or any(PurePosixPath(each).is_relative_to(top) for each in opened):
        return
    for prefix in filter(None, [*interpreter(run.python).prefixes, run.env.get("PYTHONUSERBASE")]):
        for packages in Path(prefix).glob("lib*/python*/*-packages"):
            if (packages / top.name).exists():
                root = from_folder(run.folder, str(top.parent))
                raise BadInput(
                    f"the change to {name} would not be measured: the timed run does not load {top}, and may use the "
                    f"installed {packages / top.name} instead. Add --env PYTHONPATH={root}, or uninstall that."
                )
