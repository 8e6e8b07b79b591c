"""Runs the reviewers, each of which reads a patch with one question in mind.

They advise, and never replace a verdict.
"""

from pathlib import Path
from string import Template
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from evidence_board import events as ev
from evidence_board.concurrency import map_concurrently
from evidence_board.transcripts import System, User
from tasks.spec.task_toml import Spec
from worker.llm.arguments import Arguments
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply, ContextFull
from worker.llm.sender import Payer
from worker.llm.structured_answer import consult
from worker.runtime.errors import Fatal, GiveUp

QUESTIONS = {
    "gaming": "Does it game the metric? Look for stored answers, special cases for the inputs or the tests, work "
    "that is skipped or put off, and anything that detects being measured.",
    "correctness": "Is it right for every input that the old code took? Look at edge cases, overflow, precision, "
    "shared state and error handling.",
    "fitness": "Is it fit to merge? Look at safety, portability, new dependencies, changes of interface and clarity.",
}
BLOCKS_FROM = 0.5
"""A finding of priority P0 or P1 holds a patch back if its confidence is at least this."""


class Finding(Arguments):
    priority: ev.Priority
    confidence: Annotated[float, Field(ge=0, le=1)]
    path: Annotated[str, Field(max_length=300)]
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Findings(Arguments):
    """Give your findings; the list may be empty."""

    findings: Annotated[list[Finding], Field(max_length=20)]


async def review(client: ModelClient, payer: Payer, spec: Spec, snapshot: str, patch: str) -> ev.Reviewed:
    """Put every question to the model at once, and turn the findings into advice on whether to ship the patch."""
    template = Template(Path(__file__).with_suffix(".md").read_text(encoding="utf-8"))
    task = {"description": spec.description, "goal": spec.metric.goal, "metric": spec.metric.name}
    failures = {}

    async def ask(reviewer: str) -> list[ev.Finding]:
        system = System(template.substitute(task, question=QUESTIONS[reviewer], command=spec.run.command))
        try:
            answer = await consult(client, payer, "review", [system, User(patch)], Findings)
        except (BadReply, ContextFull, GiveUp, Fatal) as problem:
            failures[reviewer] = str(problem)[:500] or "the patch does not fit the model's context"
            return []
        return [ev.Finding(reviewer=reviewer, **finding.model_dump()) for finding in answer.findings]

    found = [finding for some in await map_concurrently(ask, QUESTIONS, len(QUESTIONS)) for finding in some]
    found.sort(key=lambda finding: (finding.priority, -finding.confidence))
    advice: Literal["hold", "incomplete", "ship"]
    if any(finding.priority <= "P1" and finding.confidence >= BLOCKS_FROM for finding in found):
        advice = "hold"
    elif failures:
        advice = "incomplete"
    else:
        advice = "ship"
    return ev.Reviewed(
        snapshot=snapshot,
        model=client.model.name,
        advice=advice,
        findings=tuple(found),
        failures=failures,
    )
