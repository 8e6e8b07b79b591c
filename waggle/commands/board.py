"""Implements `waggle board`, which prints each group's board, and the list of ideas."""

from msgspec.structs import asdict

from evidence_board.fold.dispatch import fold
from evidence_board.state.ideas import show_idea
from waggle.console import show, show_json
from waggle.runs.locate import Nats, locate, read_events, require_group, warn_if_past_the_end
from waggle.text.summary import show_numbered


def board(name: str | None, group: int | None, at: int | None, nats: Nats, json: bool) -> None:
    state = fold(read_events(locate(name, nats), at))
    require_group(len(state.groups), group)
    warn_if_past_the_end(state, at)
    directions = {number: each.direction for number, each in state.groups.items()}
    boards = {number: list(each.board) for number, each in state.groups.items() if group in (None, number)}
    if json:
        listed = [
            {"group": number, "direction": directions[number], "entries": entries} for number, entries in boards.items()
        ]
        ideas = [
            {key: getattr(idea, key) for key in ("number", "author", "holder", "status", "dropped")}
            | asdict(idea.proposal)
            for idea in state.ideas.listed
        ]
        show_json({"run": state.opened.run, "at": len(state.seen), "boards": listed, "ideas": ideas})
        return
    for number, entries in boards.items():
        lines = [show_numbered(entry) for entry in entries] or ["  (empty)"]
        show("\n".join([f"Group {number}: {directions[number]}", *lines, ""]))
    if state.ideas.listed:
        show("\n".join(["Ideas, of all groups:", *(f"  {show_idea(idea)}" for idea in state.ideas.listed)]))
