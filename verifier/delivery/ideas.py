"""Puts a champion together again from whole submissions, so that one of them can be left out.

A measurement cannot tell a useless edit from a guard that no test reaches. So a submission is never taken apart.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from tasks.fs.folders import Files
from tasks.fs.merge import merge


@dataclass(frozen=True, eq=False)
class Idea:
    """A submitted change, which is the difference from `base` to `files`."""

    id: str
    base: Files
    files: Files
    was_invalid: bool = False
    """A later idea has mended it."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(p for p in self.base.keys() | self.files.keys() if self.base.get(p) != self.files.get(p)))

    def is_built_on(self, earlier: "Idea") -> bool:
        """Return whether its author had any of the earlier idea in the code: whether undoing that would change it."""
        undone = merge(earlier.files, self.base, earlier.base)
        return bool(undone.conflicts) or undone.files != self.base

    def may_mend(self, earlier: "Idea") -> bool:
        """Return whether it could be a later fix, without which the earlier idea must not be delivered."""
        return self.is_built_on(earlier) and not set(self.paths).isdisjoint(earlier.paths)


def merged(baseline: Files, ideas: Iterable[Idea]) -> Files | None:
    """Return the baseline with these ideas, merged in turn as the queue did, or None if they conflict."""
    files = baseline
    for idea in ideas:
        files, conflicts = merge(idea.base, files, idea.files)
        if conflicts:
            return None
    return files


def may_go(idea: Idea, kept: list[Idea]) -> bool:
    """Return whether no other kept idea could depend on this one."""
    place = kept.index(idea)
    is_needed = any(later.is_built_on(idea) for later in kept[place + 1 :])
    return len(kept) > 1 and not is_needed and not any(map(idea.may_mend, kept[:place]))
