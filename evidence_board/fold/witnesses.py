"""Folds the comparisons of behaviour: the requests for them, and the witnesses that they find."""

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.state.board import entry_for
from evidence_board.state.run_state import RunState
from evidence_board.state.witnesses import LONGEST_PROGRAM, MOST_KNOWN, MOST_PROGRAMS

Carrier = ev.AgainstChampion | ev.Compared | ev.Delivered | ev.Sealed


def request(state: RunState, event: ev.AnalysisRequested) -> None:
    if not state.queue_is_closed:
        state.witnesses.requested_at[event.snapshot] = event.seq
        _keep_program(state, event)


def take_review(state: RunState, event: ev.Reviewed) -> None:
    if event.behaviour:
        state.witnesses.behaviours[event.snapshot] = event.behaviour
        _keep_program(state, event)


def _keep_program(state: RunState, event: ev.AnalysisRequested | ev.Reviewed) -> None:
    witnesses = state.witnesses
    if 0 < len(event.program) <= LONGEST_PROGRAM and event.program not in witnesses.programs.values():
        witnesses.programs.pop(event.author, None)
        witnesses.programs = dict([*witnesses.programs.items(), (event.author, event.program)][-MOST_PROGRAMS:])
        witnesses.written_at = event.seq


def note_comparison(state: RunState, job: ev.JobOrdered) -> None:
    witnesses = state.witnesses
    witnesses.compared_at[job.snapshot] = max(job.seq, witnesses.compared_at.get(job.snapshot, 0))
    witnesses.errors.pop(job.snapshot, None)
    if witnesses.is_compared(job.snapshot, witnesses.requested_at.get(job.snapshot, 0)):
        witnesses.requested_at.pop(job.snapshot, None)


def take_behaviour(state: RunState, result: Carrier) -> None:
    """Keep the result's witnesses, and put them on the boards unless they are about an agent's unfinished work."""
    witnesses = state.witnesses
    if result.failure == "behaviour":
        witnesses.refused.add(result.snapshot)
    if result.behaviour is None:
        return
    witnesses.behaviours[result.snapshot] = result.behaviour
    if state.queue_is_closed:
        return  # It comes too late for the champion to meet it.
    for witness in result.behaviour.refusals:
        if (key := (witness.name, witness.text)) not in witnesses.known:
            witnesses.known = dict([*witnesses.known.items(), (key, witness)][-MOST_KNOWN:])
            witnesses.found_at = result.seq
    if state.plan.board and (not isinstance(result, ev.Compared) or result.snapshot == state.champion.snapshot):
        _post(state, result, result.behaviour.refusals)


def _post(state: RunState, result: Carrier, refusals: tuple[ev.Witness, ...]) -> None:
    for place, witness in enumerate(refusals):
        if (key := (witness.name, witness.text)) in state.witnesses.posted:
            continue
        state.witnesses.posted.add(key)
        shown = f"{witness.text.strip()}\n# old: {witness.old}\n# new: {witness.new}".replace("\n", " ⏎ ")
        text = f"{witness.name} has refused a change, and later ones are tried on this first: {shown}"
        for number, group in state.groups.items():
            entry = entry_for(result, number, "verified", "witness", text)
            group.board.append(replace(entry, id=f"{result.id}:{place}:{number}"))
