"""`waggle board`: what each group could read."""

from itertools import islice

from evidence_board.board import show as show_entry
from evidence_board.fold import fold
from waggle.errors import BadInput
from waggle.monitor.terminal import show, show_json
from waggle.runs import read_run


def board(name: str | None, group: int | None, at: int | None, nats: str | None, json: bool) -> None:
    if at is not None and not 1 <= at < 2**63:
        raise BadInput(f"--at is {at}; give the number of an event, from 1.")
    state = fold(islice(read_run(name, nats)[0], at))
    directions = dict(enumerate(state.plan.directions, start=1))
    if group is not None and group not in directions:
        raise BadInput(f"--group is {group}, and this run has groups 1 to {len(directions)}; give one of those.")
    boards = {
        number: state.groups[number].board if number in state.groups else []
        for number in directions
        if group in (None, number)
    }
    if json:
        listed = [
            {"group": number, "direction": directions[number], "entries": entries} for number, entries in boards.items()
        ]
        show_json({"run": state.opened.run, "at": len(state.seen), "boards": listed})
        return
    for number, entries in boards.items():
        lines = [f"{entry.seq:>7}  {show_entry(entry, width=2500)}" for entry in entries] or ["  (empty)"]
        show("\n".join([f"Group {number}: {directions[number]}", *lines, ""]))
