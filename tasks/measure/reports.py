"""Reads the times that a benchmark tool has printed or written. The text is the candidate's, and may be anything."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

MOST_TIMES = 1000
_LONGEST_LINE = 2000
_UNITS = {"n": 1e-9, "nano": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "micro": 1e-6, "m": 1e-3, "milli": 1e-3, "": 1.0}
_TIME = re.compile(
    r"(?<![\w.,-])(?P<time>\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?) ?"
    r"(?P<unit>(?:nano|micro|milli|[nuµμm])?s(?:ec(?:ond)?s?)?|ops?/s(?:ec)?)\b"
)
_SPREAD = re.compile(r"(?i)(?:±|\+/?-|\bstd[ .]*(?:dev)?\w*|\bsd|σ)\W*$")  # noqa: RUF001
_RUBBED_OUT = re.compile("[^\b]\b")
"""A script may show its progress in a line, and then take that back with backspaces."""
_COUNT = re.compile(r"\b\d[\d,]* (?:loops?|runs?|iterations?|samples?)\b")
_RATE = re.compile(r"(?i)ops|per.?s|throughput|rate|speed")
_GO = re.compile(r"^pkg: (\S+)$|(Benchmark\S*) *\t|(\d+)\t +([\d.]+) ns/op", re.MULTILINE)


class Unreadable(Exception):
    """The message says what is wrong with the report."""


class Reported(NamedTuple):
    seconds: float
    """Of one iteration."""
    iterations: float = 1


class Report(NamedTuple):
    times: dict[str, Reported]
    rest: str = ""
    """What was printed apart from the times."""


def read(kind: str, printed: str, written: Mapping[str, bytes]) -> Report:
    """`kind` is a key of `READERS`, or else a regular expression for a line with a time."""
    try:
        report = READERS[kind](printed, written) if kind in READERS else _from_lines(printed, _by(re.compile(kind)))
    except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise Unreadable("its report cannot be read") from None
    for name, each in report.times.items():
        if not (0 < each.seconds < math.inf and 0 < each.iterations < math.inf):
            raise Unreadable(f"it reports a time of {each.seconds:g} s for {name}; give it more work, or more digits")
    return report


def _go(printed: str, written: Mapping[str, bytes]) -> Report:
    """What a benchmark prints comes between its name and its time. A name begins with its package and a space."""
    times, package, name = {}, "", ""
    for new_package, new_name, count, nanoseconds in _GO.findall(printed):
        package, name = new_package or package, new_name or name
        if count:
            times[f"{package} {name}"] = Reported(float(nanoseconds) / 1e9, int(count))
    return Report(times)


def _google_benchmark(printed: str, written: Mapping[str, bytes]) -> Report:
    """A benchmark with repetitions may report only their aggregates."""
    times = {}
    for run in json.loads(written.get("report.json") or "{}").get("benchmarks", ()):
        if run.get("error_occurred"):
            raise Unreadable(f"{run['run_name']} reports an error: {run['error_message']}")
        if not run.get("skipped") and run.get("aggregate_name", "mean") == "mean":
            times[run["run_name"]] = Reported(run["real_time"] * _seconds_in(run["time_unit"]), run["iterations"])
    return Report(times)


def _criterion(printed: str, written: Mapping[str, bytes]) -> Report:
    times = {}
    for folder in (name.removesuffix("sample.json") for name in written if name.endswith("/new/sample.json")):
        about, sample = (json.loads(written[f"{folder}{name}.json"]) for name in ("benchmark", "sample"))
        times[about["full_id"]] = Reported(sum(sample["times"]) / 1e9 / sum(sample["iters"]), sum(sample["iters"]))
    return Report(times)


def _printed(printed: str, written: Mapping[str, bytes]) -> Report:
    before, _, last = printed.strip().rpartition("\n")
    for text, rest in ((printed, ""), (last, before)):
        with suppress(json.JSONDecodeError):
            if isinstance(found := json.loads(text), dict) and (times := dict(_in_json(found))):
                return Report(times, rest)
    return _from_lines(printed, _with_units)


def _in_json(table: dict[str, object], above: str = "") -> Iterator[tuple[str, Reported]]:
    """A whole number is a size or a count."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _in_json(value, f"{above}{key}.")
        elif isinstance(value, float) and _RATE.search(key):
            raise Unreadable(f"{key!r} in its JSON may be a rate, and not seconds; pick the times with --times REGEX")
        elif isinstance(value, float):
            yield f"{above}{key}", Reported(value)


_InALine = Callable[[str], Iterator[tuple[str, float]]]


def _from_lines(printed: str, in_a_line: _InALine) -> Report:
    """Times of the same name are repeats."""
    found, rest = defaultdict[str, list[float]](list), []
    for line in printed.splitlines(keepends=True):
        if not (times := list(in_a_line(line[:_LONGEST_LINE]))):
            rest.append(line)
        for name, seconds in times:
            found[name or "time"].append(seconds)
    if len(found) > MOST_TIMES:
        raise Unreadable(f"it prints over {MOST_TIMES:,} different times; choose among them with --times REGEX")
    return Report({name: Reported(fmean(each), len(each)) for name, each in found.items()}, "".join(rest))


def _with_units(line: str) -> Iterator[tuple[str, float]]:
    """Yield each number that has a unit of time, under the words before it, or else those after it."""
    matches, first, end = list(_TIME.finditer(line)), "", 0
    for place, match in enumerate(matches):
        before, end = line[end : match.start()], match.end()
        if not place:
            first = _label(before) or _label(line[end : matches[1].start() if matches[1:] else None])
            yield first, _seconds_of(match)
        elif not _SPREAD.search(before):
            yield f"{first}, {_label(re.sub(r'[0-9.]+', '', before)) or place + 1}", _seconds_of(match)


def _by(pattern: re.Pattern[str]) -> _InALine:
    return lambda line: ((_label(m.groupdict().get("name") or ""), _seconds_of(m)) for m in pattern.finditer(line))


def _label(text: str) -> str:
    while (shorter := _RUBBED_OUT.sub("", text)) != text:
        text = shorter
    return " ".join(_COUNT.sub("", text).split()).strip(" :=,;|-.")


def _seconds_of(match: re.Match[str]) -> float:
    number, unit = float(match["time"].replace(",", "")), match.groupdict().get("unit") or "s"
    return 1 / number if unit.startswith("op") else number * _seconds_in(unit)


def _seconds_in(unit: str) -> float:
    return _UNITS[re.sub(r"s(?:ec(?:ond)?s?)?$", "", unit)]


READERS = {"go": _go, "google_benchmark": _google_benchmark, "criterion": _criterion, "printed": _printed}
