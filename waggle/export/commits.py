"""Words the steps of a delivery as commits. Each names every submission whose edits it holds, and every place."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from textwrap import fill, shorten
from typing import NamedTuple

from evidence_board import events as ev
from evidence_board.results.account import Account
from evidence_board.state.board import counted, show_gain
from evidence_board.state.run_state import RunState
from tasks.fs.folders import Files
from tasks.spec.task_toml import Spec
from verifier.api import Edits, Source, Sources, edits_between
from waggle.console import plain
from waggle.text.account import for_a_commit
from waggle.text.speed import show_speed

_SUBJECT = 72
_SNAPSHOTS_KEPT = 8
"""A submission is compared with its start, which is usually one of the last few that were read."""
_LIVE = {
    r"(?<!\w)@(?=\w)": "(at)",
    r"(?i)(?:#|\bGH-)(?=\d)": " no. ",
    r"://": ": //",
    r"(?i)\[((?:skip|no) \w+|\w+ skip)\]": r"\1",
}
"""On a forge, these would mention a person, close an issue, link to a site or switch off the tests."""


class Named(NamedTuple):
    """A submission, in its agent's words."""

    change: str
    title: str
    why: str
    remark: str = ""
    """Waggle's own words on how the commit holds it, unless that is plainly and whole."""
    is_a_repeat: bool = False
    was_invalid: bool = False


class Commit(NamedTuple):
    snapshot: str
    submissions: list[Named]
    places: list[str]
    """For each file, what is edited in it. This comes from the edits, so it tells what a summary leaves out."""
    gain: str

    @property
    def subject(self) -> str:
        if not self.submissions:
            return "Take out a change that was no gain"
        others = sum(not each.is_a_repeat for each in self.submissions[1:])
        more = f", and {counted(others, 'more change')}" if others else ""
        first = next((each for each in self.submissions if not each.was_invalid), self.submissions[0])
        return _cut(first.title, _SUBJECT - len(more)) + more

    def message(self, account: Account) -> str:
        """Each commit carries the account, since a commit is often read or picked alone."""
        if self.submissions[1:]:
            told = [f"It holds {len(self.submissions)} submissions:", *map(_as_item, self.submissions)]
        else:
            told = [_filled(each.why) for each in self.submissions]
        places = "\n".join(["It edits:", *(_filled(place, "- ", "  ") for place in self.places)])
        measured = map(_filled, [f"Measured: {self.gain}.", *for_a_commit(account)])
        return "\n\n".join(filter(None, [_inert(self.subject), *told, places, *measured])) + "\n"


def commits_of(
    state: RunState, spec: Spec, steps: tuple[ev.Step, ...], whole: ev.Gain | None, read: Callable[[str], Files]
) -> list[Commit]:
    """`whole` is the gain of all the steps together, which is the gain of a single one too."""
    files_of = lru_cache(_SNAPSHOTS_KEPT)(read)
    sources, brought = Sources(state, files_of), {name for step in steps for name in step.changes}
    commits, before, is_one_of_several = [], state.task.baseline, len(steps) > 1
    for step in steps:
        edits = edits_between(files_of(before), files_of(step.snapshot))
        named = [each for source in sources.of_a_patch(edits, step.changes, brought) for each in _named(source)]
        gain = _show_gain(step.gain if is_one_of_several else whole or step.gain, spec, is_one_of_several)
        commits.append(Commit(step.snapshot, named, list(_places(edits, spec.patch_prefix)), gain))
        before = step.snapshot
    return commits


def _named(source: Source) -> Iterator[Named]:
    """The same files may have been submitted under several summaries."""
    change = source.change
    for number, summary in enumerate(dict.fromkeys(each.summary for each in change.submissions)):
        title, why = _title_and_rest(summary)
        is_a_repeat = source.is_a_repeat or number > 0
        if is_a_repeat:
            remark = "the same edits as one above, and no others"
        elif change.outcome == "invalid":
            remark = "invalid when it was tried alone" + ("" if source.is_whole else ", and since changed")
        else:
            remark = "" if source.is_whole else "in part, or since changed"
        yield Named(change.id, title, " ".join(why.split()), remark, is_a_repeat, change.outcome == "invalid")


def _places(edits: Edits, prefix: str) -> Iterator[str]:
    for path, places in groupby(edits, key=lambda place: place.path):
        names = []
        for place in places:
            edit = edits[place]
            if not (edit.old.raw and edit.new.raw) and place.name:
                how = " (new)" if edit.new.raw else " (removed)"
            else:
                how = f" (no longer uses {', '.join(edit.calls_removed)})" if edit.calls_removed else ""
            names.append(f"{place.name or 'the top level'}{how}")
        whole_path = f"{prefix}/{path}" if prefix else path
        yield whole_path if names == ["the top level"] else f"{whole_path}: {'; '.join(names)}"


def _title_and_rest(summary: str) -> tuple[str, str]:
    first, *rest = re.split(r"\n|(?<=[\w)`][\w)`])(?<!\bvs)(?<!\betc)\.\s+", summary.strip(), maxsplit=1)
    first = " ".join(first.split()).rstrip(".")
    if len(first) <= _SUBJECT:
        return first or "Change the code", "".join(rest)
    return _cut(first, _SUBJECT), summary


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else shorten(text, width, placeholder="…").replace("…", "") or text[:width]


def _as_item(named: Named) -> str:
    remark = f" ({named.remark})" if named.remark else ""
    return "\n".join(filter(None, [f"- {_inert(named.title)}{remark}", _filled(named.why, "  ", "  ")]))


def _filled(text: str, first: str = "", later: str = "") -> str:
    return fill(
        _inert(text),
        _SUBJECT,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _show_gain(gain: ev.Gain | None, spec: Spec, is_one_of_several: bool) -> str:
    if gain is None:
        return "only together with the others" if is_one_of_several else "the whole gain"
    if (gain.value if gain.low is None else gain.low) <= 0:
        return "too small to tell alone"
    return show_speed(gain) if spec.metric.is_a_time else f"a gain of {show_gain(gain)}"


def _inert(text: str) -> str:
    for pattern, replacement in _LIVE.items():
        text = re.sub(pattern, replacement, text)
    return plain(" ".join(text.split()))
