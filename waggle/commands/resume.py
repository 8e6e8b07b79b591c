"""Implements `waggle resume`, which continues a finished or crashed run from its folder."""

import dataclasses
import os
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import anyio
from msgspec.structs import replace

from coordinator.freeze import send_task, thaw
from coordinator.recorder import Recorder, replace_best
from coordinator.recovery import reconcile, take_over
from evidence_board import events as ev
from evidence_board.audit.invariants import Invariants
from evidence_board.disk.log_file import LogFile
from evidence_board.disk.run_folder import RunFolder
from evidence_board.errors import BoardError
from evidence_board.fold.dispatch import advance
from evidence_board.nats.access import Access
from evidence_board.nats.connection import Connection, connect
from evidence_board.state.deadlines import search_time
from evidence_board.state.run_state import RunState
from tasks.spec.load import load_task
from tasks.units import show_duration
from waggle.config.models import with_prices
from waggle.config.plan import time_to_weigh
from waggle.config.settings import Settings
from waggle.console import note
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.launch.coordinate import Startup, coordinate, show_result
from waggle.runs.locate import find_folder_to_run, server_of
from waggle.text.summary import show_dollars, show_score
from waggle.web.port import listen

LIMITS = ("time", "grace", "max_evaluations", "target", "budget", "trim_time", "worth")


def resume(name: str | None, settings: Settings, given: set[str], local: bool, json: bool) -> int:
    """Continue the run, and return the exit status.

    Only the limits that were `given` as flags change, because a default in waggle.toml is not meant for a run that has
    its own.
    """
    folder = find_folder_to_run(name)
    if not folder.private_objects.names():
        raise BadInput(f"resuming needs the judge, which is in {folder.private}; copy that folder too.")
    with closing(LogFile(folder)) as file:
        state, recorded = _read_back(file, folder)
        plan = replace(state.plan, **{limit: getattr(settings, limit) for limit in given.intersection(LIMITS)})
        if plan.worth and not plan.trim_time:
            plan = replace(plan, trim_time=time_to_weigh(plan))
        _require_limits_left(state, plan)
        _require_same_task(state, folder)
        former = _former_server(folder)
        server = None if local else settings.access or former
        if plan.models and (plan.budget is None or plan.budget != state.plan.budget):
            plan = with_prices(plan, settings.price, hosts_are_here=not server)
        if server and server is former:
            note(f"The run was on the NATS server at {server}. If that is gone, give another with --nats, or --local.")
        port = None if settings.no_web else listen(settings.bind, settings.port)
        run, opened = state.opened.run, state.opened
        champion = state.champion.snapshot
        seconds = state.time_used
        if not state.finished:  # It may have died while it was writing best/.
            replaced = [each.snapshot for each in state.former_champions[-1:]]
            for snapshot in replaced + [each.snapshot for each in state.revocations[-1:]]:
                replace_best(folder, snapshot, champion)
        del state

        async def prepare(connection: Connection, recorder: Recorder) -> None:
            await send_task(connection, opened, folder)
            await reconcile(connection, run, folder, recorder, recorded)
            recorded.clear()

        startup = Startup(run, champion, prepare, partial(take_over, plan=plan, seconds=seconds))
        server_or_program = server or preflight.check_machine_and_find_server(plan, settings)
        note(f"Run {run}: resuming after {show_duration(round(seconds))} of {show_duration(plan.time)}.")
        ended = coordinate(folder, file, server_or_program, port, startup)
    return show_result(ended, folder, json)


def _read_back(file: LogFile, folder: RunFolder) -> tuple[RunState, list[str]]:
    """Return the run's state and the ids of its recorded events, checking the invariants along the way."""
    state = None
    recorded = []
    invariants = Invariants()
    for event in file.read_back():
        if isinstance(event, ev.Unknown):
            raise BadInput(f"event {event.seq} of {folder.path} is from a newer Waggle; upgrade to resume it.")
        invariants.check(event)
        state = advance(state, event)
        recorded.append(event.id)
    if state is None:
        raise BadInput(f"the run in {folder.path} was killed before it began; remove the folder, and run it again.")
    return state, recorded


def _require_limits_left(state: RunState, plan: ev.Plan) -> None:
    spent, score = state.ledger.committed_usd, state.champion.score
    if plan.budget is not None and plan.budget < spent:
        raise BadInput(f"--budget is a total, and the run has already spent up to {show_dollars(spent)}; give more.")
    if state.baseline and score is None:
        raise BadInput(f"the run never began: {state.baseline.reason}")
    if not (state.finished and state.sealed and state.stopping):
        return  # The run has yet to finish, so there is work whatever the limits are.
    if state.promotions and (plan.worth, plan.trim_time) != (state.plan.worth, state.plan.trim_time):
        return  # The champion is to be trimmed anew.
    if state.queue.waiting and not _has_reached_target(state, plan):
        return  # The submissions that were left unjudged get at least the grace.
    cure = "limits are totals for the run, so give a"
    if state.time_used >= search_time(dataclasses.replace(state, plan=plan)):
        raise BadInput(f"the run has already taken {show_duration(round(state.time_used))}; {cure} longer --time.")
    if plan.max_evaluations is not None and state.evaluated >= plan.max_evaluations:
        raise BadInput(f"the run has already made {state.evaluated:,} evaluations; {cure} higher --max-evaluations.")
    if _has_reached_target(state, plan):
        raise BadInput(f"the champion's {show_score(score)} already reaches the target; give a harder --target.")
    if state.stopping.reason == "budget" and (plan.budget or 0) <= (state.plan.budget or 0):
        raise BadInput(f"the run has already spent up to {show_dollars(spent)}; {cure} higher --budget.")


def _has_reached_target(state: RunState, plan: ev.Plan) -> bool:
    score = state.champion.score
    return plan.target is not None and score is not None and not ev.is_better(plan.target, score, state.task.goal)


def _require_same_task(state: RunState, folder: RunFolder) -> None:
    """Refuse to resume if the task has changed. The run uses its own copy, so the change would silently be ignored."""
    source = Path(os.fsdecode(folder.origin.read_bytes())) if folder.origin.exists() else None
    if source is None or not (source / "task.toml").exists():
        return
    then, now = thaw(state.task, folder), load_task(source)
    changed = []
    if then.spec.model_dump() != now.spec.model_dump():
        changed.append("task.toml")
    for part, old, new in (("workspace", then.workspace, now.workspace), ("judge", then.judge, now.judge)):
        changed += sorted(f"{part}/{path}" for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    if changed:
        listed = ", ".join(changed[:5])
        if len(changed) > 5:
            listed += f" and {len(changed) - 5} more"
        raise BadInput(
            f'the task "{state.task.name}" in {source} has changed since the run began ({listed}), and old scores '
            f"would not compare with new ones. Undo that, start a new run, or remove {folder.origin} to go on with "
            "the task as it was."
        )


def _former_server(folder: RunFolder) -> Access | None:
    """Return the server of a run that crashed while it used `--nats`.

    Hosts may be waiting there, and it may hold events that the folder lacks.
    """
    access = server_of(folder)
    private = Path(access.creds or "").parent if access else Path()
    if access is None or private.parts[-2:] != ("private", "nats"):
        return access
    if not private.resolve().is_relative_to(folder.path.resolve()) and anyio.run(_answers, access):
        raise BadInput(f"this is a copy of the run in {private.parents[1]}, which is still going; stop that first.")
    return None


async def _answers(access: Access) -> bool:
    with suppress(BoardError):
        async with connect(access, within=0):
            return True
    return False
