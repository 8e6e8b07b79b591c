"""Reads what the baseline's processes have reported of the calls into the project."""

from collections.abc import Collection
from contextlib import suppress

import msgspec

from tasks.drivers.waggle_behaviour.altering import REPORT
from tasks.errors import RefusedFile
from tasks.fs.folders import read_regular
from verifier.execution.run import RunOutput

_MOST_BYTES = 2**22
_MOST_PROCESSES = 100


class Calls(msgspec.Struct, frozen=True):
    """All calls of one function or method. A class has such an entry too, which stands for its objects."""

    seconds: float = 0.0
    takes_data: bool = False
    """It has an argument of a type that can be altered."""
    is_implicit: bool = False
    """It is a property or an operator, which a change may well do without."""
    results: frozenset[str] = frozenset()
    """The places of the arguments that an earlier call has returned. They follow from that call's own."""
    sources: frozenset[str] = frozenset()
    """The calls and classes from which it gets anything."""
    is_lazy: bool = False
    """It returns an iterator or a coroutine, so its work is not in `seconds`."""
    is_altered: bool = False


Report = dict[str, Calls]


def report_of(run: RunOutput) -> Report:
    """A name that several processes report is described by the one that spent most on it."""
    report = Report()
    for path in sorted(run.home.glob(f"{REPORT}*"))[:_MOST_PROCESSES]:
        with suppress(RefusedFile, msgspec.DecodeError):
            found = msgspec.json.decode(read_regular(path, path.name, _MOST_BYTES, exactly=True)[0], type=Report)
            report |= {name: each for name, each in found.items() if each.seconds >= report.get(name, each).seconds}
    return report


def reached(survey: Report, altered: Collection[str]) -> set[str]:
    """Return the calls that get altered arguments, or anything that was made from them."""
    found = set(altered)
    while more := {name for name, each in survey.items() if name not in found and each.sources & found}:
        found |= more
    return found


def seconds_in(report: Report, names: Collection[str]) -> float:
    return sum(each.seconds for name, each in report.items() if name in names)
