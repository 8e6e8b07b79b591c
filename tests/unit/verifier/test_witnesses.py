"""Witnesses on their way into an event."""

from evidence_board import events as ev
from verifier.service.witnesses import fitted

LARGEST_MESSAGE = 2**20


def witness(name, size, **more):
    text = "\0" * size
    return ev.Witness(**{"kind": "input", "name": name, "text": text, "old": text, "new": text, "replay": text, **more})


def test_huge_witnesses_fit_in_an_event_and_those_that_refuse_come_first():
    witnesses = (*(witness(f"e{n}", 10**5, excuse="accepted") for n in range(9)), witness("refuses", 10**6))
    not_reached = {f"{n}.py": tuple(range(5000)) for n in range(500)}
    behaviour = ev.Behaviour(witnesses=witnesses, not_reached=not_reached)
    verdict = ev.Verified(snapshot="a", against="b", sandbox="none", outcome="better", behaviour=behaviour)
    result = fitted(ev.Delivered(snapshot="a", sandbox="none", verdict=verdict))
    assert len(ev.encode(result)) < LARGEST_MESSAGE / 2
    assert result.verdict.behaviour.witnesses[0].name == "refuses"


def test_a_witness_of_the_usual_size_stays_whole():
    result = ev.Compared(snapshot="a", sandbox="none", behaviour=ev.Behaviour(witnesses=(witness("w", 3000),)))
    assert fitted(result) == result
