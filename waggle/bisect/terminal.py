"""Shows the answer of `waggle bisect` as text, with a picture of the time along the history."""

from bisect import bisect_right
from collections.abc import Iterator

from waggle.bisect import words
from waggle.bisect.result import Bisection, Followed
from waggle.bisect.search import Slowdown
from waggle.text.speed import show_change

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HEIGHT, _WIDTH, _MARGIN = 8, 68, 8
_LEAST_RANGE = 0.1
"""A picture spans at least this share, so that noise does not look like steps."""
MARKS = "123456789abcdefghijklmnopqrstuvwxyz"


def as_text(result: Bisection) -> str:
    parts = [words.headline(result)]
    for each in result.benchmarks:
        parts += [words.overall(result, each), "\n".join(_picture(result, each))]
        parts += ["\n".join(_listed(one, f"{mark(number)}. ")) for number, one in enumerate(each.slowdowns)]
        parts.append("\n".join(words.remarks(each)))
    return "\n\n".join(filter(None, [*parts, "\n".join(words.account(result))]))


def mark(number: int) -> str:
    return MARKS[number] if number < len(MARKS) else "*"


def span_of(each: Followed) -> tuple[float, float]:
    """Return the factors at the picture's bottom and top."""
    low, high = (pick(level.factor for level in each.levels) for pick in (min, max))
    high = max(high, low * (1 + _LEAST_RANGE))
    return max(low - (high - low) / (_HEIGHT - 1), 0), high


def _listed(slowdown: Slowdown, start: str) -> Iterator[str]:
    yield f"{start}{show_change(slowdown.proved.gain)}  {' '.join(words.title(slowdown).split())}"
    indent = " " * len(start)
    yield from (indent + line for line in words.details(slowdown))
    for inner in slowdown.inside:
        yield from _listed(inner, f"{indent}- ")


def _picture(result: Bisection, each: Followed) -> Iterator[str]:
    if not each.levels[1:]:
        return
    places, (bottom, top) = [level.place for level in each.levels], span_of(each)
    # A column shows the last commit that falls in it.
    shown = [((column + 1) * (result.commits + 1) - 1) // _WIDTH for column in range(_WIDTH)]
    factors = [each.levels[bisect_right(places, at) - 1].factor if at <= places[-1] else bottom for at in shown]
    eighths = [round((factor - bottom) / (top - bottom) * _HEIGHT * 8) for factor in factors]
    for row in reversed(range(_HEIGHT)):
        label = f"{bottom + (top - bottom) * (row + 1) / _HEIGHT:.2f}×" if row in (0, _HEIGHT - 1) else ""
        cells = "".join(_BLOCKS[min(max(height - 8 * row, 0), 8)] for height in eighths)
        yield f"{label:>{_MARGIN - 1}} {cells}".rstrip()
    marks, place_of = [" "] * _WIDTH, {level.commit.hash: level.place for level in each.levels}
    for number, slowdown in enumerate(each.slowdowns):
        if (place := place_of.get(slowdown.commits[-1].hash)) is not None:
            column = bisect_right(shown, place - 1)
            marks[column] = mark(number) if marks[column] == " " else "+"
    if each.slowdowns:
        yield (" " * _MARGIN + "".join(marks)).rstrip()
    yield " " * _MARGIN + result.old[:30] + result.new[:30].rjust(_WIDTH - len(result.old[:30]))
