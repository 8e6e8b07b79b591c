"""`waggle status`: the summary of a run, finished or not."""

from evidence_board.fold import fold
from evidence_board.folder import RunFolder
from evidence_board.state import RunState
from evidence_board.summary import summarize
from waggle.monitor.terminal import show, show_json, warn
from waggle.monitor.wording import show_summary
from waggle.runs import Nats, Remote, locate, read_events


def status(name: str | None, nats: Nats, json: bool) -> None:
    place = locate(name, nats)
    alive = isinstance(place, RunFolder) and place.is_being_written()
    state = fold(read_events(place))
    if isinstance(place, Remote) and not state.finished:
        import anyio

        from waggle.monitor.following import is_heard

        alive = anyio.run(is_heard, place)
    tell_status(state, place, alive, json)


def tell_status(state: RunState, place: RunFolder | Remote, alive: bool, json: bool) -> None:
    summary = summarize(state)
    show_json(summary) if json else show(show_summary(summary, place if isinstance(place, RunFolder) else None))
    if not state.finished and not alive:
        why = "it was killed, or this is a copy" if isinstance(place, RunFolder) else "it was killed, or is cut off"
        warn(f"this run has no coordinator: {why}. Its folder's best/ holds the champion, and `waggle resume` goes on")
