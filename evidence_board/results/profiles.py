"""Puts a profile, and a report of coverage, into words for agents and people."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from evidence_board.events import Covered, HotSpot, Profile
from evidence_board.state.board import counted

SIZE = 1500
"""A profile is shown in about this many characters."""
_WORTH_NAMING = 0.03
_DETAILED = 4


def show_profile(profile: Profile, before: Profile | None = None) -> str:
    """List the hot spots, with the hottest lines of the first few. With `before`, say what share each had there."""
    if profile.text:
        return profile.text
    earlier = {spot.name: spot.share for spot in before.spots} if before else None
    lines = [f"{show_shares(profile)} From {counted(profile.samples, 'sample')} of {profile.profiler}:"]
    for place, spot in enumerate(profile.spots):
        block = _show_spot(spot, earlier, place < _DETAILED)
        if place and sum(map(len, lines)) + len(block) > SIZE:
            break
        lines.append(block)
    now = {spot.name for spot in profile.spots}
    if gone := [f"{name} (was {share:.0%})" for name, share in (earlier or {}).items() if name not in now][:3]:
        lines.append(f"No longer hot: {', '.join(gone)}")
    return "\n".join(lines)


def _show_spot(spot: HotSpot, earlier: dict[str, float] | None, detailed: bool) -> str:
    notes = []
    if earlier is not None:
        notes.append(f"was {earlier[spot.name]:.0%}" if spot.name in earlier else "was not hot")
    if spot.waiting >= 0.01:
        notes.append(f"waits for {spot.waiting:.0%}")
    if spot.total > spot.share + 0.02:
        notes.append(f"{spot.total:.0%} with its callees")
    if spot.callers and detailed:
        notes.append(f"called by {', '.join(spot.callers)}")
    line = f":{spot.lines[0].number}" if spot.lines else ""
    title = f"{spot.share:4.0%} {spot.function} ({spot.path}{line})" + "".join(f"; {note}" for note in notes)
    hottest = spot.lines if detailed else ()
    return "\n".join([title, *(f"   {each.share:4.0%} {each.number}: {each.source}" for each in hottest)])


def show_shares(profile: Profile) -> str:
    """Say what the time is spent on. No share bounds a gain, since an edit can spare calls, waits and garbage too."""
    called = {name: share for name, share in list(profile.libraries.items())[:3] if share >= _WORTH_NAMING}
    parts = {f"in {name}, which they call": share for name, share in called.items()}
    parts["in other code that they call"] = sum(profile.libraries.values()) - sum(called.values())
    parts["collecting garbage (no one line's fault; make or keep fewer objects)"] = profile.collecting
    parts["waiting"] = profile.waiting
    named = {what: share for what, share in parts.items() if share >= _WORTH_NAMING}
    if (rest := 1 - profile.own - sum(named.values())) >= _WORTH_NAMING:
        named["elsewhere"] = rest
    others = "".join(f"; {share:.0%} {what}" for what, share in named.items())
    return f"{profile.own:.0%} of the time is in the editable files' own code{others}."


def show_missed(covered: Covered) -> str:
    return show_lines(covered.missed)


def show_lines(lines: Mapping[str, Sequence[int]]) -> str:
    """List each file's lines, as in `a.py: 3-5, 9`."""
    return "; ".join(f"{path}: {_ranges(numbers)}" for path, numbers in lines.items())[:1000]


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
