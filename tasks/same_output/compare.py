"""Finds the first difference between an output and the baseline's that the task's tolerance does not allow."""

import math
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from tasks.same_output.formats import NUMBER, decode, is_array, is_text

_SHOWN = 60


class Tolerance(NamedTuple):
    """A number may differ from the baseline's by `absolute`, plus `relative` times the baseline's size."""

    relative: float = 0.0
    absolute: float = 0.0
    ignored_lines: tuple[str, ...] = ()

    def allows(self, ours: complex, theirs: complex) -> bool:
        if ours == theirs or (ours != ours and theirs != theirs):
            return True
        return abs(ours - theirs) <= self.absolute + self.relative * abs(theirs) < math.inf


def in_folders(ours: Path, theirs: Path, tolerance: Tolerance) -> str | None:
    have, want = ({path.relative_to(root) for path in root.rglob("*") if path.is_file()} for root in (ours, theirs))
    if have != want:
        name = min(have ^ want)
        return f"the file {name} is {'missing' if name in want else 'one too many'}"
    for name in sorted(want):
        if found := in_files((ours / name).read_bytes(), (theirs / name).read_bytes(), tolerance):
            return f"in {name}, {found}"
    return None


def in_files(ours: bytes, theirs: bytes, tolerance: Tolerance) -> str | None:
    if ours == theirs:
        return None
    if is_text(theirs):
        return in_text(ours, theirs, tolerance)
    try:
        return in_values(decode(ours), decode(theirs), tolerance, "")
    except (ValueError, RecursionError, MemoryError, EOFError) as problem:
        return f"the bytes differ, and cannot be compared as values: {problem}"


def in_text(ours: bytes, theirs: bytes, tolerance: Tolerance) -> str | None:
    ignored = [re.compile(pattern) for pattern in tolerance.ignored_lines]

    def lines(text: bytes) -> list[tuple[int, bytes]]:
        numbered = enumerate(text.splitlines(keepends=True), start=1)
        return [each for each in numbered if not any(rule.search(_as_read(each[1])) for rule in ignored)]

    for (number, line), (other, wanted) in zip_longest(lines(ours), lines(theirs), fillvalue=(0, b"")):
        if line != wanted and (place := _first_difference(line, wanted, tolerance)):
            starts = [max(at - _SHOWN // 2, 0) for at in place]
            shown = (text[at : at + _SHOWN] for text, at in zip((line, wanted), starts, strict=True))
            now, then = (text.decode(errors="replace") for text in shown)
            return f"line {number or other} has {now!r} instead of {then!r}"
    return None


def in_values(ours: Any, theirs: Any, tolerance: Tolerance, place: str) -> str | None:
    if type(ours) is not type(theirs):
        return f"{place or 'it'} is of type {type(ours).__name__} instead of {type(theirs).__name__}"
    if is_array(theirs):
        return _in_arrays(ours, theirs, tolerance, place)
    if isinstance(theirs, dict):
        if odd := ours.keys() ^ theirs.keys():
            return f"{place or 'it'} differs in the key {min(map(_short, odd))}"
        if list(ours) != list(theirs):
            return f"{place or 'it'} has its keys in another order"
        parts = ((key, ours[key], value) for key, value in theirs.items())
    elif isinstance(theirs, list | tuple):
        if len(ours) != len(theirs):
            return f"{place or 'it'} has {len(ours)} items instead of {len(theirs)}"
        parts = ((index, ours[index], value) for index, value in enumerate(theirs))
    elif isinstance(theirs, str):
        found = in_text(ours.encode(errors="surrogatepass"), theirs.encode(errors="surrogatepass"), tolerance)
        return found and f"in {place or 'it'}, {found}"
    else:
        same = tolerance.allows(ours, theirs) if isinstance(theirs, float | complex) else ours == theirs
        return None if same else f"{place or 'it'} is {_short(ours)} instead of {_short(theirs)}"
    for key, mine, wanted in parts:
        if found := in_values(mine, wanted, tolerance, f"{place}[{key!r}]" if place else str(key)):
            return found
    return None


def _in_arrays(ours: Any, theirs: Any, tolerance: Tolerance, place: str) -> str | None:
    import numpy

    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{place or 'it'} is an array of {ours.dtype} {ours.shape} instead of {theirs.dtype} {theirs.shape}"
    if theirs.dtype.kind in "fc":
        same = numpy.isclose(ours, theirs, tolerance.relative, tolerance.absolute, equal_nan=True)
    else:
        same = (ours == theirs) | ((ours != ours) & (theirs != theirs))
    if numpy.all(same):
        return None
    index = tuple(map(int, numpy.unravel_index(numpy.argmin(same), theirs.shape)))
    return f"{place}{list(index)} is {_short(ours[index].item())} instead of {_short(theirs[index].item())}"


def _first_difference(line: bytes, wanted: bytes, tolerance: Tolerance) -> tuple[int, int] | None:
    """Return where the lines first differ by more than is allowed, as a position in each."""
    is_exact = not (tolerance.relative or tolerance.absolute)
    # Splitting puts text at the even places, and numbers at the odd ones.
    ours, theirs = ([text] if is_exact else NUMBER.split(text) for text in (line, wanted))
    here = there = 0

    def is_allowed(index: int, mine: bytes, other: bytes) -> bool:
        if index % 2:
            return bool(mine and other) and _is_near(mine, other, tolerance)
        # A number that is a character longer leaves less padding beside it.
        return len(ours) == len(theirs) > 1 and mine.strip(b" ") == other.strip(b" ")

    for index, (mine, other) in enumerate(zip_longest(ours, theirs, fillvalue=b"")):
        if mine != other and not is_allowed(index, mine, other):
            shared = next(at for at, pair in enumerate(zip_longest(mine, other)) if pair[0] != pair[1])
            return here + shared, there + shared
        here, there = here + len(mine), there + len(other)
    return None


def _is_near(ours: bytes, theirs: bytes, tolerance: Tolerance) -> bool:
    # Two whole numbers are a count or a checksum, which no rounding changes. Zero may come with either sign.
    if all(text.lstrip(b"+-").isdigit() for text in (ours, theirs)):
        return float(ours) == float(theirs) == 0
    return math.isfinite(float(theirs)) and tolerance.allows(float(ours), float(theirs))


def _as_read(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\r\n")


def _short(value: object) -> str:
    is_huge = isinstance(value, int) and value.bit_length() > 10_000  # Python refuses to write those in decimal.
    return "a huge number" if is_huge else repr(value)[:_SHOWN]
