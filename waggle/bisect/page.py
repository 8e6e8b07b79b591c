"""Writes the answer of `waggle bisect` as one HTML file, with no script."""

from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from string import Template

from waggle.bisect import words
from waggle.bisect.result import Bisection, Followed
from waggle.bisect.search import Slowdown
from waggle.bisect.terminal import mark, span_of
from waggle.console import plain
from waggle.text.speed import show_change

_WIDTH, _HEIGHT, _LEFT, _BELOW, _EDGE = 820, 300, 56, 44, 24


def as_page(result: Bisection) -> str:
    parts = [f"<h1>{_text(words.headline(result))}</h1>"]
    for each in result.benchmarks:
        parts += [f"<section><h2>{_text(words.overall(result, each))}</h2>", _chart(result, each)]
        parts += [_slowdown(one, mark(number)) for number, one in enumerate(each.slowdowns)]
        parts += [_list(words.remarks(each)), "</section>"]
    parts.append(f"<footer>{_list(words.account(result))}</footer>")
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return template.substitute(title=_text(f"{result.old}..{result.new}"), body="\n".join(parts))


def _text(text: str) -> str:
    return escape(plain(text))


def _list(lines: Iterable[str]) -> str:
    items = "".join(f"<li>{_text(line)}</li>" for line in lines)
    return f"<ul>{items}</ul>" if items else ""


def _slowdown(slowdown: Slowdown, label: str) -> str:
    share = f"<b>{label}</b> <strong>{show_change(slowdown.proved.gain)}</strong>"
    inside = "".join(_slowdown(each, "↳") for each in slowdown.inside)
    return f"<article><p>{share} {_text(words.title(slowdown))}</p>{_list(words.details(slowdown))}{inside}</article>"


def _chart(result: Bisection, each: Followed) -> str:
    if not each.levels[1:]:
        return ""
    what = f"{'Peak memory' if result.goal == 'memory' else 'Time'} against the first commit's; lower is better"
    marks = "".join(_marks(result, each, what))
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(what)}">{marks}</svg>'


def _marks(result: Bisection, each: Followed, what: str) -> Iterator[str]:
    (bottom, top), floor = span_of(each), _HEIGHT - _BELOW

    def x(place: float) -> str:
        return f"{_LEFT + place / result.commits * (_WIDTH - _LEFT - _EDGE):.1f}"

    def y(factor: float) -> str:
        return f"{floor - (factor - bottom) / (top - bottom) * (floor - _EDGE):.1f}"

    for factor in (bottom + (top - bottom) * step / 4 for step in range(5)):
        yield f'<path class="grid" d="M{x(0)} {y(factor)}H{x(result.commits)}"/>'
        yield f'<text x="{_LEFT - 8}" y="{y(factor)}" dy="4" text-anchor="end">{factor:.2f}×</text>'
    yield f'<polyline points="{" ".join(f"{x(level.place)},{y(level.factor)}" for level in each.levels)}"/>'
    numbers = {one.commits[-1].hash: mark(number) for number, one in enumerate(each.slowdowns)}
    for level in sorted(each.levels, key=lambda level: level.commit.hash in numbers):
        commit, at = level.commit, (x(level.place), y(level.factor))
        kind = 'class="named" r="9"' if commit.hash in numbers else 'r="3"'
        about = _text(f"{level.factor:.3f}× {commit.short} {commit.date} {commit.subject}")
        yield f'<circle {kind} cx="{at[0]}" cy="{at[1]}"><title>{about}</title></circle>'
        if commit.hash in numbers:
            yield f'<text class="mark" x="{at[0]}" y="{at[1]}" dy="4">{numbers[commit.hash]}</text>'
    yield f'<text x="{x(0)}" y="{floor + 18}">{_text(result.old[:40])}</text>'
    yield f'<text x="{x(result.commits)}" y="{floor + 18}" text-anchor="end">{_text(result.new[:40])}</text>'
    yield f'<text x="{x(result.commits / 2)}" y="{_HEIGHT - 6}" text-anchor="middle">{what}</text>'
