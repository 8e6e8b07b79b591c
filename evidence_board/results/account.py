"""The account of a result: what was checked, and the caveats. It goes wherever the result is shown.

A command states its `Evidence`, `account_of` words it, and `waggle/text/account.py` renders it. No view says by itself
what was checked, or decides which caveats to show.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.results.behaviour import is_named, show_behaviour
from evidence_board.results.profiles import show_lines
from evidence_board.state.board import counted, show_gain

CaveatKind = Literal[
    "weak_trust", "nothing_held_out", "no_sandbox", "set_up", "busy_machine", "changed_output",
    "worse_cases", "more_memory", "slower_start", "lines_not_run", "linter_fails",
    "excused_difference", "lines_not_compared", "accepted_in_vain", "not_carried_over",
    "unconfirmed", "not_sealed", "reused_cases", "untrimmed", "trimming_cut_short", "unjudged",
]  # fmt: skip

_RISE = 1.25
"""Memory and start-up have no interval, so only a rise by this factor is named. Less could be noise."""
_LEAST_BYTES = 16 * 2**20
"""An interpreter's peak moves by a few megabytes with what it imports."""
_LEAST_SECONDS = 0.1
"""A process's start varies by some hundredths of a second."""
_CASES_NAMED = 5
_WAYS: dict[ev.Way, str] = {
    "one_core": "in alternating slices on one core, by CPU time, as neither side waits or has use for a second core",
    "all_cores": "in alternating slices on all cores",
    "in_turns": "one run after the other",
}
_NOT_RECORDED = ev.Checks(timed="not recorded", compared="not recorded")
"""What is known of a run whose release kept no account."""
UNTIMED = {"start_up": "start-up and imports", "first_call": "the first call"}
"""What lies outside the clock when calls are timed, by its key in `Comparison.untimed`."""


class Caveat(Struct, frozen=True):
    """One reason to believe a result less, or one price that was paid for it."""

    kind: CaveatKind
    text: str
    """Waggle's own words. It is empty if `quoted` says it all."""
    quoted: str = ""
    """Words that may come from a candidate, a repository or a held-out case."""
    cure: str = ""
    """Advice for whoever typed the command. It is of no use to the reader of a pull request."""

    def __str__(self) -> str:
        said = ": ".join(filter(None, [self.text, self.quoted]))
        return f"{said}; {self.cure}" if self.cure else said


class Account(Struct, frozen=True, kw_only=True):
    """What every view says beside a result's figures. It is the key `account` of each command's JSON."""

    timed: str = ""
    """Like the other facts, it is empty until there is a valid baseline."""
    command: str = ""
    pairs: str = ""
    """How the two sides were timed. It is empty if they were not."""
    compared: str = ""
    behaviour: str = ""
    """What came of varied calls and inputs. It is empty if the task has a judge of its own."""
    why_no_calls: str = ""
    witnesses: tuple[ev.Witness, ...] = ()
    """Like `why_no_calls`, they may come from a candidate or a repository."""
    altered: str = ""
    """The files and calls from which held-out cases were made, for a task that has none of its own."""
    tests: str = ""
    check: str = ""
    tests_passed: dict[str, int | None] = {}
    """For each side that has passed `check`, how many tests that was. None is "not counted"."""
    not_checked: tuple[str, ...] = ()
    caveats: tuple[Caveat, ...] = ()


class Evidence(Struct, frozen=True, kw_only=True):
    """How a result was obtained. The first four have no default, so that no command can forget one."""

    sandbox: str
    trust: ev.Trust
    held_out: bool | None
    """None if there was no search from which to hold cases out."""
    checks: ev.Checks | None
    """None if there is no valid baseline."""
    tests_passed: dict[str, int | None] = {}
    """The count of tests on each side, by its name. Without it, there is only the baseline's."""
    warnings: tuple[str, ...] = ()
    """What was found when the task or the benchmark was set up and checked."""
    changed_output: dict[str, str] = {}
    """How the output has changed, for each benchmark where the user has allowed that."""
    not_carried_over: dict[str, str] = {}
    """For each benchmark whose gain is not wholly shown on held-out inputs, why not."""
    timings: tuple[ev.Timing | None, ...] = ()
    """One for each benchmark."""
    cases: int = 0
    worse: dict[str, ev.Gain] = {}
    peak_memory: tuple[int, int] | None = None
    untimed: dict[str, tuple[float, float]] = {}
    coverage: ev.Covered | None = None
    behaviour: ev.Behaviour | None = None
    linter_fails: bool = False
    of_the_run: tuple[Caveat, ...] = ()
    """The caveats that only a run can have. `run_account.py` finds them."""


WEAK_TRUST = Caveat(
    "weak_trust",
    "these verdicts are of weaker trust: they rest on what the candidate's own process reports, which could be forged",
)
STORED_ANSWER_WINS = Caveat(
    "nothing_held_out",
    "nothing is held out, so a stored answer or a cache would win, and only `check` and your review can stop it",
    cure="give `waggle init` --inputs, or --call with --make-input",
)
_BY_WORDING = {str(each): each for each in (WEAK_TRUST, STORED_ANSWER_WINS)}
"""The log stores these two among the baseline's warnings, as plain text."""


def caveat_in(warning: str) -> Caveat:
    return _BY_WORDING.get(warning) or Caveat("set_up", "", warning)


def evidence_of(baseline: ev.Baselined) -> Evidence:
    """Return what holds for every result on the task whose baseline this is."""
    return Evidence(
        sandbox=baseline.sandbox,
        trust=baseline.trust,
        held_out=None if baseline.score is None else baseline.held_out,
        checks=None if baseline.score is None else baseline.checks or _of_an_earlier_release(baseline),
        warnings=baseline.warnings,
    )


def _of_an_earlier_release(baseline: ev.Baselined) -> ev.Checks:
    is_untested = baseline.outlook and "check" not in baseline.outlook.seconds
    return replace(_NOT_RECORDED, has_tests=True) if is_untested else _NOT_RECORDED


def account_of(evidence: Evidence) -> Account:
    warned = [caveat_in(warning) for warning in evidence.warnings]
    unchecked = [each for each in _what_was_not_checked(evidence) if all(each.kind != other.kind for other in warned)]
    caveats = *evidence.of_the_run, *_what_differs(evidence), *_what_got_worse(evidence), *warned, *unchecked
    if not (checks := evidence.checks):
        return Account(caveats=caveats)
    passed = (evidence.tests_passed or {"baseline": checks.tests}) if checks.check else {}
    behaviour = evidence.behaviour
    return Account(
        timed=checks.timed,
        command=checks.command,
        pairs=_say_how_timed(evidence.timings),
        compared=checks.compared,
        behaviour=show_behaviour(behaviour) if behaviour else "",
        why_no_calls=behaviour.why_none if behaviour and not behaviour.calls else "",
        witnesses=tuple(replace(each, replay="") for each in behaviour.witnesses) if behaviour else (),
        altered=checks.altered,
        tests=_say_what_ran(checks, passed),
        check=checks.check or "",
        tests_passed=passed,
        not_checked=checks.not_checked,
        caveats=caveats,
    )


def _say_how_timed(timings: tuple[ev.Timing | None, ...]) -> str:
    ways = Counter(_WAYS[each.way] + (f", because {each.why}" if each.why else "") for each in timings if each)
    if len(ways) == 1:
        return next(iter(ways))
    return "; ".join(f"{counted(count, 'benchmark')} {way}" for way, count in ways.most_common())


def _say_what_ran(checks: ev.Checks, passed: dict[str, int | None]) -> str:
    if checks is _NOT_RECORDED:
        return "not counted"
    if checks.check == "":
        return "none ran, because they were left out"
    if all(count == 0 for count in passed.values()):
        return f"none ran, because {'the task names none' if checks.has_tests else 'the project has none'}"
    too = ", and a change must pass them too" if "baseline" in passed else ""
    if None in passed.values():
        return f"not counted; they passed on the {' and the '.join(passed)}{too}"
    (side, count), *others = passed.items()
    return f"{count:,} passed on the {side}{''.join(f', and {each:,} on the {name}' for name, each in others)}{too}"


def _what_was_not_checked(evidence: Evidence) -> Iterator[Caveat]:
    if evidence.trust == "weak":
        yield WEAK_TRUST
    if evidence.held_out is False and not (evidence.checks and evidence.checks.altered):
        yield Caveat("nothing_held_out", "nothing is held out: the task has no cases, so agents work on what is scored")
    for benchmark, why in evidence.not_carried_over.items():
        yield Caveat("not_carried_over", "held-out inputs leave a doubt", f"{benchmark}: {why}")
    if evidence.sandbox == "none":
        yield Caveat("no_sandbox", "there was no sandbox, so a cheat could have reached what scores it")
    yield from _lines_that_were_missed(evidence.coverage, evidence.behaviour)


def _lines_that_were_missed(coverage: ev.Covered | None, behaviour: ev.Behaviour | None) -> Iterator[Caveat]:
    """Lines that the tests and the compared calls have both missed are listed once, if there are no others."""
    uncompared = behaviour.not_reached if behaviour and behaviour.calls else {}
    if coverage and (missed := coverage.missed):
        count = f"{sum(map(len, missed.values()))} of {counted(coverage.changed, 'changed line')}"
        cases = "any case" if coverage.every_case else "a dev case"
        too = ", nor did a compared call" if missed == uncompared else ""
        yield Caveat("lines_not_run", f"neither the tests nor {cases} ran {count}{too}", show_lines(missed))
    if uncompared and not (coverage and coverage.missed == uncompared):
        count = counted(sum(map(len, uncompared.values())), "changed line")
        yield Caveat("lines_not_compared", f"no compared call reached {count}", show_lines(uncompared))


def _what_differs(evidence: Evidence) -> Iterator[Caveat]:
    if not (evidence.behaviour and evidence.checks):
        return
    witnesses, accepted = evidence.behaviour.witnesses, evidence.checks.accepted
    for each in witnesses:
        if each.excuse:
            yield Caveat("excused_difference", "a difference is excused", f"{each.name}: {each.excuse}")
    if in_vain := [name for name in accepted if not any(is_named(each, name) for each in witnesses)]:
        yield Caveat("accepted_in_vain", "an accepted name matched no difference", ", ".join(in_vain))


def _what_got_worse(evidence: Evidence) -> Iterator[Caveat]:
    for benchmark, how in evidence.changed_output.items():
        yield Caveat("changed_output", "the output has changed", f"{benchmark}: {how}")
    if evidence.worse and evidence.cases > 1:
        worst = [f"case {name}, {show_gain(gain)}" for name, gain in evidence.worse.items()][:_CASES_NAMED]
        yield Caveat("worse_cases", f"{len(evidence.worse)} of {evidence.cases} cases got worse", "; ".join(worst))
    if evidence.peak_memory and _has_risen(*evidence.peak_memory, by_at_least=_LEAST_BYTES):
        before, after = (round(peak / 2**20) for peak in evidence.peak_memory)
        yield Caveat("more_memory", f"peak memory rose from {before:,} MiB to {after:,} MiB")
    for key, name in UNTIMED.items():
        if (seconds := evidence.untimed.get(key)) and _has_risen(*seconds, by_at_least=_LEAST_SECONDS):
            rise = f"from {seconds[0]:.2f} s to {seconds[1]:.2f} s"
            yield Caveat("slower_start", f"outside the clock, the time for {name} rose {rise}")
    if evidence.linter_fails:
        yield Caveat("linter_fails", "the project's linter passed before, and now fails")


def _has_risen(before: float, after: float, by_at_least: float) -> bool:
    return after >= _RISE * before and after - before >= by_at_least
