"""The merger: it joins the gains of two groups, as the coordinator orders, and has the result evaluated."""

from anyio import to_thread

from evidence_board import events as ev
from evidence_board.board import SHORT_ID
from tasks.knobs import find_knobs
from worker.merging import merge
from worker.seat import Seat


async def merge_lines(seat: Seat) -> None:
    log = seat.site.log
    while True:
        await log.until(lambda state: state.merge)
        if seat.state.finished or not (order := seat.state.merge):
            return
        await log.append(ev.Merged(order=order.id, snapshot=await _try(seat, order)), seat.name)


async def _try(seat: Seat, order: ev.MergeOrdered) -> str | None:
    base, ours, theirs = [await seat.site.store.get_files(name) for name in (order.base, order.ours, order.theirs)]
    files = await to_thread.run_sync(merge, base, ours, theirs)
    if files in (ours, theirs):
        return None
    only_tuners = seat.state.plan.has_tuners and not seat.state.guests
    point = {knob.name: knob.value for knob in find_knobs(files)} if only_tuners else {}
    snapshot = await seat.request_evaluation(files, order.ours, point)
    if await seat.evaluation(snapshot) and seat.is_worth_submitting(snapshot):
        await seat.submit(files, order.ours, f"{order.ours[:SHORT_ID]} merged with {order.theirs[:SHORT_ID]}")
    return snapshot
