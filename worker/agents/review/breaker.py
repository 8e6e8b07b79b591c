"""Runs the breaker: the reviewer that answers a patch with a program on which old and new may differ.

A verifier runs the program, so nothing that the model says is trusted.
"""

from pathlib import Path
from typing import Annotated

from anyio import to_thread
from pydantic import AfterValidator, Field

from evidence_board.transcripts import System, User
from tasks.fs.folders import Files
from worker.llm import prices
from worker.llm.arguments import Arguments
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply, ContextFull
from worker.llm.sender import Payer
from worker.llm.structured_answer import consult
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import Fatal, GiveUp
from worker.tools.compare import fault_of_program
from worker.tools.diff import lines_of_patch

_MOST_CHARACTERS = 60_000
"""Of the patch and the code. That fits the context of any model that can be an agent."""
_SHARES = 4
"""A reply gets room for a quarter of the money that its client is told of. So it costs at most the breaker's share."""


def _runs(program: str) -> str:
    if fault := fault_of_program(program):
        raise ValueError(fault)
    return program


class Program(Arguments):
    """Give the program's text."""

    program: Annotated[str, Field(min_length=1), AfterValidator(_runs)]


async def try_to_break(agent: AgentContext) -> None:
    """Have the champion meet a program that the run's model writes. If that fails, the run goes on without."""
    state, plan = agent.state, agent.state.plan
    model = plan.model or plan.lead_model
    assert model
    usd = plan.budget and min(plan.budget - state.ledger.committed_usd, _SHARES * plan.breaker_share * plan.budget)
    old, new = await agent.files_of(state.task.baseline), await agent.files_of(state.champion.snapshot)
    try:
        client = await to_thread.run_sync(ModelClient, model, agent.run.log.run, usd)
        program = await write_program(client, agent, old, new, usd)
    except (BadReply, ContextFull, Fatal, GiveUp) as problem:
        why = str(problem) or "the patch does not fit its context"
        raise GiveUp(f"no model has tried to break the patch: {why}") from None
    await agent.request_analysis("behaviour", new, program=program)


async def write_program(client: ModelClient, payer: Payer, old: Files, new: Files, usd: float | None) -> str:
    """Show the model the patch and then the changed modules, as far as half of `usd` pays for them."""
    patch = await to_thread.run_sync("\n".join, lines_of_patch(old, new))
    changed = [name for name in sorted(old) if name.endswith(".py") and old[name] != new.get(name)]
    code = [f"## {name}, before the patch\n{old[name][0].decode(errors='replace')}" for name in changed]
    most = _MOST_CHARACTERS
    if usd is not None and (worst := prices.worst_case(client.model, most, 0, False)):
        most = min(most, max(round(most * usd / 2 / worst), 0))
    shown = "\n\n".join([f"## The patch\n{patch}", *code])[:most].encode(errors="replace").decode()
    system = System(Path(__file__).with_suffix(".md").read_text(encoding="utf-8"))
    return (await consult(client, payer, "breaker", [system, User(shown)], Program)).program
