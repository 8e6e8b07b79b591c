"""Puts a comparison of old and new behaviour into words. It says what was tried, and never that the two are alike."""

from evidence_board.events import Behaviour, Witness
from evidence_board.state.board import counted


def is_named(witness: Witness, name: str) -> bool:
    """Return whether the name is the witness's own, or that of the function, class or module where it shows."""
    return f"{witness.name}/".startswith((f"{name}/", f"{name}."))


def show_witness(witness: Witness) -> str:
    """Return lines to paste. The answers are comments, however many lines they have."""
    answers = f"old: {witness.old}\nnew: {witness.new}".splitlines()
    return "\n".join([witness.text.rstrip(), *(f"# {line}" for line in answers)])


def show_behaviour(behaviour: Behaviour) -> str:
    """Say what was tried and found. Where no call was made, the reason can follow after a colon."""
    calls = behaviour.calls and f"{counted(behaviour.calls, 'call')} of {counted(behaviour.functions, 'function')}"
    inputs = behaviour.inputs and counted(behaviour.inputs, "varied input")
    tried = " and ".join(each for each in (calls, inputs) if each)
    if behaviour.refusals:
        found = f"old and new differ{f', in a search of {tried}' if tried else ''}"
    elif tried:
        found = f"no difference in {tried}{', apart from what is excused below' if behaviour.witnesses else ''}"
    else:
        return "not checked"
    return f"{found}; no call was compared" if behaviour.why_none and not calls else found
