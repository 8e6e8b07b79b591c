"""What a screening and a verdict share, as the two jobs in which a candidate challenges the champion."""

from typing import TypeVar

from msgspec.structs import replace

from evidence_board.events import Screened, Verified
from verifier.comparison.loop import vet
from verifier.comparison.side import Side
from verifier.faults import ChampionFailed, Invalid, clip

Result = TypeVar("Result", Screened, Verified)


async def vet_on_dev(candidate: Side, champion: Side, on_dev: bool) -> float | None:
    """Return the candidate's dev score if it is wanted, since one that fails there must not become the champion."""
    context = champion.context
    is_wanted = on_dev and context.prepared.spec.holds_out_cases and context.has_spare_runs
    score = await vet(candidate, champion, context.cases("dev") if is_wanted else ())
    return score.value if score else None


def failed(result: Result, problem: Exception) -> Result:
    """Return the result with the problem in it, and whose fault that is."""
    result = replace(result, reason=clip(problem))
    if isinstance(problem, Invalid):
        return replace(result, outcome="invalid", failure=problem.failure, failed_on_dev=problem.split == "dev")
    if isinstance(problem, ChampionFailed):
        return replace(result, champion_failure=problem.cause.failure)
    return result
