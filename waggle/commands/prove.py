"""Implements `waggle prove`, which says whether a change to a repository is faster, slower or the same."""

import time
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec.structs import replace

from tasks.sandbox.base import Sandbox
from verifier.api import describe_machine, sharing_build_caches
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import Settings
from waggle.console import note, show, show_json
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.prove import gate
from waggle.prove.measure import HeadIsInvalid, Measurement, explaining_failures, measure
from waggle.prove.question import ERROR_RATE, Question, overall, read_question
from waggle.prove.report import Proof, Side, as_json, as_markdown, as_text
from waggle.prove.revisions import Revision, read_revisions
from waggle.prove.settings import benchmarks_of
from waggle.prove.several import together
from waggle.prove.sides import Sides, make_sides
from waggle.scaffold import remembered
from waggle.scaffold.options import checked
from waggle.scaffold.variables import hiding_values
from waggle.terminal.progress import working

_EXIT_STATUS = {None: 0, "passed": 0, "failed": 1, "undecided": 3}


class Asked(NamedTuple):
    revisions: str
    root: Path
    name: str | None
    options: ProjectOptions
    is_a_gate: bool


def prove(asked: Asked, settings: Settings, save: str | None, markdown: Path | None, json: bool) -> int:
    """Return the exit status: 1 if the change is invalid or fails a gate, 3 if a gate is undecided, else 0."""
    if json and markdown == Path("-"):
        raise BadInput("--json and --markdown - both want standard output; give --markdown a file.")
    read_question(asked.options, settings.time)
    remembered.check_name(save)
    if markdown and markdown != Path("-"):
        markdown.touch()
    with hiding_values(asked.options.env, asked.root) as mask, sharing_build_caches(), explaining_failures(asked.root):
        proof, used = _prove(asked, settings, save is not None)
        proof = mask.prose(proof)
    if json:
        show_json(as_json(proof))
    else:
        show(as_markdown(proof) if markdown == Path("-") else as_text(proof))
    if markdown and markdown != Path("-"):
        with open(markdown, "a", encoding="utf-8") as file:
            file.write(as_markdown(proof))
    if save:
        remembered.save(asked.root, save, asked.options, used)
    return 1 if proof.outcome == "invalid" else _EXIT_STATUS[proof.gate]


def _prove(asked: Asked, settings: Settings, is_saved: bool) -> tuple[Proof, ProjectOptions]:
    """Return the proof, and the options of its last benchmark. Several share the time and the error rate."""
    began, sandbox = time.monotonic(), preflight.choose_sandbox(settings, untrusted=True)
    with working("Reading the revisions"):
        base, head = read_revisions(asked.revisions, asked.root)
    named, notes, sets_the_base_aside = benchmarks_of(asked.root, base, head, asked.options, asked.name)
    if is_saved and named[1:]:
        raise BadInput("--save keeps one benchmark; say what to time, or choose one with --name.")
    named, found = [each._replace(options=checked(each.options)) for each in named], dict[str, Measurement]()
    is_weak = False
    for name, options in named:
        question = read_question(options, settings.time / len(named), asked.is_a_gate)
        question = question._replace(error_rate=ERROR_RATE / len(named))
        with working("Reading the revisions"):
            sides = make_sides(asked.root, base, head, options, sandbox)
        if sides.python and not found:
            note(sides.python)
        notes += sides.notes
        is_weak |= sides.base.spec.judge.trust == "weak"
        proof = replace(_unmeasured(base, head, sides, question, sandbox, notes), trust="weak" if is_weak else "full")
        try:
            with working(f"Proving {name}".strip()):
                found[name] = anyio.run(
                    measure, sides, name or options.call or options.command or "", question, sandbox
                )
        except HeadIsInvalid as problem:
            proof = replace(proof, reason=f"{name}: {problem}" if named[1:] else str(problem), checked=problem.checked)
            break
    else:
        proof = _answered(proof, question, together(found))
    if sets_the_base_aside and proof.gate == "passed":
        proof = replace(proof, gate="undecided", reason=f"the change itself says what to time; {base.name} has a suite")
    return replace(proof, seconds=round(time.monotonic() - began, 1)), sides.options


def _unmeasured(
    base: Revision, head: Revision, sides: Sides, question: Question, sandbox: Sandbox, notes: list[str]
) -> Proof:
    return Proof(
        outcome="invalid",
        base=Side(base.name, base.commit),
        head=Side(head.name, head.commit),
        within=question.within,
        time_limit=question.time_limit if question.is_about_memory else None,
        check=sides.base.spec.run.check,
        sandbox=sandbox.name,
        machine=describe_machine(),
        notes=tuple(dict.fromkeys(notes)),
    )


def _answered(proof: Proof, question: Question, measurement: Measurement) -> Proof:
    rows = tuple(each.row for each in measurement.benchmarks)
    notes = *proof.notes, *(f"{each[0].upper()}{each[1:]}." for each in measurement.doubts)
    outcome = "same" if measurement.why_the_same else overall([row.outcome for row in rows])
    proof = replace(proof, outcome=outcome, reason=measurement.why_the_same, benchmarks=rows, notes=notes)
    proof = replace(proof, checked=measurement.checked)
    if not question.has_a_gate:
        return proof
    answer, reason = gate.decide(question, measurement, proof.account)
    return replace(proof, gate=answer, reason="; ".join(filter(None, [reason, proof.reason])))
