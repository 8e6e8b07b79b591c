"""Renders a comparison's results as text, and as a self-contained HTML page."""

from collections.abc import Callable, Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template

from evidence_board.state.board import counted
from waggle.compare.results import Arm, ArmDifference, Results, Table, TrialResult
from waggle.compare.statistics import Difference
from waggle.text.summary import show_dollars, show_score

_HEADS = ("arm", "runs", "failed", "sealed score", "gain", "dev - sealed", "tokens", "cost", "a promotion")
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
_WIDTH = 720
_HEIGHT = 300
_LEFT = 70  # Room for the gains.
_BELOW = 44  # Room for the costs and the label.
_EDGE = 14


def as_text(results: Results) -> str:
    lines = []
    for title, table in _tables(results):
        rows = [_HEADS, *(_row(name, arm) for name, arm in table.arms.items())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        cells = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
        lines += [title, *(f"  {'  '.join(row)}" for row in cells), *show_pairs(table, results.reference), ""]
    return "\n".join([*lines, *_remarks(results)]).rstrip()


def show_pairs(table: Table, reference: str) -> Iterator[str]:
    """Yield the lines that say how each arm differs from the reference arm."""
    for name, pair in table.pairs.items():
        yield f"  {name} against {reference}: {_conclusion(pair)}"
        yield f"    gain {_difference(pair.gain, lambda share: f'{100 * share:+.3g}')} points{_signs(pair.gain)}"
        if (cost := pair.cost_usd) and cost.above + cost.below:
            yield f"    cost {_difference(cost, show_dollars)}{_signs(cost)}"


def as_page(results: Results) -> str:
    parts = [f"<p>{escape(remark)}</p>" for remark in _remarks(results)]
    for title, table in _tables(results):
        head = "".join(f"<th>{name}</th>" for name in _HEADS)
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in _row(name, arm)) for name, arm in table.arms.items())
        pairs = escape("\n".join(line[2:] for line in show_pairs(table, results.reference)))
        body, runs = "</tr><tr>".join(rows), [run for run in results.runs if run.task == title]
        parts += [
            f"<section><h2>{escape(title)}</h2><div><table><tr>{head}</tr><tr>{body}</tr></table></div>",
            f"<pre>{pairs}</pre>{_chart(runs, list(table.arms)) if runs else ''}</section>",
        ]
    template = Template(Path(__file__).with_name("comparison.html").read_text(encoding="utf-8"))
    return template.substitute(body="\n".join(parts))


def _tables(results: Results) -> list[tuple[str, Table]]:
    tables = list(results.tasks.items())
    if results.all_tasks:
        tables.append(("All tasks", results.all_tasks))
    return tables


def _remarks(results: Results) -> Iterator[str]:
    if not results.complete:
        yield f"The comparison is not complete: it has made {len(results.runs)} of its runs."
    for run in [run for run in results.runs if run.failure][:10]:
        why = " ".join(str(run.failure).split())[:200]
        yield f"Run {run.repeat} of {run.arm} on {run.task} failed, and counts: {why}"


def _row(name: str, arm: Arm) -> tuple[str, ...]:
    gap, each = arm.dev_minus_sealed_gain, arm.cost_per_promotion_usd
    return (
        name,
        str(arm.runs),
        str(arm.failed),
        "-" if arm.score is None else show_score(arm.score),
        f"{arm.gain:+.2%}",
        "-" if gap is None else f"{gap:+.2%}",
        f"{arm.tokens:,.0f}",
        "unknown" if arm.cost_usd is None else show_dollars(arm.cost_usd),
        "-" if each is None else show_dollars(each),
    )


def _conclusion(pair: ArmDifference) -> str:
    unsure = f"cannot tell from {counted(pair.runs, 'run')}"
    if pair.cost_usd is None or not pair.cost_usd.above + pair.cost_usd.below:
        return pair.quality or unsure
    if pair.quality and pair.price:
        return f"{pair.quality} and {pair.price}"
    known, other = (pair.quality, "cost") if pair.quality else (pair.price, "gain")
    return f"{known}; on {other}, {unsure}" if known else unsure


def _difference(found: Difference, show: Callable[[float], str]) -> str:
    interval = (
        "" if found.low is None or found.high is None else f" (95% interval {show(found.low)} to {show(found.high)})"
    )
    return show(found.mean) + interval


def _signs(found: Difference) -> str:
    return f"; {found.above} higher, {found.below} lower, sign test p = {found.sign_test_p:.2g}"


def _chart(runs: Sequence[TrialResult], arms: list[str]) -> str:
    """Draw each run's gain as SVG, against dollars if every run has a cost and otherwise against evaluations."""
    priced = all(run.cost_usd for run in runs if run.curve)
    curves = [
        (run, [(0.0, 0.0), *((usd if priced else count, gain) for usd, count, gain in run.curve)]) for run in runs
    ]
    right, top = (max(point[axis] for _, curve in curves for point in curve) or 1 for axis in (0, 1))
    floor = _HEIGHT - _BELOW

    def x(cost: float) -> str:
        return f"{_LEFT + cost / right * (_WIDTH - _LEFT - 2 * _EDGE):.1f}"

    def y(gain: float) -> str:
        return f"{floor - gain / top * (floor - _EDGE):.1f}"

    marks = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        cost = show_dollars(share * right) if priced else f"{share * right:,.0f}"
        marks += [
            f'<path class="grid" d="M{x(0)} {y(share * top)}H{x(right)}"/>',
            f'<text x="{_LEFT - 8}" y="{y(share * top)}" dy="4" text-anchor="end">{share * top:.1%}</text>',
            f'<text x="{x(share * right)}" y="{floor + 18}" text-anchor="middle">{cost}</text>',
        ]
    colours = {arm: _COLOURS[number % len(_COLOURS)] for number, arm in enumerate(arms)}
    for run, curve in curves:
        steps = "".join(f"H{x(cost)}V{y(gain)}" for cost, gain in curve)
        title = f"<title>{escape(run.arm)}, run {run.repeat}</title>"
        marks.append(f'<path class="run" stroke="{colours[run.arm]}" d="M{x(0)} {y(0)}{steps}">{title}</path>')
    label = f"The champion's gain on the hidden cases, against {'dollars' if priced else 'evaluations'}"
    marks.append(f'<text x="{x(right / 2)}" y="{_HEIGHT - 4}" text-anchor="middle">{label}</text>')
    legend = "".join(f'<span><b style="color:{colour}">━</b> {escape(arm)}</span>' for arm, colour in colours.items())
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">{"".join(marks)}</svg><p>{legend}</p>'
    )
