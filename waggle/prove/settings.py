"""Says what a proof measures: what the base remembers, since a change must not win by editing that."""

from pathlib import Path
from typing import NamedTuple

from tasks.errors import TaskError
from tasks.fs.places import within
from waggle.config.project_file import Project
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.prove.revisions import Revision
from waggle.scaffold import remembered
from waggle.scaffold.place import locate
from waggle.scaffold.remembered import Named
from waggle.scaffold.suites.registry import SUITES

_LONGEST = 400


class Chosen(NamedTuple):
    benchmarks: list[Named]
    notes: list[str]
    """They say where the head's settings differ."""
    sets_the_base_aside: bool = False
    """The base has a suite, and the head has chosen what is timed instead. No gate passes on that."""


def benchmarks_of(root: Path, base: Revision, head: Revision, typed: ProjectOptions, name: str | None) -> Chosen:
    folder = locate(root).folder
    old = remembered.in_files(within(folder, base.files), f"in {base.name}, ")
    try:
        new = remembered.in_files(within(folder, head.files), f"in {head.name}, ")
    except (BadInput, TaskError) as problem:
        if not (old or typed.says_what_to_time):
            raise
        return Chosen(remembered.choose(old, typed, name), [f"The change's own settings cannot be read: {problem}"])
    before, after = (each.project if each else Project() for each in (old, new))
    accepted = ", ".join(_newly_accepted(before, after))
    if new and not old and not typed.says_what_to_time:
        notes = [f"{base.name} has no settings for Waggle, so those of the change are used: {_show(_flat(after))}."]
        notes += [f"The change accepts these differences in behaviour: {accepted}."] if accepted else []
        has_a_suite = any(suite.find(within(folder, base.files)) for suite in SUITES)
        return Chosen(remembered.choose(new, typed, name), notes, has_a_suite)
    if old and name in after.benchmarks.keys() - before.benchmarks.keys():
        raise BadInput(f"{name} is new, and a proof takes its benchmarks from {base.name}; give its flags this once.")
    theirs, ours = _flat(before), _flat(after)
    changed = {key: ours.get(key) for key in theirs | ours if theirs.get(key) != ours.get(key)}
    notes = [f"The settings are those of {base.name}. The change has others: {_show(changed)}."] if changed else []
    if accepted:
        cure = "That counts once it is merged, or with --accept."
        notes.append(f"The change would also accept these differences in behaviour: {accepted}. {cure}")
    return Chosen(remembered.choose(old, typed, name), notes)


def _newly_accepted(before: Project, after: Project) -> list[str]:
    added = [name for name in after.accept if name not in before.accept]
    for key, each in after.benchmarks.items():
        known = before.accept + (before.benchmarks[key].accept if key in before.benchmarks else ())
        added += [name for name in each.accept if name not in known]
    return list(dict.fromkeys(added))


def _flat(project: Project) -> dict[str, object]:
    flat = project.values_for(None)
    for name, each in project.benchmarks.items():
        flat |= {f"{name}.{key}": value for key, value in each.model_dump(exclude_unset=True).items()}
    return flat


def _show(values: dict[str, object]) -> str:
    """Every key is named, however long the values before it are."""
    return "; ".join(f"no {key}" if value is None else f"{key} = {_cut(value)}" for key, value in values.items())


def _cut(value: object) -> str:
    text = " ".join(repr(list(value) if isinstance(value, tuple) else value).split())
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… and {len(text) - _LONGEST:,} more characters"
