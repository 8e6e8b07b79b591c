"""Writes report.html, which is the dashboard with a recording of the run inside. It is made to be shared.

The recording is gzipped lines of `KEY JSON`: frames, and the details that the page could ask a server for.
"""

import functools
import gc
import gzip
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import msgspec
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder, write_atomically
from evidence_board.fold.dispatch import begin, shareable
from evidence_board.state.board import is_safe_to_quote
from waggle.web.details import details
from waggle.web.document import document
from waggle.web.timeline import Timeline

MOST_DETAILS = {"snapshot": 2000, "turn": 20_000, "flame": 50}
MOST_BYTES = 50 * 10**6
"""Each kind of details may take this many bytes, before compression."""
_FRAMES_A_LINE = 2000
_WITHHELD = "(left out of the report, because it may quote the judge or a held-out case)"


def write_report(folder: RunFolder, transcripts: bool = True) -> None:
    timeline, recording = Timeline(), io.BytesIO()
    events = (shareable(timeline.state, event) for event in folder.events())
    frames = (timeline.add(_shareable(event) if _has_a_reason(type(event)) else event) for event in events)
    with _without_collection(), gzip.GzipFile(fileobj=recording, mode="wb", compresslevel=4, mtime=0) as file:
        while some := list(islice(frames, _FRAMES_A_LINE)):
            file.write(b"frames %b\n" % msgspec.json.encode(some))
        snapshots, turns = _by_importance(timeline)
        file.writelines(_lines(timeline, folder, "snapshot", snapshots))
        flames = list(timeline.flames)
        file.writelines(_lines(timeline, folder, "flame", flames[:1] + flames[:0:-1]))
        file.writelines(_lines(timeline, folder, "turn", turns if transcripts else ()))
    write_atomically(folder.report, document(recording.getvalue()))


@contextmanager
def _without_collection() -> Iterator[None]:
    """The frames form no cycles, and the collector would walk a long run's state again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@functools.cache
def _has_a_reason(kind: type[ev.Event]) -> bool:
    return "reason" in kind.__struct_fields__


def _shareable(event: ev.Event) -> ev.Event:
    """Withhold reasons that may leak a secret.

    A judge's traceback quotes its code, and its answer on a hidden case quotes the case.
    """
    match event:
        case ev.Evaluated(outcome="valid" | "invalid") | ev.Verified(outcome="better" | "not_better"):
            return event
        case ev.Profiled():
            return event
        case ev.AgainstChampion() if is_safe_to_quote(event):
            return event
        case ev.Sealed():
            splits = {name: replace(split, reason=_withheld(split.reason)) for name, split in event.splits.items()}
            delivery = event.delivery and replace(event.delivery, reason=_withheld(event.delivery.reason))
            return replace(event, splits=splits, delivery=delivery, reason=_withheld(event.reason))
        case ev.Result() | ev.Remeasured() | ev.Declined():
            return replace(event, reason=_withheld(event.reason))
    return event


def _withheld(reason: str) -> str:
    return _WITHHELD if reason else reason


def _by_importance(timeline: Timeline) -> tuple[Iterable[int], Iterable[int]]:
    """Return the snapshots and the turns in the order in which the report includes them.

    The champions and their ancestors come first, then the other submissions, then the latest snapshots. The turns of
    the agents that wrote a champion or an ancestor come before the others.
    """
    state = timeline.state or begin(None)
    champions = [timeline.numbers[each.snapshot] for each in (state.champion, *reversed(state.former_champions))]
    family = dict.fromkeys(champions)
    for number in champions:
        while (parent := timeline.origins[number].parent) and parent not in family:
            family[number := parent] = None
    submitted = (timeline.numbers[snapshot] for snapshot in state.verdicts if snapshot in timeline.numbers)
    winners = {timeline.origins[number].agent for number in family}
    turns = sorted(timeline.turns, key=lambda frame: timeline.turns[frame][0] not in winners)
    return dict.fromkeys([*family, *submitted, *reversed(timeline.origins)]), turns


def _lines(timeline: Timeline, folder: RunFolder, kind: str, numbers: Iterable[int]) -> Iterator[bytes]:
    room = MOST_BYTES
    for number in islice(numbers, MOST_DETAILS[kind]):
        content = details(timeline, folder.objects, kind, number) or b""
        room -= len(content)
        if room < 0:
            return
        yield b"%b/%d %b\n" % (kind.encode(), number, content)
