"""Implements `waggle prove`, which says whether a change to a repository is faster, slower or the same."""

import time
from collections.abc import Sequence
from pathlib import Path

import anyio
from msgspec.structs import replace

from tasks.errors import RefusedFile
from verifier.api import ERRORS, MACHINE_ERRORS, describe_machine, sharing_build_caches
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import Settings
from waggle.console import note, show, show_json
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.prove import gate
from waggle.prove.measure import HeadIsInvalid, measure
from waggle.prove.question import Question, overall
from waggle.prove.report import Proof, Side, as_json, as_markdown, as_text
from waggle.prove.revisions import read_revisions
from waggle.prove.sides import make_sides
from waggle.scaffold.options import checked
from waggle.scaffold.trial import TrialFailed
from waggle.scaffold.variables import hiding_values
from waggle.terminal.progress import working

_EXIT_STATUS = {None: 0, "passed": 0, "failed": 1, "undecided": 3}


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
    """Return the exit status: 1 if the change is invalid or fails a gate, 3 if a gate is undecided, else 0."""
    if json and markdown == Path("-"):
        raise BadInput("--json and --markdown - both want standard output; give --markdown a file.")
    if markdown and markdown != Path("-"):
        markdown.touch()
    with hiding_values(options.env, source) as mask, sharing_build_caches():
        proof = mask.prose(_prove(revisions, source.expanduser(), checked(options), globs, question, settings))
    if json:
        show_json(as_json(proof))
    else:
        show(as_markdown(proof) if markdown == Path("-") else as_text(proof))
    if markdown and markdown != Path("-"):
        with open(markdown, "a", encoding="utf-8") as file:
            file.write(as_markdown(proof))
    return 1 if proof.outcome == "invalid" else _EXIT_STATUS[proof.gate]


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
        cure = "" if options.command or options.call else "; mend it, or choose other benchmarks with --suite"
        raise BadInput(f"the base fails, so there is nothing to compare with{cure}: {failure.why}") from None
    if sides.python:
        note(sides.python)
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
            measurement = anyio.run(measure, sides, options.call or options.command or "", question, sandbox)
        rows = tuple(each.row for each in measurement.benchmarks)
        notes = *proof.notes, *(f"{each[0].upper()}{each[1:]}." for each in measurement.doubts)
        outcome = "same" if measurement.why_the_same else overall([row.outcome for row in rows])
        proof = replace(proof, outcome=outcome, reason=measurement.why_the_same, benchmarks=rows, notes=notes)
        proof = replace(proof, checked=measurement.checked)
        if question.has_a_gate:
            answer, reason = gate.decide(question, measurement, proof.account)
            proof = replace(proof, gate=answer, reason="; ".join(filter(None, [reason, proof.reason])))
    except HeadIsInvalid as problem:
        proof = replace(proof, reason=str(problem), checked=problem.checked)
    except (*ERRORS, *MACHINE_ERRORS) as problem:
        raise BadInput(f"this machine could not measure it: {problem}") from None
    return replace(proof, seconds=round(time.monotonic() - began, 1))
