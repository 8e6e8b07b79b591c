"""A run's progress, as plain lines on standard error."""

import time

import anyio

from evidence_board import events as ev
from evidence_board.board import SHORT_ID
from evidence_board.state import RunState
from tasks.units import show_duration
from waggle.monitor.terminal import note
from waggle.monitor.wording import show_gain, show_score, show_stop

_EVERY = 10
_ERRORS_SHOWN = 3


def tell(state: RunState, event: ev.Event) -> None:
    """Call it with each event, once the state shows it."""
    noisy = bool(state.baseline and state.baseline.noisy)
    match event:
        case ev.Started():
            plan = state.plan
            kind = f"agents on {plan.model.name}" if plan.model else "tuners"
            swarm = f"{len(plan.directions)} × {plan.group_size} {kind}"
            _line(state, f"baseline {show_score(state.champion.score, noisy)}; starting {swarm}")
        case ev.Promoted() if verdict := state.champion.verdict:
            gain = f", {show_gain(verdict.gain)}" if verdict.gain else ""
            score = show_score(verdict.score, noisy)
            _line(state, f"promoted {event.snapshot[:SHORT_ID]} by {state.champion.agent}: {score}{gain}")
        case ev.Result() if event is state.last_error and state.errors <= _ERRORS_SHOWN:
            _line(state, f"error, not held against {event.snapshot[:SHORT_ID]}: {event.reason}")
        case ev.AgentStopped(reason="gave_up"):
            _line(state, f"{event.author} gave up: {event.detail}")
        case ev.Stopping() if state.started:
            _line(state, f"stopping, because {show_stop(event.reason)}")
        case ev.JobOrdered(kind="sealed"):
            _line(state, "scoring the baseline and the champion on the sealed cases")


async def keep_telling(state: RunState) -> None:
    while True:
        await anyio.sleep(_EVERY)
        if state.jobs and not state.running:
            _line(state, "waiting for a verifier (`waggle serve verifier`)")
        elif state.started is None:
            _line(state, "still verifying the baseline")
        elif state.stopping is None and all(agent.status == "ordered" for agent in state.agents.values()):
            _line(state, "waiting for a host (`waggle serve worker`)")
        elif state.stopping is None:
            ledger = state.ledger
            spent = "" if ledger.unpriced else f", ${ledger.settled_usd:.2f}"
            _line(
                state,
                f"{state.evaluated:,} evaluations, {state.submitted:,} submissions, {state.promotions} promotions"
                + (f", {ledger.requests:,} requests{spent}" if ledger.requests else ""),
            )


def _line(state: RunState, text: str) -> None:
    clock = show_duration(round(time.time() - state.started.time)) if state.started else ""
    note(f"{clock:>7}  {text}")
