"""Implements `waggle prove`, which says whether a change to a repository is faster, slower or the same."""

import time
from collections.abc import Sequence
from pathlib import Path

import anyio
from msgspec.structs import replace

from tasks.errors import RefusedFile
from verifier.api import ERRORS, MACHINE_ERRORS, describe_machine
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import Settings
from waggle.console import show, show_json
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.prove.measure import HeadIsInvalid, Measured, measure
from waggle.prove.question import Question, overall
from waggle.prove.report import Proof, Side, as_json, as_markdown, as_text
from waggle.prove.revisions import read_revisions
from waggle.prove.sides import make_sides
from waggle.scaffold.options import checked
from waggle.scaffold.sources import some_of
from waggle.scaffold.trial import TrialFailed
from waggle.terminal.progress import working


def prove(
    revisions: str,
    source: Path,
    options: ProjectOptions,
    globs: Sequence[str] | None,
    question: Question,
    settings: Settings,
    markdown: Path | None,
    json: bool,
) -> int:
    """Return the exit status: 1 if the change is invalid or a gate has failed, and otherwise 0."""
    if json and markdown == Path("-"):
        raise BadInput("--json and --markdown - both want standard output; give --markdown a file.")
    if markdown and markdown != Path("-"):
        markdown.touch()
    proof = _prove(revisions, source.expanduser(), checked(options), globs, question, settings)
    if json:
        show_json(as_json(proof))
    else:
        show(as_markdown(proof) if markdown == Path("-") else as_text(proof))
    if markdown and markdown != Path("-"):
        with open(markdown, "a", encoding="utf-8") as file:
            file.write(as_markdown(proof))
    return int(proof.outcome == "invalid" or proof.gate == "failed")


def _prove(
    revisions: str,
    root: Path,
    options: ProjectOptions,
    globs: Sequence[str] | None,
    question: Question,
    settings: Settings,
) -> Proof:
    began, sandbox = time.monotonic(), preflight.choose_sandbox(settings, untrusted=True)
    try:
        with working("Reading the revisions"):
            base, head = read_revisions(revisions, root)
            sides = make_sides(root, base, head, options, globs, sandbox)
    except RefusedFile as problem:
        raise BadInput(f"in {root.absolute()}, {problem}.") from None
    except TrialFailed as failure:
        raise BadInput(f"the base fails, so there is nothing to compare with: {failure.why}") from None
    spec = sides.base.spec
    proof = Proof(
        outcome="invalid",
        base=Side(base.name, base.commit),
        head=Side(head.name, head.commit),
        within=question.within,
        check=spec.run.check,
        trust=spec.judge.trust,
        sandbox=sandbox.name,
        machine=describe_machine(),
        notes=tuple(sides.notes),
    )
    try:
        with working("Proving"):
            results, doubts = anyio.run(measure, sides, options.call or options.command or "", question, sandbox)
        rows = tuple(each.row for each in results)
        proof = replace(proof, outcome=overall([row.outcome for row in rows]), benchmarks=rows)
        proof = replace(proof, notes=(*proof.notes, *(f"{each[0].upper()}{each[1:]}." for each in doubts)))
        if question.max_slowdown is not None or question.min_gain is not None:
            reason = _why_the_gate_fails(question, results)
            proof = replace(proof, gate="failed" if reason else "passed", reason=reason)
    except HeadIsInvalid as problem:
        proof = replace(proof, reason=str(problem))
    except (*ERRORS, *MACHINE_ERRORS) as problem:
        raise BadInput(f"this machine could not measure it: {problem}") from None
    return replace(proof, seconds=round(time.monotonic() - began, 1))


def _why_the_gate_fails(question: Question, results: Sequence[Measured]) -> str:
    if slow := [each.row.name for each in results if each.rule.is_too_slow]:
        return f"proved over {100 * (question.max_slowdown or 0):g}% slower: {some_of(slow)}"
    if not any(each.rule.gains_enough for each in results):
        return f"nothing is proved to take {100 * (question.min_gain or 0):g}% less time"
    return ""
