"""Joins what the user has typed with what the project remembers, and saves the one as the other."""

import glob
import os
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from tasks.fs.folders import Files
from tasks.spec.toml_errors import nearest
from waggle.config import project_file
from waggle.config.flags import flag_name
from waggle.config.project_file import OWN, PYPROJECT, Remembered, Values, overlaid, typed_in
from waggle.config.project_flags import ProjectOptions
from waggle.console import note
from waggle.errors import BadInput
from waggle.git import ask
from waggle.scaffold.inputs import are_committed
from waggle.scaffold.outside_scripts import with_outside_scripts
from waggle.scaffold.place import locate


class Named(NamedTuple):
    name: str
    """It is empty unless the benchmark is one that the project remembers."""
    options: ProjectOptions


def in_files(files: Files, where: str) -> Remembered | None:
    return project_file.read({name: files[name][0] for name in (OWN, PYPROJECT) if name in files}, where)


def in_folder(root: Path) -> Remembered | None:
    return project_file.read(_contents(root))


def _contents(root: Path) -> dict[str, bytes]:
    return {name: (root / name).read_bytes() for name in (OWN, PYPROJECT) if (root / name).is_file()}


def choose(known: Remembered | None, typed: ProjectOptions, name: str | None) -> list[Named]:
    """Return the benchmark of this name, or else the one that the flags describe, or else all of the project's."""
    if name is not None and typed.says_what_to_time:
        raise BadInput("a benchmark's name says what to time, as do --command, --call and --suite; keep one.")
    names = list(known.project.benchmarks) if known else []
    if name is not None and name not in names:
        cure = nearest(name, names) if names else "it has none yet. Say what to time, and add --save NAME."
        raise BadInput(f"the project has no benchmark named {name}; {cure}")
    if not known:
        return [Named("", typed)]
    chosen = []
    for each in [name] if name else [""] if typed.says_what_to_time or not names else names:
        values, own = known.project.values_for(each), typed_in(typed)
        options = _options(overlaid(values, own) | {"remembered": tuple(key for key in values if key not in own)})
        if "max_growth" in options.remembered and not options.is_about_memory:
            options = replace(options, max_growth=None)
        chosen.append(Named(each, options))
    return chosen


def choose_one(known: Remembered | None, typed: ProjectOptions, name: str | None, how: str) -> Named:
    first, *others = choose(known, typed, name)
    if others:
        names = ", ".join(each.name for each in (first, *others))
        raise BadInput(f"the project has several benchmarks ({names}); choose one, as in `{how} {first.name}`.")
    return first


def _options(values: Values) -> ProjectOptions:
    return ProjectOptions(**cast(dict[str, Any], values))


def check_name(name: str | None) -> None:
    if name is not None and not project_file.NAME.fullmatch(name):
        raise BadInput(f"--save {name} is no name for a benchmark; {project_file.NAME_CURE}.")


def save(
    root: Path, name: str, typed: ProjectOptions, used: ProjectOptions, new_files: Mapping[str, bytes] = {}
) -> None:
    """Write what was typed into the project's file, as far as a repository may hold it. `used` says what was timed."""
    options = replace(typed, **{key: getattr(used, key) for key in project_file.WHAT_IS_TIMED})
    rewritten = with_outside_scripts(replace(options, readable=()), root)
    if outside := rewritten.readable or _outside_files(rewritten, root):
        raise BadInput(f"nothing was saved, because git does not keep {outside[0]}; add it to the repository.")
    variables = tuple(filter(project_file.may_be_remembered, options.env))
    values = typed_in(replace(rewritten, env=variables, readable=options.readable, slow=None, in_place_of=None))
    file, content, written = project_file.with_benchmark(_contents(root), name, values)
    if "goal" in values and "goal" not in written and typed.is_about_memory:
        raise BadInput("nothing was saved, because all of a project's benchmarks have one goal; leave out --goal.")
    files = {root / each: new for each, new in {**new_files, file: content}.items()}
    for path in (path for path in files if path.resolve() != root.resolve() / path.relative_to(root)):
        raise BadInput(f"nothing was saved, because a link leads {path} elsewhere; make it a plain file.")
    for path, new in files.items():
        _replace(path, new)
    note(f"Saved as {name} in {' and '.join([file, *new_files])}: {', '.join(written)}.")
    note("`waggle prove` takes them from the base, so commit that.")
    if left_out := [flag_name(key) for key in values if key not in written] + ["--env"] * (variables != options.env):
        note(f"Not saved, as they are about your machine or would change the other benchmarks: {', '.join(left_out)}.")


def _outside_files(options: ProjectOptions, root: Path) -> list[str]:
    top = locate(root).top.resolve()
    places = [each.replace("::", ":").rpartition(":")[0] for each in filter(None, [options.call, options.make_input])]
    paths = [root / os.path.expanduser(place) for place in places if place.endswith(".py")]
    is_ignored = partial(ask, "check-ignore", "--", cwd=root)
    outside = [str(path) for path in paths if not path.resolve().is_relative_to(top) or is_ignored(str(path.resolve()))]
    found = [root / name for name in glob.glob(os.path.expanduser(options.inputs or ""), root_dir=root, recursive=True)]
    return outside + ([options.inputs] if options.inputs and not (found and are_committed(found, top)) else [])


def _replace(path: Path, content: bytes) -> None:
    """A full disk must not leave half of the user's pyproject.toml."""
    path.parent.mkdir(exist_ok=True)
    new = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        new.write_bytes(content)
        with suppress(FileNotFoundError):
            shutil.copymode(path, new)
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)
