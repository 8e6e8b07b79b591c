"""Implements `waggle confirm`, which measures more pairs on the sealed cases when the seal had too few to tell."""

from contextlib import closing

import anyio

from coordinator.freeze import thaw
from evidence_board import events as ev
from evidence_board.disk.log_file import LogFile
from evidence_board.disk.run_folder import RunFolder
from evidence_board.fold.dispatch import fold
from evidence_board.results.confirmation import CARRIES_OVER, doubt, least_claimed, winning_verdicts
from evidence_board.results.summary import summarize
from evidence_board.secrecy.variables import Mask
from evidence_board.secrecy.withheld import withhold
from evidence_board.state.run_state import RunState
from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import refuse_exposure
from tasks.spec.load import Task
from verifier import api
from waggle.config.settings import Settings
from waggle.console import note, show, show_json
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.runs.append import append_after_the_end
from waggle.runs.locate import find_folder_to_run
from waggle.terminal.progress import measurement_progress
from waggle.text.summary import show_summary
from waggle.web.report import write_report

AUTHOR = "confirm"


def confirm(name: str | None, settings: Settings, json: bool) -> int:
    folder = find_folder_to_run(name)
    with closing(LogFile(folder)) as file:
        state = fold(file.read_back())
        if not (state.finished and state.sealed and state.sealed.splits):
            raise BadInput("the run has no sealed score yet; `waggle resume` gives it one.")
        if not state.promotions:
            raise BadInput("nothing was proved better than the baseline, so there is nothing to confirm.")
        if _needs_more_pairs(state):
            task = _task_of(state, folder)
            sandbox = preflight.choose_sandbox(settings, untrusted=state.runs_untrusted_code)
            try:
                anyio.run(_measure, task, sandbox, folder, file, state, settings.time)
            except (api.Invalid, api.Unjudged, *api.MACHINE_ERRORS) as problem:
                raise BadInput(f"the sealed cases cannot be measured on this machine: {problem}") from None
        else:
            note("The sealed cases have given their answer, so nothing more is measured.")
    write_report(folder)
    summary = summarize(state)
    if json:
        show_json(summary)
    else:
        show(show_summary(summary, folder))
    return 0 if summary.confirmation == "confirmed" else 1


def _needs_more_pairs(state: RunState) -> bool:
    doubted = doubt(state)
    return doubted is not None and doubted.answer == "too_few_runs"


def _task_of(state: RunState, folder: RunFolder) -> Task:
    if state.plan.measuring_costs_money:
        raise BadInput("this run's cases are runs of a model, which `confirm` cannot pay for; `waggle compare` can.")
    if not folder.private_objects.names():
        raise BadInput(f"confirming needs the judge, which is in {folder.private}; copy that folder too.")
    task = thaw(state.task, folder)
    refuse_exposure(task.spec.run, {"the run folder": folder.path})
    return task


async def _measure(
    task: Task, sandbox: Sandbox, folder: RunFolder, file: LogFile, state: RunState, seconds: float
) -> None:
    """Measure pairs until the gain is decided or `seconds` have passed.

    Each pair is logged before it is shown, so quitting and starting again cannot discard an unlucky one.
    """
    least = least_claimed(state)
    # A sequential test needs about twice as many pairs as a test of fixed size.
    expected = min(2 * api.pairs_to_confirm(least, winning_verdicts(state)), 10**6)
    rule = api.CarriesOver(state.task.goal, CARRIES_OVER * least, seconds, expected)
    pairs = [api.Pair(each.champion or 0.0, each.baseline or 0.0) for each in state.remeasured]
    earlier = api.Earlier(pairs, state.remeasured[-1].timing or ev.IN_TURNS) if pairs else None

    def log(progress: ev.Progressed) -> None:
        champion, baseline = rule.pairs[-1]
        event = ev.Remeasured(
            champion=champion, baseline=baseline, gain=progress.gain, answer=rule.outcome, timing=progress.timing
        )
        append_after_the_end(file, state, event, AUTHOR)
        tell(progress)

    async with api.open_task(task, folder.private_objects.get(state.task.secret), sandbox) as context:
        context.seals, context.noisy = state.seals - 1, True
        champion = api.Side(context, folder.objects.get_files(state.champion.snapshot), needs_tests=False)
        await champion.build()  # If that fails, this machine is not fit to judge it.
        try:
            with measurement_progress("Measuring") as tell:
                await api.compare(
                    champion, api.Side(context), context.cases("sealed"), rule, report=log, earlier=earlier
                )
        except api.Invalid as problem:
            failed = ev.Remeasured(champion=None, baseline=None, answer="failed", reason=api.clip(problem))
            failed = withhold(failed, context.prepared.secret) if task.spec.holds_out_data else failed
            append_after_the_end(file, state, Mask(task.spec.run.variables, task.workspace).prose(failed), AUTHOR)
