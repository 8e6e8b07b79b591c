"""Says what a proof measures: what the base remembers, since a change must not win by editing that."""

from pathlib import Path

from tasks.errors import TaskError
from tasks.fs.places import within
from waggle.config.project_file import Project, Remembered
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.prove.revisions import Revision
from waggle.scaffold import remembered
from waggle.scaffold.place import locate
from waggle.scaffold.remembered import Named

_LONGEST = 400


def benchmarks_of(
    root: Path, base: Revision, head: Revision, typed: ProjectOptions, name: str | None
) -> tuple[list[Named], list[str]]:
    """Return the benchmarks, and the notes that say where the head's settings differ."""
    folder = locate(root).folder
    old = remembered.in_files(within(folder, base.files), f"in {base.name}, ")
    try:
        new = remembered.in_files(within(folder, head.files), f"in {head.name}, ")
    except (BadInput, TaskError) as problem:
        if not (old or typed.says_what_to_time):
            raise
        return remembered.choose(old, typed, name, root), [f"The change's own settings cannot be read: {problem}"]
    if new and not old and not typed.says_what_to_time:
        used = f"{base.name} has no settings for Waggle, so those of the change are used: {_show(_flat(new.project))}"
        return remembered.choose(new, typed, name, root), [f"{used}.", *_accepted(None, new, "", "")]
    if old and new and name in new.project.benchmarks.keys() - old.project.benchmarks.keys():
        raise BadInput(f"{name} is new, and a proof takes its benchmarks from {base.name}; give its flags this once.")
    return remembered.choose(old, typed, name, root), _differences(old, new, base.name)


def _differences(old: Remembered | None, new: Remembered | None, base: str) -> list[str]:
    before, after = (_flat(each.project) if each else {} for each in (old, new))
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    others = {key: value for key, value in changed.items() if not key.endswith("accept")}
    notes = [f"The settings are those of {base}. The change has others: {_show(others)}."] if others else []
    return [*notes, *_accepted(old, new, "would also ", " That counts once it is merged, or with --accept.")]


def _accepted(old: Remembered | None, new: Remembered | None, would: str, cure: str) -> list[str]:
    before, after = (
        [name for table in (each.project, *each.project.benchmarks.values()) for name in table.accept] if each else []
        for each in (old, new)
    )
    added = ", ".join(name for name in dict.fromkeys(after) if name not in before)
    verb = f"{would}accept" if would else "accepts"
    return [f"The change {verb} these differences in behaviour: {added}.{cure}"] if added else []


def _flat(project: Project) -> dict[str, object]:
    flat = project.values_for(None)
    for name, each in project.benchmarks.items():
        flat |= {f"{name}.{key}": value for key, value in each.model_dump(exclude_defaults=True).items()}
    return flat


def _show(values: dict[str, object]) -> str:
    """Every key is named, however long the values before it are."""
    shown = {key: repr(list(value) if isinstance(value, tuple) else value) for key, value in values.items()}
    return "; ".join(f"no {key}" if values[key] is None else f"{key} = {shown[key][:_LONGEST]}" for key in values)
