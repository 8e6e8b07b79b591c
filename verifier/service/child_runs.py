"""Measures a harness profile by child runs. The verifier asks the coordinator for each, and so needs no model's key."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path

import anyio

from evidence_board import events as ev
from evidence_board.nats.log import Log
from evidence_board.nats.object_store import Store
from evidence_board.secrecy.withheld import alias
from tasks.errors import RefusedFile
from tasks.fs.editable import MAX_FILE_SIZE
from tasks.fs.folders import read_regular, write_files
from tasks.measure.base import PROFILE, Metrics
from tasks.measure.judge_score import JudgeScore
from verifier.faults import Invalid, Unjudged
from verifier.service.slots import ReleaseSlot
from verifier.statistics import mean

RESULT = "run.json"
"""The child run's result is put in this file beside the profile, for the judge."""


@dataclass(frozen=True)
class ChildRunMeasure(JudgeScore):
    """Starts a child run on the profile that the command has written. Each job has its own instance."""

    costs_money = True

    log: Log
    store: Store
    job: str
    author: str
    secret: bytes
    release_slot: ReleaseSlot

    async def after_command(self, case: str, source: str | None, output: Path) -> float:
        try:
            profile = await self.store.put(read_regular(output / PROFILE, PROFILE, MAX_FILE_SIZE)[0])
        except RefusedFile as problem:
            raise Invalid("output", f"in its output, {problem}") from None
        asked = ev.ChildRequested(job=self.job, case=alias(source or "", self.secret), profile=profile)
        began = anyio.current_time()
        async with self.release_slot():
            request = await self.log.append(asked, self.author)
            await self.log.until(lambda _: self._answer(request))
        if not (ended := self._answer(request)):
            raise Unjudged("the run ended before its child run did")
        if ended.invalid:
            raise Invalid("rejected", ended.invalid)
        if ended.error:
            raise Unjudged(f"the child run on {case} has no result: {ended.error}")
        write_files(output, {RESULT: (ev.encode(ended), False)})
        return anyio.current_time() - began

    def _answer(self, request: str) -> ev.ChildEnded | None:
        latest = self.log.state.child_requests.get(self.job)
        return latest if isinstance(latest, ev.ChildEnded) and latest.request == request else None

    def objection_to_baseline(self, runs: Sequence[Metrics]) -> str:
        if any(metrics["gain"] > 0 for metrics in runs):
            return ""
        return (
            "the model gained nothing on the hidden tasks, so a profile that does nothing would win; raise "
            "--case-budget or --case-evaluations, or give easier tasks."
        )

    def objection_to_gain(self, ours: Sequence[Metrics], theirs: Sequence[Metrics]) -> str:
        """Object if the candidate's child runs gain less on average, since a cheaper profile is then no better."""
        now, before = (mean([metrics["gain"] for metrics in runs]) for runs in (ours, theirs))
        if now >= before or isclose(now, before):
            return ""
        return f"its runs gain {now:.3%}, against {before:.3%}"
