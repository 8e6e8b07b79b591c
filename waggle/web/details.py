"""Builds the details that the page loads on demand: a snapshot's diffs and results, a turn, and a flame graph."""

import msgspec
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.disk.run_folder import Objects
from evidence_board.errors import CorruptData
from evidence_board.fold.dispatch import begin
from evidence_board.state.board import SHORT_ID, show_gain, show_trust
from evidence_board.state.run_state import RunState
from evidence_board.transcripts import read_turn
from waggle.web.diffs import diff
from waggle.web.levels import is_a_time, show_with_unit
from waggle.web.timeline import HistoryItem, Merged, Timeline


def details(timeline: Timeline, objects: Objects, kind: str, number: int) -> bytes | None:
    """Return the details of a snapshot, a turn or a flame graph as JSON, or None if there is no such thing."""
    try:
        if kind == "snapshot" and number in timeline.origins:
            return msgspec.json.encode(_snapshot(timeline, objects, number))
        if kind == "turn" and number in timeline.turns:
            return msgspec.json.encode(replace(read_turn(objects.get_files(timeline.turns[number][1])), arose=()))
        if kind == "flame" and number in timeline.flames:
            (folded, _), *_ = objects.get_files(timeline.flames[number]).values()
            return msgspec.json.encode({"folded": folded.decode(errors="replace")})
    except CorruptData as damage:
        return msgspec.json.encode({"problem": f"The run's folder is damaged: {damage}."})
    return None


def _snapshot(timeline: Timeline, objects: Objects, number: int) -> dict[str, object]:
    origin, state = timeline.origins[number], timeline.state or begin(None)
    others = {
        "start of the change": origin.start if origin.start != origin.parent else None,
        "parent": origin.parent,
        "baseline": 1 if origin.parent and 1 not in (origin.parent, origin.start) else None,
    }
    return {
        "name": origin.snapshot,
        "diffs": {
            name: diff(objects, timeline.origins[other].snapshot, origin.snapshot)
            for name, other in others.items()
            if other
        },
        "history": [(frame, *_describe(state, event)) for frame, event in origin.history],
    }


def _describe(state: RunState, event: HistoryItem) -> tuple[str, str, str]:
    """Return the grade, the title and the text of one item in a snapshot's history."""
    if isinstance(event, ev.Submitted):
        return "claimed", f"Submitted by {event.author}", event.summary
    if isinstance(event, Merged):
        return (
            "claimed",
            "Merged by the queue",
            "\n".join(f"{each.author}: {each.summary}" for each in event.submissions),
        )
    outcome = event.outcome.replace("_", " ")
    if event.failure:
        outcome += f" ({event.failure})"
    if isinstance(event, ev.Evaluated):
        metrics = " ".join(f"{name}={value:.8g}" for name, value in event.metrics.items())
        if event.score is not None:
            outcome = (
                f"dev score {show_with_unit(state, event.score, True) if is_a_time(state) else f'{event.score:.8g}'}"
            )
        paired = f"{show_gain(event.gain)} against {event.against[:SHORT_ID]}" if event.gain and event.against else ""
        return (
            "measured",
            f"Evaluation: {outcome}",
            "\n".join(filter(None, [event.reason, paired, metrics, event.feedback])),
        )
    if isinstance(event, ev.Screened):
        title = f"Screening: {outcome}, against champion {event.against[:SHORT_ID]}"
        return "measured", title, "\n".join(filter(None, [event.reason, show_gain(event.gain)]))
    lines = [event.reason]
    if event.score is not None:
        score, reference = (show_with_unit(state, each, event.runs > 1) for each in (event.score, event.reference))
        pairs = f", over {event.runs} pairs of runs" if event.runs > 1 else ""
        lines.insert(0, f"{score} against {reference} on the hidden cases{pairs}. {show_gain(event.gain)}")
    title = f"Verdict: {outcome}, against champion {event.against[:SHORT_ID]}{show_trust(event.trust)}"
    return "verified", title, "\n".join(filter(None, [*lines, f"Sandbox: {event.sandbox}"]))
