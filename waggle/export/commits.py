"""Words the steps of a delivery as commits."""

import re
from textwrap import fill, shorten
from typing import NamedTuple

from evidence_board import events as ev
from evidence_board.results.account import Account
from evidence_board.state.board import counted, show_gain
from evidence_board.state.run_state import RunState
from tasks.spec.task_toml import Spec
from waggle.console import plain
from waggle.text.account import for_a_commit
from waggle.text.speed import show_speed

_SUBJECT = 72
_LIVE = {
    r"(?<!\w)@(?=\w)": "(at)",
    r"(?i)(?:#|\bGH-)(?=\d)": " no. ",
    r"://": ": //",
    r"(?i)\[((?:skip|no) \w+|\w+ skip)\]": r"\1",
}
"""On a forge, these would mention a person, close an issue, link to a site or switch off the tests."""


class Commit(NamedTuple):
    snapshot: str
    subject: str
    why: str
    """Like the subject, it is in an agent's words."""
    gain: str
    account: Account

    @property
    def message(self) -> str:
        paragraphs = [self.why, f"Measured: {self.gain}.", *for_a_commit(self.account)]
        return (
            "\n\n".join([_inert(self.subject), *(fill(_inert(each), _SUBJECT) for each in paragraphs if each)]) + "\n"
        )


def commits_of(
    state: RunState, spec: Spec, steps: tuple[ev.Step, ...], whole: ev.Gain | None, account: Account
) -> list[Commit]:
    """`whole` is the gain of all the steps together, which is the gain of a single one too.

    Each commit carries the account, since a commit is often read or picked alone.
    """
    commits = []
    for step in steps:
        changes = [state.queue.changes[name] for name in step.changes]
        summaries = [change.submissions[0].summary for change in changes if change.submissions]
        subject, why = _subject_and_rest(summaries[0] if summaries else "Take out a change that was no gain")
        if summaries[1:]:
            why = f"{why} With {counted(len(summaries) - 1, 'more change')}: {'; '.join(summaries[1:])}"
        is_one_of_several = len(steps) > 1
        gain = _show_gain(step.gain if is_one_of_several else whole or step.gain, spec, is_one_of_several)
        commits.append(Commit(step.snapshot, subject, " ".join(why.split()), gain, account))
    return commits


def _subject_and_rest(summary: str) -> tuple[str, str]:
    first, *rest = re.split(r"\n|(?<=[\w)`][\w)`])(?<!\bvs)(?<!\betc)\.\s+", summary.strip(), maxsplit=1)
    first = " ".join(first.split()).rstrip(".")
    if len(first) <= _SUBJECT:
        return first or "Change the code", "".join(rest)
    return shorten(first, _SUBJECT, placeholder="…").replace("…", "") or first[:_SUBJECT], summary


def _show_gain(gain: ev.Gain | None, spec: Spec, is_one_of_several: bool) -> str:
    if gain is None:
        return "only together with the others" if is_one_of_several else "the whole gain"
    if (gain.value if gain.low is None else gain.low) <= 0:
        return "too small to tell alone"
    return show_speed(gain) if spec.metric.measure.is_a_time else f"a gain of {show_gain(gain)}"


def _inert(text: str) -> str:
    for pattern, replacement in _LIVE.items():
        text = re.sub(pattern, replacement, text)
    return plain(" ".join(text.split()))
