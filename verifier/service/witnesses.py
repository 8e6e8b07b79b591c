"""Passes witnesses and programs between a run's log and this verifier."""

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.state.run_state import RunState
from evidence_board.state.witnesses import MOST_KNOWN
from verifier.execution.prepared_task import PreparedTask
from verifier.faults import clip

Result = TypeVar("Result", bound=ev.Result)

ROOM = 200_000
"""The bytes that an event has for witnesses. A NATS server takes messages of up to 1 MB."""
_MOST_FILES = 50
_MOST_LINES = 200
"""Of a file, among those that nothing reached. With `_MOST_FILES`, they take under 100 KB."""


def learn(prepared: PreparedTask, state: RunState) -> None:
    """Take up what the run knows. What a job here has found and not yet reported stays."""
    known = state.witnesses.known
    unreported = [each for each in prepared.witnesses if (each.name, clip(each.text)) not in known]
    prepared.witnesses[:] = [*known.values(), *unreported[-MOST_KNOWN:]]
    prepared.programs = list(state.witnesses.programs.values())


def fitted(result: Result) -> Result:
    """Return the result with no more about behaviour than fits in an event."""
    if isinstance(result, ev.Delivered) and result.verdict:
        return replace(result, verdict=fitted(result.verdict))
    if isinstance(result, ev.AgainstChampion | ev.Compared | ev.Delivered | ev.Sealed) and result.behaviour:
        return replace(result, behaviour=_fitted(result.behaviour))
    return result


def _fitted(behaviour: ev.Behaviour) -> ev.Behaviour:
    kept, left = [], ROOM
    for whole in sorted(behaviour.witnesses, key=lambda each: bool(each.excuse)):
        words = {field: clip(getattr(whole, field)) for field in ("name", "text", "old", "new", "excuse")}
        witness = replace(whole, **words)
        if witness.excuse or _size(witness) > left:
            witness = replace(witness, replay="")
        if _size(witness) <= left:
            kept.append(witness)
            left -= _size(witness)
    not_reached = {path: lines[:_MOST_LINES] for path, lines in list(behaviour.not_reached.items())[:_MOST_FILES]}
    return replace(behaviour, witnesses=tuple(kept), not_reached=not_reached, why_none=clip(behaviour.why_none))


def _size(witness: ev.Witness) -> int:
    return len(msgspec.json.encode(witness))
