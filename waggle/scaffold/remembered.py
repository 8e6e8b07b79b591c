"""Joins what the user has typed with what the project remembers, and saves the one as the other."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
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


def choose(known: Remembered | None, typed: ProjectOptions, name: str | None, root: Path) -> list[Named]:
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
        values = known.project.values_for(each)
        for key in _reaching_outside(_options(values), root):
            raise BadInput(
                f"in {known.file}, `{key}` reaches beyond the files that git keeps, which a repository may not ask "
                f"for. If you agree to it, remove it there and give {flag_name(key)}."
            )
        if (typed.goal or "").strip().lower() == "time":
            values.pop("max_growth", None)
        chosen.append(Named(each, _options(overlaid(values, typed_in(typed)))))
    return chosen


def choose_one(known: Remembered | None, typed: ProjectOptions, name: str | None, root: Path, how: str) -> Named:
    first, *others = choose(known, typed, name, root)
    if others:
        names = ", ".join(each.name for each in (first, *others))
        raise BadInput(f"the project has several benchmarks ({names}); choose one, as in `{how} {first.name}`.")
    return first


def _options(values: Values) -> ProjectOptions:
    return ProjectOptions(**cast(dict[str, Any], values))


def _reaching_outside(options: ProjectOptions, root: Path) -> Iterator[str]:
    """Yield the keys for which Waggle itself would fetch a file into the sandbox that is not the repository's."""
    top = locate(root).top.resolve()
    for key in ("command", "suite", "check", "setup", "build"):
        if with_outside_scripts(ProjectOptions(command=getattr(options, key)), root).readable:
            yield key
    for key in ("call", "make_input"):
        place = (getattr(options, key) or "").strip().replace("::", ":").rpartition(":")[0]
        found = [path for base in (root, Path()) if os.path.isfile(path := base / os.path.expanduser(place))]
        if place.endswith(".py") and found and not found[0].resolve().is_relative_to(top):
            yield key
    if options.inputs and not _are_committed(options.inputs, root):
        yield "inputs"


def _are_committed(pattern: str, root: Path) -> bool:
    """Return whether all that the glob matches is plain files that git keeps, or folders of them."""
    if os.path.isabs(os.path.expanduser(pattern)):
        return False
    top = locate(root).top.resolve()
    kept = {top / name for name in ask("ls-files", "-z", cwd=top).split("\0")}
    found = [root.resolve() / name for name in glob.iglob(pattern, root_dir=root, recursive=True)]
    if not found or not all(path.resolve().is_relative_to(top) for path in found):
        return False
    inside = (each for path in found for each in (path, *path.rglob("*")))
    return all(not each.is_symlink() and (each.is_dir() or each.resolve() in kept) for each in inside)


def check_name(name: str | None) -> None:
    if name is not None and not project_file.NAME.fullmatch(name):
        raise BadInput(f"--save {name} is no name for a benchmark; {project_file.NAME_CURE}.")


def save(root: Path, name: str, options: ProjectOptions, new_files: Mapping[str, bytes] = {}) -> None:
    """Write the options into the project's file, but for those that a repository may not hold."""
    options = replace(with_outside_scripts(options, root), readable=options.readable)
    for key in _reaching_outside(options, root):
        raise BadInput(f"nothing was saved, because {flag_name(key)} needs files that git does not keep; add them.")
    variables = tuple(filter(project_file.may_be_remembered, options.env))
    values = typed_in(replace(options, env=variables))
    known = project_file.KEYS | project_file.Benchmark.model_fields.keys()
    left_out = [flag_name(key) for key in values if key not in known] + ["--env"] * (variables != options.env)
    file, content = project_file.with_benchmark(_contents(root), name, {k: v for k, v in values.items() if k in known})
    for path in (root / each for each in (file, *new_files)):
        if path.resolve() != root.resolve() / path.relative_to(root):
            raise BadInput(f"nothing was saved, because a link leads {path} elsewhere; make it a plain file.")
    for each, new in {**new_files, file: content}.items():
        (root / each).parent.mkdir(exist_ok=True)
        (root / each).write_bytes(new)
    note(
        f"Saved as {name} in {' and '.join([file, *new_files])}. Once that is committed, `waggle prove` needs no flags."
    )
    if left_out:
        note(f"These are about your machine, or may be secret, so you still give them: {', '.join(left_out)}.")
