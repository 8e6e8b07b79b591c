"""`waggle status`: the summary of a run, finished or not."""

from evidence_board.fold import fold
from evidence_board.summary import summarize
from waggle.monitor.terminal import show, show_json, warn
from waggle.monitor.wording import show_summary
from waggle.runs import read_run


def status(name: str | None, nats: str | None, json: bool) -> None:
    events, folder = read_run(name, nats)
    alive = folder is None or folder.is_being_written()
    summary = summarize(fold(events))
    show_json(summary) if json else show(show_summary(summary, folder.path if folder else None))
    if summary.state == "running" and not alive:
        warn("no process is writing this folder: the run was killed, or this is a copy. best/ holds its champion.")
