"""Reads from what a test runner has printed how many tests passed. A skipped test did not run, so it does not count."""

import re
from collections.abc import Callable, Iterator

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_LONGEST_LINE = 500
"""No summary is longer. A candidate could print a line that takes a pattern hours to reject."""


def tests_passed(printed: str) -> int | None:
    """Return the sum over every runner that has printed, or None if none that we know has."""
    text = "\n".join(line[:_LONGEST_LINE] for line in _COLOUR.sub("", printed).splitlines())
    counts = [count for runner in _RUNNERS for count in runner(text)]
    known = sum(filter(None, counts))
    return known if known or (counts and None not in counts) else None


def failures_in(printed: str) -> str:
    """Return what Go has said of failed tests. It counts only if it names every test, and that list buries them."""
    lines = [line for line in printed.splitlines() if re.match(r" *--- FAIL: | +\w+_test\.go:\d+: ", line)]
    return "\n".join(lines)[:1000] if any("--- FAIL" in line for line in lines) else ""


def _all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _sum(pattern: str, text: str) -> int:
    return sum(map(int, _all(pattern, text)))


def _pytest(text: str) -> Iterator[int]:
    summaries = _all(r"^(?:=+ )?(no tests ran|\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+ ?s", text)
    yield from (_sum(r"(\d+) x?(?:passed|failed)", summary) for summary in summaries)
    if not summaries:  # A second -q, as from the project's settings, leaves only a mark for each test.
        yield from (len(marks.replace("s", "")) for marks in _all(r"^([.sxX]+) +\[ *\d+%\]$", text))


def _unittest(text: str) -> Iterator[int]:
    for run in re.finditer(r"^(?:(.*)\n\n?)?-{70}\nRan (\d+) tests? in [\d.]+s\n\n(.*)", text, re.MULTILINE):
        # A class that `setUpClass` skips counts among the skipped but not among those that ran, so see the marks too.
        marks = run[1].count(".") if re.fullmatch(r"[.sx]+", run[1] or "") else int((run[1] or "").endswith(" ok"))
        yield min(max(int(run[2]) - _sum(r"skipped=(\d+)", run[3]), marks), int(run[2]))


def _doctest(text: str) -> Iterator[int]:
    yield from map(int, _all(r"^\d+ tests? in \d+ items?\.\n(\d+) passed", text))


def _cargo(text: str) -> Iterator[int]:
    yield from map(int, _all(r"^test result: \w+\. (\d+) passed;", text))


def _go(text: str) -> Iterator[int | None]:
    if outcomes := _all(r'(?:^|"Output":")--- (PASS|SKIP): (?:Test|Example|Fuzz)', text):
        yield outcomes.count("PASS")
    else:  # Without -v, Go tells only which packages had no test to run.
        yield from (0 if "[no test" in rest else None for rest in _all(r"^(?:ok|\?) +\t\S+\t(.*)", text))


def _ctest(text: str) -> Iterator[int]:
    if outcomes := _all(r"^ *\d+/\d+ Test +#\d+: .*?(Passed|\*\*\*.*?) +[\d.]+ sec$", text):
        yield outcomes.count("Passed")


def _meson(text: str) -> Iterator[int]:
    yield from map(int, _all(r"^Ok: +(\d+) *\n(?:Expected )?Fail:", text))


def _maven(text: str) -> Iterator[int]:
    for total in _all(
        r"^(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes: \d+)?$", text
    ):
        yield _sum(r"run: (\d+)", total) - _sum(r"Skipped: (\d+)", total)


def _node(text: str) -> Iterator[int]:
    """Node's own runner and tape, Mocha, and then Jest and Vitest."""
    yield from map(int, _all(r"^[#\N{INFORMATION SOURCE}] pass +(\d+)$", text))
    yield from map(int, _all(r"^ +(\d+) passing \(\d+\w+\)$", text))
    yield from (_sum(r"(\d+) passed", total) for total in _all(r"^(?:Tests: +.*\d total| +Tests  .*\(\d+\))$", text))


def _none_found(text: str) -> Iterator[int]:
    """CTest, Meson, Maven, Jest and Vitest can all succeed without a test, and then print no count."""
    said = r"No tests were found!|No (?:suitable )?tests defined|\[INFO\] (?:No tests to run|Tests are skipped)"
    yield from (0 for _ in _all(rf"^(?:{said}|No (?:tests|test files) found)", text))


_RUNNERS: tuple[Callable[[str], Iterator[int | None]], ...] = (
    _pytest, _unittest, _doctest, _cargo, _go, _ctest, _meson, _maven, _node, _none_found,
)  # fmt: skip
