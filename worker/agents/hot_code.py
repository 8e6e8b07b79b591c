"""Chooses the code that is worth reading before any idea is tried, from a profile."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evidence_board import events as ev
from tasks.fs.folders import Files
from worker.runtime.workspace import lines_of

_SMALLEST_SHARE = 0.01
_SHORT_FILE = 5000
"""A file of up to this many characters is read whole."""
_MOST_OF_THE_WORKLOAD = 2
_FARTHEST = 80
"""A function is followed for this many lines beyond its hottest ones."""


class Excerpt(NamedTuple):
    path: str
    lines: range
    """Counted from 0."""

    @property
    def look(self) -> ev.Look:
        return ev.Look("read", json.dumps({"path": self.path, "line": self.lines.start + 1, "count": len(self.lines)}))


def hot_code(profile: ev.Profile, files: Files, size: int) -> list[Excerpt]:
    """Return the hottest functions, as far as they fit in `size` characters."""
    chosen: dict[str, set[int]] = {}
    for spot in profile.spots:
        if spot.share < _SMALLEST_SHARE or spot.path not in files:
            continue
        lines = lines_of(content := files[spot.path][0])
        wanted = range(len(lines)) if len(content) <= _SHORT_FILE else _function(spot, lines)
        new = set(wanted) - chosen.get(spot.path, set())
        if (cost := sum(len(lines[index]) for index in new)) <= size:
            size -= cost
            chosen.setdefault(spot.path, set()).update(new)
    return [Excerpt(path, each) for path, indexes in chosen.items() for each in _stretches(indexes)]


def workload(command: str, workspace: Files) -> list[Excerpt]:
    """Return the short files that the timed command names, since an idea must fit the inputs."""
    names = dict.fromkeys(word.removeprefix("./") for word in re.findall(r"[\w./-]+", command))
    texts = {name: workspace[name][0] for name in names if name in workspace}
    short = [name for name, text in texts.items() if 0 < len(text) <= _SHORT_FILE and b"\0" not in text]
    return [Excerpt(name, range(len(lines_of(texts[name])))) for name in short[:_MOST_OF_THE_WORKLOAD]]


def _function(spot: ev.HotSpot, lines: Sequence[str]) -> range:
    """Find a function by its name and its indentation, which serves for any language that is laid out as usual."""
    name = spot.function.replace("::", ".").rpartition(".")[2]
    hot = [each.number - 1 for each in spot.lines if 0 < each.number <= len(lines)]
    if not (hot := hot or [index for index, line in enumerate(lines) if f"{name}(" in line][:1]):
        return range(0)
    above = range(min(hot), max(min(hot) - _FARTHEST, -1), -1)
    start = min(
        (index for index in above if name in lines[index]), key=lambda at: _indent(lines[at]), default=above[-1]
    )
    below = range(max(hot) + 1, min(max(hot) + _FARTHEST, len(lines)))
    ends = (index + 1 for index in below if lines[index].strip() and _indent(lines[index]) <= _indent(lines[start]))
    return range(start, next(ends, below.stop))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _stretches(indexes: set[int]) -> Iterator[range]:
    starts = sorted(index for index in indexes if index - 1 not in indexes)
    stops = sorted(index + 1 for index in indexes if index + 1 not in indexes)
    return map(range, starts, stops)
