"""Makes one answer of the measurements of a project's named benchmarks."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from waggle.prove.measure import Measurement
from waggle.prove.report import Checked
from waggle.prove.rows import Measured


def together(named: Mapping[str, Measurement]) -> Measurement:
    if len(named) == 1:
        return next(iter(named.values()))
    rows = [_of(name, each) for name, found in named.items() for each in found.benchmarks]
    doubts = [f"in {name}, {doubt}" for name, found in named.items() for doubt in found.doubts]
    same = [f"in {name}, {found.why_the_same}" for name, found in named.items() if found.why_the_same]
    checked = [found.checked for found in named.values() if found.checked]
    return Measurement(
        rows,
        doubts + same if rows else doubts,
        why_the_same="" if rows else "; ".join(same),
        checked=_checked(checked),
        sees_the_change=all(found.sees_the_change for found in named.values()),
    )


def _of(name: str, each: Measured) -> Measured:
    return each if each.row.name == name else each._replace(row=replace(each.row, name=f"{name}: {each.row.name}"))


def _checked(each: list[Checked]) -> Checked:
    """Where the counts of tests or calls differ, those of the first stand. Every witness does."""
    first = next((one for one in each if one.checks.timed != "nothing"), each[0])
    all_checks = [one.checks for one in each]
    checks = replace(
        first.checks,
        timed=_joined(one.timed for one in all_checks if one.timed != "nothing") or "nothing",
        command=_joined(one.command for one in all_checks),
        compared=_joined(one.compared for one in all_checks),
        altered=_joined(one.altered for one in all_checks),
        not_checked=tuple(dict.fromkeys(what for one in all_checks for what in one.not_checked)),
        accepted=tuple(dict.fromkeys(name for one in all_checks for name in one.accepted)),
    )
    behaviours = [one.behaviour for one in each if one.behaviour]
    witnesses = {(seen.name, seen.excuse): seen for one in behaviours for seen in one.witnesses}
    behaviour = replace(behaviours[0], witnesses=tuple(witnesses.values())) if behaviours else None
    return Checked(checks, first.tests_passed, behaviour)


def _joined(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
