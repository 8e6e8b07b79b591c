"""Implements `waggle verify`, which gives a verdict without a run or a server."""

import os
import secrets
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec import Struct
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.results.account import Account, account_of, evidence_of
from evidence_board.state.board import SHORT_ID, show_gain, show_trust
from tasks.errors import RefusedFile
from tasks.fs.capture import Selection, capture
from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.load import Task, find_task, load_task
from verifier import api
from waggle.config.settings import Settings
from waggle.console import note, print_error, show, show_json, warn
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.scaffold.inputs import with_inputs
from waggle.terminal.progress import measurement_progress, working
from waggle.text.account import for_the_first_line, for_the_user
from waggle.text.summary import show_outlook, show_score

EXIT_STATUS = {"better": 0, "not_better": 0, "invalid": 1, "error": 2}


class Verdict(Struct, frozen=True, kw_only=True):
    """What `--json` prints. Keys may be added, but never changed."""

    outcome: ev.Outcome
    score: float | None = None
    reference: float | None = None
    reason: str = ""
    snapshot: str | None = None
    runs: int = 0
    sandbox: str
    gain: ev.Gain | None = None
    failure: ev.Failure | None = None
    trust: ev.Trust = "full"
    held_out: bool = False
    warnings: tuple[str, ...] = ()
    outlook: ev.Outlook | None = None
    behaviour: ev.Behaviour | None = None
    timing: ev.Timing | None = None
    account: Account = Account()


class Judged(NamedTuple):
    task: Task
    verdict: Verdict
    baseline: ev.Baselined | None = None


def verify(name: str, candidate: Path | None, settings: Settings, json: bool, inputs: str | None = None) -> int:
    task, verdict, _ = judge(name, candidate, settings, inputs)
    return report(task, verdict, of_baseline=candidate is None, json=json)


def judge(
    name: str,
    candidate: Path | None,
    settings: Settings,
    inputs: str | None = None,
    shell: Mapping[str, str] | None = None,
    secret: bytes | None = None,
    tool: api.ToolRun | None = None,
) -> Judged:
    """`shell` has the user's variables, if the task has just been made from commands that work with them."""
    source = find_task(name)
    with working("Reading the task"):
        task = load_task(source)
    task = with_inputs(task, source, inputs)
    preflight.check_task(task, source)
    sandbox = preflight.choose_sandbox(settings, untrusted=candidate is not None)
    try:
        files = _candidate(task, candidate) if candidate else None
    except RefusedFile as problem:
        return Judged(task, Verdict(outcome="invalid", failure="snapshot", reason=str(problem), sandbox=sandbox.name))
    return anyio.run(_judged, task, files, secret or secrets.token_bytes(32), sandbox, shell or {}, tool)


def report(task: Task, verdict: Verdict, of_baseline: bool, json: bool = False) -> int:
    """Print the verdict, and return the exit status."""
    if json:
        show_json(verdict)
    if verdict.outcome == "error":
        print_error(verdict.reason)
    elif not json:
        show(show_verdict(verdict, task.spec.metric.name, of_baseline))
        if verdict.outlook:
            show(show_outlook(verdict.outlook))
    return EXIT_STATUS[verdict.outcome]


async def verdict_on(task: Task, candidate: Files | None, secret: bytes, sandbox: Sandbox) -> Verdict:
    """Verify the baseline, and then the candidate against it if there is one."""
    return (await _judged(task, candidate, secret, sandbox, shell={}, tool=None)).verdict


async def _judged(
    task: Task,
    candidate: Files | None,
    secret: bytes,
    sandbox: Sandbox,
    shell: Mapping[str, str],
    tool: api.ToolRun | None,
) -> Judged:
    async with api.open_task(task, secret, sandbox) as context:
        context.shell, context.tool = shell, tool
        try:
            with working("Verifying the baseline"):
                baseline = await api.verify_baseline(context)
            evidence = evidence_of(baseline)
            for line in (shown := for_the_user(account_of(evidence))):
                note(line)
            verdict = await _against(baseline, context, candidate)
        except api.MACHINE_ERRORS as problem:
            return Judged(task, Verdict(outcome="error", reason=str(problem), sandbox=sandbox.name))
    account = account_of(replace(evidence, behaviour=verdict.behaviour, timings=(verdict.timing,)))
    for line in for_the_user(account):
        if line not in shown and verdict.outcome != "invalid":  # The reason has the witness.
            note(line)
    shared = {name: getattr(baseline, name) for name in ("trust", "held_out", "warnings", "outlook")}
    return Judged(task, replace(verdict, account=account, **shared), baseline)


async def _against(baseline: ev.Baselined, context: api.JobContext, candidate: Files | None) -> Verdict:
    files = context.prepared.task.baseline
    verdict = partial(Verdict, snapshot=baseline.snapshot, sandbox=baseline.sandbox)
    if baseline.score is None:
        # A broken baseline is not the fault of a candidate.
        outcome: ev.Outcome = "invalid" if baseline.failure and candidate is None else "error"
        return verdict(outcome=outcome, reason=baseline.reason, failure=baseline.failure)
    if candidate is None or candidate == files:
        reason = "" if candidate is None else "its editable files are the baseline's"
        return verdict(outcome="not_better", score=baseline.score, reference=baseline.score, reason=reason, runs=1)
    with measurement_progress("Verifying the candidate") as context.report:
        result = await api.verify(context, candidate, files, trial=1)
    return Verdict(**{name: getattr(result, name) for name in Verdict.__struct_fields__ if hasattr(result, name)})


def show_verdict(verdict: Verdict, metric: str, of_baseline: bool = False) -> str:
    if verdict.outcome in ("invalid", "error"):
        return f"{verdict.outcome}: {verdict.reason}"
    noisy = verdict.runs > 1
    score = f"{metric} {show_score(verdict.score, noisy)}"
    detail = f"Snapshot {(verdict.snapshot or '')[:SHORT_ID]}, sandbox: {verdict.sandbox}{show_trust(verdict.trust)}."
    caution = for_the_first_line(verdict.account)
    if of_baseline:
        return f"The baseline is valid: {score}{caution}.\n{detail}"
    gain = f", gain {show_gain(verdict.gain)}" if verdict.gain else ""
    if verdict.reason:
        reason = f"; {verdict.reason}"
    elif noisy:
        reason = f"; {verdict.runs} pairs of runs"
    else:
        reason = ""
    reference = show_score(verdict.reference, noisy)
    return f"{verdict.outcome}: {score} against the baseline's {reference}{gain}{reason}{caution}.\n{detail}"


def _candidate(task: Task, folder: Path) -> Files:
    if not folder.is_dir():
        raise BadInput(f"--candidate {folder} is not a folder; name a copy of the workspace, such as a run's best/.")
    start = Path(task.spec.run.folder).parts
    if start and folder.resolve().parts[-len(start) :] == start and not folder.joinpath(*start).is_dir():
        folder = folder.resolve().parents[len(start) - 1]  # The user has named the folder where the commands start.
    captured = capture(folder, Selection(task.spec.editable, task.workspace))
    if not captured.files:
        raise BadInput(
            f"{folder} has no file that matches {', '.join(task.spec.editable)}; name a copy of the workspace."
        )
    if changed := [name for name in captured.left_out if os.path.lexists(folder / name)]:
        warn(f"left out, because they are not editable: {', '.join(changed[:10])}{', …' if changed[10:] else ''}")
    return captured.files
