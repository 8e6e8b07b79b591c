"""Implements `waggle review`, in which models read the delivered patch. The review is billed to the run and logged."""

from contextlib import closing
from typing import TypeVar

import anyio
from msgspec.structs import replace

from coordinator.freeze import thaw
from evidence_board import events as ev
from evidence_board.disk.log_file import LogFile
from evidence_board.disk.run_folder import RunFolder
from evidence_board.fold.dispatch import fold
from evidence_board.results.behaviour import show_witness
from evidence_board.results.delivery import delivery_of
from evidence_board.secrecy.variables import Mask
from evidence_board.state.run_state import REVIEWER, RunState
from tasks.fs.folders import Files
from tasks.sandbox.environment import refuse_exposure
from tasks.sandbox.registry import find_sandbox
from tasks.spec.task_toml import Spec
from verifier import api
from waggle.config.models import choose_reviewer
from waggle.config.settings import Settings
from waggle.console import show, show_json
from waggle.errors import BadInput
from waggle.export.patch import make_patch
from waggle.export.pull_request import show_review
from waggle.runs.append import append_after_the_end
from waggle.runs.locate import find_folder_to_change, find_folder_to_run
from waggle.text.summary import show_dollars
from waggle.web.report import write_report
from worker.agents.review import reviewers
from worker.agents.review.breaker import write_program
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply, ContextFull
from worker.llm.sender import Payer
from worker.runtime.errors import Fatal, GiveUp

Event = TypeVar("Event", bound=ev.Event)

MAX_PATCH = 300_000
EXIT_STATUS = {"ship": 0, "hold": 1, "incomplete": 2}


def review(name: str | None, settings: Settings, json: bool) -> int:
    folder = find_folder_to_change(name)
    with closing(LogFile(folder)) as file:
        state = fold(file.read_back())
        if not state.finished:
            raise BadInput("the run has not ended; end it with `waggle resume` first.")
        if not (delivery := delivery_of(state)):
            raise BadInput("nothing was proved better than the baseline, so there is nothing to review.")
        spec = Spec.model_validate_json(folder.objects.get(state.task.spec))
        patch = make_patch(folder, state, spec, delivery.snapshot).decode(errors="replace")
        if len(patch) > MAX_PATCH:
            raise BadInput(
                f"the patch has {len(patch):,} characters, and a review takes {MAX_PATCH:,}; read it yourself."
            )
        model, budget = choose_reviewer(settings, state)
        budget_left = budget - state.ledger.committed_usd if budget else budget
        client = ModelClient(model, state.opened.run, budget_left)
        payer = _ReviewBudget(folder, file, state)
        payer.append(ev.ReviewStarted(budget=budget))

        async def ask_everyone() -> ev.Reviewed:
            advice = await reviewers.review(client, payer, spec, delivery.snapshot, patch)
            return await _with_the_breaker(name, state, client, payer, advice)

        result = payer.append(anyio.run(ask_everyone))
    write_report(folder)
    if json:
        show_json(state.review)
    else:
        show("\n".join(show_review(result)))
    return EXIT_STATUS[result.advice]


async def _with_the_breaker(
    name: str | None, state: RunState, client: ModelClient, payer: Payer, result: ev.Reviewed
) -> ev.Reviewed:
    """Add what the breaker finds, if the patch has calls to compare. Its failure leaves the advice as it is."""
    behaviour = state.behaviour_of(result.snapshot)
    if not (behaviour and behaviour.calls):
        return result
    try:
        return await _try_to_break(find_folder_to_run(name), state, client, payer, result)
    except (BadInput, BadReply, ContextFull, Fatal, GiveUp, api.Invalid, *api.ERRORS, *api.MACHINE_ERRORS) as problem:
        why = str(problem)[:500] or "the patch does not fit the model's context"
        return replace(result, failures={**result.failures, "breaking": why})


async def _try_to_break(
    folder: RunFolder, state: RunState, client: ModelClient, payer: Payer, result: ev.Reviewed
) -> ev.Reviewed:
    """Have the model write a program, and run it on both versions. A witness holds the patch back."""
    if not folder.private_objects.names():
        raise BadInput(f"running a program needs the task, which is in {folder.private}; copy that folder too")
    if not (sandbox := await find_sandbox("auto")).confines:
        raise BadInput(f"this machine has no sandbox for a model's program: {sandbox.detail}")
    task, files = thaw(state.task, folder), folder.objects.get_files(result.snapshot)
    refuse_exposure(task.spec.run, {"the run folder": folder.path})
    left = state.plan.budget and state.plan.budget - state.ledger.committed_usd
    program = await write_program(client, payer, task.baseline, files, left)
    async with api.open_task(task, folder.private_objects.get(state.task.secret), sandbox) as context:
        context.prepared.witnesses = list(state.witnesses.known.values())
        context.prepared.programs = [*state.witnesses.programs.values(), program]
        context.refuses_differences = False
        await (side := api.Side(context, files)).behave()
    assert side.behaviour
    found = tuple(
        ev.Finding(priority="P0", confidence=1, reviewer="breaking", path="", text=api.clip(show_witness(each)))
        for each in side.behaviour.refusals
    )
    advice = "hold" if found else result.advice
    # A resumed run finds the witnesses again from the program, so the event need not hold their replays.
    behaviour = replace(side.behaviour, witnesses=tuple(replace(each, replay="") for each in side.behaviour.witnesses))
    result = replace(result, advice=advice, findings=found + result.findings, program=program, behaviour=behaviour)
    return Mask(task.spec.run.variables, task.workspace).prose(result)


class _ReviewBudget:
    """Grants the reviewers' requests by the coordinator's rule, since a finished run has no coordinator."""

    def __init__(self, folder: RunFolder, file: LogFile, state: RunState) -> None:
        self._folder, self._file, self._state = folder, file, state
        self._settled: anyio.Event | None = None

    def append(self, event: Event) -> Event:
        return append_after_the_end(self._file, self._state, event, REVIEWER)

    def has_time_for(self, seconds: float) -> bool:
        return True

    async def obtain_grant(self, usd: float | None, optional: bool, seconds: float) -> str:
        ledger, budget = self._state.ledger, self._state.plan.budget
        while budget is not None and ledger.committed_usd + (usd or 0.0) > budget:
            if not any(asked.author == REVIEWER for asked in ledger.open.values()):
                raise GiveUp(
                    f"the run has spent up to {show_dollars(ledger.committed_usd)}; give a higher --budget, as a total"
                )
            self._settled = self._settled or anyio.Event()
            await self._settled.wait()
        request = self.append(ev.GrantRequested(usd=usd)).id
        self.append(ev.Granted(request=request))
        return request

    async def settle(self, bill: ev.GrantSettled, transcript: Files) -> None:
        self.append(replace(bill, transcript=self._folder.objects.put_files(transcript) if transcript else None))
        if self._settled:
            self._settled.set()
            self._settled = None
