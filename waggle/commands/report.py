"""Implements `waggle report`, which writes report.html again from the run folder alone."""

from waggle.console import show
from waggle.runs.locate import find_folder_to_change
from waggle.web.report import write_report


def report(name: str | None, transcripts: bool) -> None:
    folder = find_folder_to_change(name)
    write_report(folder, transcripts)
    show(str(folder.report))
