"""Implements `waggle audit`, which checks that a run folder is intact and that its log obeys the invariants."""

import anyio
from msgspec import Struct
from msgspec.structs import replace

from coordinator.freeze import thaw
from evidence_board.audit.folder_audit import audit as audit_folder
from evidence_board.disk.run_folder import RunFolder
from evidence_board.errors import CorruptData
from evidence_board.results.delivery import delivery_of
from evidence_board.state.run_state import RunState
from tasks.sandbox.environment import refuse_exposure
from waggle.commands.verify import Verdict, show_verdict, verdict_on
from waggle.config.settings import Settings
from waggle.console import show, show_json
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.runs.locate import find_folder, find_folder_to_run


class Report(Struct, frozen=True, kw_only=True):
    """What `--json` prints. Keys may be added, but never changed."""

    ok: bool
    problem: str | None = None
    events: int | None = None
    objects: int | None = None
    chain: str | None = None
    rerun: Verdict | None = None


def audit(name: str | None, rerun: bool, settings: Settings, json: bool) -> int:
    """Return the exit status: 0 if the audit passed, 1 if it failed, and 2 if `--rerun` hit an error."""
    folder = find_folder_to_run(name) if rerun else find_folder(name)
    lines = []
    try:
        found = audit_folder(folder)
        report = Report(ok=True, events=found.events, objects=found.objects, chain=found.chain)
        lines.append(f"{found.events:,} events and {found.objects:,} objects are as written, and the invariants hold.")
        lines.append(f"The log's hash is {found.chain}.")
        if not found.state.finished:
            lines.append("The run has not finished, so the end of its log is not sealed.")
        if rerun:
            verdict = _rerun(folder, found.state, settings)
            lines.append(
                f"Run again here: {show_verdict(verdict, found.state.task.metric, not found.state.promotions)}"
            )
            holds = verdict.outcome == ("better" if found.state.promotions else "not_better")
            what = "champion" if verdict.snapshot in (None, found.state.champion.snapshot) else "delivery"
            problem = None if holds else f"run again here, the {what} is {verdict.outcome} against the baseline"
            report = replace(report, ok=holds, problem=problem, rerun=verdict)
    except CorruptData as damage:
        report = Report(ok=False, problem=str(damage))
    if json:
        show_json(report)
    else:
        show("\n".join([*lines, "The audit passed." if report.ok else f"The audit failed: {report.problem}."]))
    if report.ok:
        return 0
    if report.rerun and report.rerun.outcome == "error":
        return 2
    return 1


def _rerun(folder: RunFolder, state: RunState, settings: Settings) -> Verdict:
    if state.plan.measuring_costs_money:
        raise BadInput("this run's cases are runs of a model, which --rerun cannot pay for; `waggle compare` can.")
    if not folder.private.is_dir():
        raise BadInput(f"--rerun needs the judge, which is in {folder.private}; copy that folder too.")
    frozen, objects = state.task, folder.objects
    task = thaw(frozen, folder)
    refuse_exposure(task.spec.run, {"the run folder": folder.path})
    sandbox = preflight.choose_sandbox(settings, untrusted=state.runs_untrusted_code)
    secret, delivery = folder.private_objects.get(frozen.secret), delivery_of(state)
    verdict = anyio.run(
        verdict_on, task, objects.get_files(state.champion.snapshot) if delivery else None, secret, sandbox
    )
    if delivery and delivery.snapshot != state.champion.snapshot and verdict.outcome == "better":
        trimmed = anyio.run(verdict_on, task, objects.get_files(delivery.snapshot), secret, sandbox)
        return verdict if trimmed.outcome == "better" else trimmed
    return verdict
