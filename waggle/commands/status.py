"""`waggle status`: the summary of a run, finished or not."""

from evidence_board.fold import fold
from evidence_board.folder import RunFolder
from evidence_board.state import RunState
from evidence_board.summary import summarize
from waggle.monitor.terminal import show, show_json, warn
from waggle.monitor.wording import show_summary
from waggle.runs import Remote, locate, read_events


def status(name: str | None, nats: str | None, json: bool) -> None:
    place = locate(name, nats)
    alive = isinstance(place, Remote) or place.is_being_written()
    tell_status(fold(read_events(place)), place, alive, json)


def tell_status(state: RunState, place: RunFolder | Remote, alive: bool, json: bool) -> None:
    summary = summarize(state)
    show_json(summary) if json else show(show_summary(summary, place if isinstance(place, RunFolder) else None))
    if not state.finished and not alive:
        warn("no process is writing this folder: the run was killed, or this is a copy. best/ holds its champion.")
