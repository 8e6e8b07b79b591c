"""Decides the gate of `waggle prove`. It passes only what is proved to be within its limits."""

from typing import NamedTuple

from evidence_board.results.account import Account
from waggle.prove.measure import Measurement
from waggle.prove.question import GateAnswer, Question
from waggle.prove.rows import Measured
from waggle.scaffold.sources import some_of

_OUTSIDE_THE_CLOCK = ("more_memory", "slower_start")
"""A call can be made to look fast by moving its work into these."""


class Gate(NamedTuple):
    answer: GateAnswer
    reason: str = ""


def decide(question: Question, measurement: Measurement, account: Account) -> Gate:
    rows = {each.row.name: each for each in measurement.benchmarks}
    shares = question.max_loss, question.min_gain, question.time_limit
    most, least, limit = (f"{100 * (share or 0):g}%" for share in shares)
    worse, what = ("larger", "memory") if question.is_about_memory else ("slower", "time")
    gains = set(map(_gains_enough, measurement.benchmarks)) if question.min_gain is not None else {True}
    times_calls = any(each.row.start_up for each in measurement.benchmarks)
    if slow := [name for name, each in rows.items() if each.is_fast_enough is False]:
        return Gate("failed", f"proved over {most} {worse}: {some_of(slow)}")
    if late := [name for name, each in rows.items() if each.row.keeps_to_the_time is False]:
        return Gate("failed", f"proved over {limit} slower: {some_of(late)}")
    outside = ("slower_start",) if question.is_about_memory else _OUTSIDE_THE_CLOCK
    if times_calls and (risen := [each.text for each in account.caveats if each.kind in outside]):
        return Gate("failed", "; ".join(risen))
    if gains <= {False}:
        if any(each.row.held_out == "does_not" for each in measurement.benchmarks):
            return Gate("failed", "the gain does not carry over to held-out inputs")
        return Gate("failed", f"nothing takes {least} less {what}")
    if not measurement.sees_the_change:
        return Gate("undecided", "nothing shows that the benchmark runs the changed code")
    if doubted := [name for name, each in rows.items() if each.row.reason]:
        return Gate("undecided", f"Waggle's clock does not bear out the report of {some_of(doubted)}")
    if unclear := [name for name, each in rows.items() if each.is_fast_enough is None]:
        return Gate("undecided", f"not proved to be within {most}: {some_of(unclear)}; give a longer --time")
    if unclear := [name for name, each in rows.items() if each.row.keeps_to_the_time is None]:
        return Gate("undecided", f"not proved to be at most {limit} slower: {some_of(unclear)}; give a longer --time")
    if True not in gains:
        return Gate("undecided", f"nothing is proved to take {least} less {what}; give a longer --time")
    return Gate("passed")


def _gains_enough(each: Measured) -> bool | None:
    """A gain counts only if it carries over to held-out inputs, where any could be made."""
    if each.row.held_out == "does_not":
        return False
    return None if each.row.held_out == "cannot_tell" and each.gains_enough else each.gains_enough
