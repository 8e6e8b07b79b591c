"""Cases that are runs of their own. The verifier asks the run's coordinator for each, and holds no key."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path

import anyio

from evidence_board import events as ev
from evidence_board.log import Log
from evidence_board.store import Store
from tasks.editable import MAX_FILE_SIZE
from tasks.errors import RefusedFile
from tasks.files import read_regular, write_files
from verifier.cases import Case
from verifier.faults import Invalid, Unjudged
from verifier.slots import Aside
from verifier.statistics import mean

PROFILE, RESULT = "harness.toml", "run.json"
"""In the output: what the candidate leaves there, and what is put beside it for the judge."""


@dataclass(frozen=True)
class Children:
    """Of one job."""

    log: Log
    store: Store
    job: str
    author: str
    aside: Aside

    async def run(self, case: Case, output: Path) -> float:
        """Returns the seconds that it took."""
        try:
            profile = await self.store.put(read_regular(output / PROFILE, PROFILE, MAX_FILE_SIZE)[0])
        except RefusedFile as problem:
            raise Invalid("output", f"in its output, {problem}") from None
        asked = ev.ChildRequested(job=self.job, case=case.source or "", profile=profile)
        began = anyio.current_time()
        async with self.aside():
            request = await self.log.append(asked, self.author)
            await self.log.until(lambda _: self._answer(request))
        if not (ended := self._answer(request)):
            raise Unjudged("the run ended before its child run did")
        if ended.invalid:
            raise Invalid("rejected", ended.invalid)
        if ended.error:
            raise Unjudged(f"the child run on {case.name} has no result: {ended.error}")
        write_files(output, {RESULT: (ev.encode(ended), False)})
        return anyio.current_time() - began

    def _answer(self, request: str) -> ev.ChildEnded | None:
        latest = self.log.state.children.get(self.job)
        return latest if isinstance(latest, ev.ChildEnded) and latest.request == request else None


def loss(ours: Sequence[dict[str, float]], theirs: Sequence[dict[str, float]]) -> str:
    """Says so if our child runs gained less on average than theirs, by the judge's metrics of each."""
    now, before = (mean([metrics["gain"] for metrics in runs]) for runs in (ours, theirs))
    return f"its runs gain {now:.3%}, against {before:.3%}" if now < before and not isclose(now, before) else ""
