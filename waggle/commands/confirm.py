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
from evidence_board.state.run_state import RunState
from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import refuse_exposure
from tasks.spec.load import Task
from verifier import paired_test, statistics
from verifier.execution.job_context import JobContext, open_job_context
from verifier.execution.prepared_task import prepare_task
from verifier.faults import MACHINE_ERRORS, Invalid, Unjudged, clip
from verifier.scoring.pairing import Pairing, TakeScore, scorer_of
from verifier.scoring.score import built_baseline, kept_build, score
from verifier.statistics import Pair
from waggle.config.settings import Settings
from waggle.console import note, show, show_json
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.runs.append import append_after_the_end
from waggle.runs.locate import find_folder
from waggle.terminal.progress import measurement_progress
from waggle.text.summary import show_summary
from waggle.web.report import write_report

AUTHOR = "confirm"


def confirm(name: str | None, settings: Settings, json: bool) -> int:
    folder = find_folder(name)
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
            except (Invalid, Unjudged, *MACHINE_ERRORS) as problem:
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
    secret = folder.private_objects.get(state.task.secret)
    async with prepare_task(task, secret, sandbox) as prepared, open_job_context(prepared) as context:
        context.seals, context.noisy = state.seals - 1, True
        sides, pairing = await _sides(context, folder, state), Pairing(context)
        goal, least = state.task.goal, least_claimed(state)
        pairs = [Pair(each.champion or 0.0, each.baseline or 0.0) for each in state.remeasured]
        # A sequential test needs about twice as many pairs as a test of fixed size.
        expected = min(2 * statistics.pairs_to_confirm(least, winning_verdicts(state)), 10**6)
        with measurement_progress("Measuring") as tell:
            while _needs_more_pairs(state) and not (pairing.pairs and pairing.seconds >= seconds):
                try:
                    await pairing.add(*sides)
                except Invalid as problem:
                    failed = ev.Remeasured(champion=None, baseline=None, answer="failed", reason=clip(problem))
                    append_after_the_end(file, state, failed, AUTHOR)
                    return
                pairs.append(pair := pairing.pairs[-1])
                gain, answer = statistics.gain(pairs, goal), paired_test.confirm(pairs, goal, CARRIES_OVER * least)
                event = ev.Remeasured(champion=pair.candidate, baseline=pair.champion, gain=gain, answer=answer)
                append_after_the_end(file, state, event, AUTHOR)
                left = round(max(expected - len(pairs), len(pairs) / 4))
                time_left = min(left * pairing.seconds / len(pairing.pairs), seconds - pairing.seconds)
                tell(ev.Progressed(pairs=len(pairs), gain=gain, pairs_left=left, seconds_left=time_left))


async def _sides(context: JobContext, folder: RunFolder, state: RunState) -> tuple[TakeScore, TakeScore]:
    """Return how to score the champion, and the baseline."""
    built = await built_baseline(context)

    async def baseline() -> float:
        try:
            return (await score(context, built, "sealed")).value
        except Invalid as problem:
            raise Unjudged(f"the baseline fails: {problem}") from None

    champion = await kept_build(context, folder.objects.get_files(state.champion.snapshot))
    return scorer_of(context, champion, "sealed", []), baseline
