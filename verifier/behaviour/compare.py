"""Compares the behaviour of two versions: by their answers to calls, and to varied input files."""

import hashlib
from collections.abc import Sequence
from functools import partial

from anyio import to_thread
from msgspec.structs import replace

from evidence_board.events import Behaviour, Witness
from evidence_board.results.behaviour import is_named
from verifier.behaviour.calls.compare import compare_calls, shows_again
from verifier.behaviour.inputs.compare import compare_inputs, replay
from verifier.behaviour.version import Version


async def compare_behaviour(old: Version, new: Version) -> Behaviour:
    """Try the known witnesses, and then search for a new one. The search is made once for the same files."""
    prepared = old.context.prepared
    if not prepared.sandbox.confines:
        return Behaviour(why_none="without a sandbox no input is varied, since a varied one could do harm")
    if known := await replay_witnesses(old, new):
        return Behaviour(witnesses=tuple(known))
    key = "behaviour", await to_thread.run_sync(_digest, old, new), *prepared.programs
    found = await prepared.lately(key, partial(_search, old, new))
    prepared.witnesses += [each for each in found.refusals if each.replay and each not in prepared.witnesses]
    return found


async def replay_witnesses(old: Version, new: Version) -> list[Witness]:
    """Return those of the known witnesses on which the new version differs too."""
    prepared = old.context.prepared
    known = [each for each in prepared.witnesses if each.replay] if prepared.sandbox.confines else []
    of_inputs = [each for each in known if each.kind == "input" and await replay(old, new, each)]
    return [*await shows_again(old, new, [each for each in known if each.kind != "input"]), *of_inputs]


async def _search(old: Version, new: Version) -> Behaviour:
    calls = _excused(old, await compare_calls(old, new))
    if calls.refusals:
        return calls
    inputs = _excused(old, await compare_inputs(old, new))
    return replace(calls, inputs=inputs.inputs, witnesses=(*inputs.witnesses, *calls.witnesses))


def _excused(old: Version, behaviour: Behaviour) -> Behaviour:
    accepted: Sequence[str] = old.context.prepared.spec.judge.accept

    def excuse_for(witness: Witness) -> str:
        if any(is_named(witness, name) for name in accepted):
            return "it has been accepted"
        is_allowed = old.context.changed_outputs is not None
        return witness.excuse or ("a changed output is allowed" if is_allowed else "")

    return replace(behaviour, witnesses=tuple(replace(each, excuse=excuse_for(each)) for each in behaviour.witnesses))


def _digest(old: Version, new: Version) -> str:
    names = sorted(name for name in old.files.keys() | new.files.keys() if old.files.get(name) != new.files.get(name))
    return hashlib.sha256(repr([(name, new.files.get(name)) for name in names]).encode()).hexdigest()
