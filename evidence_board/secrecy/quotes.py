"""Takes out of an event whatever may quote a held-out case: the case's name, or what a command printed on it."""

import re
from typing import TypeVar

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.state.board import is_safe_to_quote

AnEvent = TypeVar("AnEvent", bound=ev.Event)

REASONS_FILE = "private/reasons.txt"
IN_THE_FILE = f"(the details may quote a held-out case, so they are in the run's {REASONS_FILE})"
IN_THE_LOG = "(the details may quote a held-out case, so they are only in the run's log)"
"""Until e8795a9, the log held them as plain text."""

_OPENINGS = (
    r"the (baseline|champion) got no score",
    r"the baseline is invalid",
    r"the task cannot be used",
    r"it does not print and write what the baseline does",
    r"it loses more than max_loss",
    r"\[(run|judge)\] [a-z]+ (exited with status \d+|was killed by signal \d+|ran past its time limit)",
    r"it took longer than its [\d. hms]+; give a longer --trim-time",
    r"the trimmed patch was not shown to be within \d+% of the champion",
    r"the trimmed patch is (not_better|invalid|error) against the baseline",
    r"\d+ pairs of runs did not prove a gain( of more than the [\d.]+% that the driver takes)?",
    r"(it saves money by losing score: )?its runs gain [-\d.]+%, against [-\d.]+%",
)
_OWN_WORDS = re.compile(f"(({'|'.join(_OPENINGS)})(: )?)*")
"""A reason keeps as much of its start as is in these words of the verifier. A wording that is missing leaks nothing."""
_A_NUMBER = re.compile(r"#?\d{1,4}")
"""The name of a generated case, or one that `_Sieve` has given."""


def without_quotes(event: AnEvent, place: str = IN_THE_LOG) -> tuple[AnEvent, list[str]]:
    """Return the event of a task with held-out cases as it may be shared, and what was taken out of it.

    `place` tells the reader where to find that. An event that has been through here loses nothing more.
    """
    if not isinstance(event, ev.Result | ev.Remeasured) or not _has_met_held_out_cases(event):
        return event, []
    sieve = _Sieve(place)
    changes: dict[str, object] = {"reason": sieve.reason(event.reason)}
    if isinstance(event, ev.Sealed):
        changes["splits"] = {name: sieve.comparison(each, name) for name, each in event.splits.items()}
        changes["delivery"] = event.delivery and sieve.comparison(event.delivery, "delivery")
    return replace(event, **changes) if sieve.taken else event, sieve.taken


def _has_met_held_out_cases(event: ev.Result | ev.Remeasured) -> bool:
    match event:
        case ev.Evaluated() | ev.Profiled() | ev.Covered(every_case=False) | ev.Result(failure="behaviour"):
            return False
        case ev.AgainstChampion() | ev.Baselined() | ev.Compared():
            return not is_safe_to_quote(event)
    return True


class _Sieve:
    def __init__(self, place: str) -> None:
        self._place = place
        self.taken: list[str] = []

    def reason(self, reason: str) -> str:
        opening = found[0] if (found := _OWN_WORDS.match(reason)) else ""
        if reason.removeprefix(opening).lstrip() in ("", IN_THE_FILE, IN_THE_LOG):
            return reason
        self.taken.append(reason)
        return f"{opening.removesuffix(': ')} {self._place}".lstrip()

    def comparison(self, comparison: ev.Comparison, split: str) -> ev.Comparison:
        if split == "dev":
            return comparison
        worse = comparison.worse
        if not all(map(_A_NUMBER.fullmatch, worse)):
            self.taken += [f"{split}: case #{rank} is {name}" for rank, name in enumerate(worse, start=1)]
            worse = {f"#{rank}": gain for rank, gain in enumerate(worse.values(), start=1)}
        return replace(comparison, reason=self.reason(comparison.reason), worse=worse)
