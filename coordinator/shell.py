"""The thin shell around the rules: it appends what they decide, and points the queues at open orders."""

import time

import anyio

from coordinator.rules import decide
from evidence_board import events as ev
from evidence_board.connection import Connection
from evidence_board.log import Log
from evidence_board.queues import Pointer, QueueName, create_queues, enqueue
from evidence_board.state import RunState

AUTHOR = "coordinator"
_TICK = 0.1


async def coordinate(connection: Connection, log: Log) -> None:
    """Returns when the run has finished."""
    await create_queues(connection)
    queued: set[str] = set()
    while not log.state.finished:
        known = len(log.state.seen)
        await _append(log, decide(log.state, time.time()))
        orders = _open_orders(log.state)
        for order, queue in orders.items():
            if order not in queued:
                await enqueue(connection, queue, Pointer(log.run, order))
        queued = set(orders)
        with anyio.move_on_after(_TICK):
            await log.news(known)


async def _append(log: Log, events: list[ev.Event]) -> None:
    """The rules must not run again before the state shows what they decided last."""
    for event in events:
        if isinstance(event, ev.Promoted):
            await log.promote(event, AUTHOR)
        else:
            await (log.append if event is events[-1] else log.send)(event, AUTHOR)


def _open_orders(state: RunState) -> dict[str, QueueName]:
    waiting = (name for name, agent in state.agents.items() if agent.status == "ordered")
    orders: dict[str, QueueName] = {f"agent:{name}": "agents" for name in waiting}
    for job in state.jobs.values():
        orders[job.id] = "evaluations" if job.kind == "evaluation" else "verdicts"
    return orders
