"""Defines the answer of `waggle prove`, and shows it as a table and as Markdown."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import asdict, replace

from evidence_board.events import Behaviour, Checks, Gain, Timing, Trust, Witness
from evidence_board.results.account import Account, Evidence, account_of
from tasks.units import show_size
from waggle.prove.question import ERROR_RATE, GateAnswer, HeldOut, Outcome
from waggle.scaffold.sources import some_of
from waggle.text.account import NOTHING_HELD_OUT, for_markdown, for_the_user, witness_as_markdown, witness_as_text
from waggle.text.markdown import block, cell, code
from waggle.text.speed import show_change, show_factor, show_megabytes, show_time

_AMONG_THE_NOTES = ("excused_difference", "accepted_in_vain", "not_carried_over")
_FASTER_BUT: dict[HeldOut | None, str] = {
    "does_not": "faster only on the benchmark's own inputs; the gain does not carry over to held-out ones",
    "cannot_tell": "faster on the benchmark's own inputs; cannot tell whether that carries over to held-out ones",
    "nothing_held_out": f"proved faster, but {NOTHING_HELD_OUT}",
}
"""The gravest comes first."""


class Side(Struct, frozen=True):
    name: str
    commit: str | None


class Benchmark(Struct, frozen=True, kw_only=True):
    name: str
    outcome: Outcome
    base: float
    head: float
    reason: str = ""
    """Why it cannot tell, if more time would not help."""
    gain: Gain | None = None
    pairs: int = 0
    """0 if both sides run the very same bytes."""
    peak_memory: tuple[int, int]
    changed_output: str = ""
    start_up: tuple[float, float] | None = None
    """Where calls are timed, the base's and the head's seconds before the first of them."""
    held_out: HeldOut | None = None
    """Whether its gain holds on altered inputs. None if it is not faster, or if the task has cases of its own."""
    held_out_reason: str = ""
    timing: Timing | None = None
    time: Gain | None = None
    """Where the goal is memory, so that `base` and `head` are MB, the gain in time."""
    keeps_to_the_time: bool | None = True
    """Whether that is within its limit. None unless it is proved either way."""


class Checked(Struct, frozen=True):
    checks: Checks
    tests_passed: dict[str, int | None]
    """For the base, and for the head if it has passed its tests."""
    behaviour: Behaviour | None = None


class Proof(Struct, frozen=True, kw_only=True):
    """What `--json` prints, with its account. Keys may be added, but never changed."""

    outcome: Outcome
    reason: str = ""
    gate: GateAnswer | None = None
    base: Side
    head: Side
    benchmarks: tuple[Benchmark, ...] = ()
    within: float
    time_limit: float | None = None
    """Set if the goal is memory."""
    error_rate: float = ERROR_RATE
    check: str | None = None
    trust: Trust = "full"
    sandbox: str
    machine: str
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    checked: Checked | None = None
    """It is printed only as a part of the account."""

    @property
    def behaviour(self) -> Behaviour | None:
        return self.checked.behaviour if self.checked else None

    @property
    def differences(self) -> tuple[Witness, ...]:
        """Return the witnesses that have no excuse."""
        return self.behaviour.refusals if self.behaviour else ()

    @property
    def account(self) -> Account:
        peaks = [each.peak_memory for each in self.benchmarks]
        starts = sorted((each.start_up for each in self.benchmarks if each.start_up), key=lambda s: s[1] - s[0])
        evidence = Evidence(
            sandbox=self.sandbox,
            trust=self.trust,
            held_out=None,
            checks=self.checked.checks if self.checked else None,
            tests_passed=self.checked.tests_passed if self.checked else {},
            behaviour=self.behaviour,
            warnings=self.notes,
            changed_output={each.name: each.changed_output for each in self.benchmarks if each.changed_output},
            not_carried_over={each.name: each.held_out_reason for each in self.benchmarks if each.held_out_reason},
            timings=tuple(each.timing for each in self.benchmarks),
            peak_memory=max(peaks, key=lambda peak: peak[1] - peak[0], default=None),
            untimed={"start_up": starts[len(starts) // 2]} if starts else {},
        )
        return account_of(evidence)


def _headline(proof: Proof, quoted: Callable[[str], str]) -> str:
    head, base = quoted(proof.head.name), quoted(proof.base.name)
    within = f", within {100 * proof.within:g}%" if proof.benchmarks else ""
    is_doubted = any(each.reason for each in proof.benchmarks)
    cure = "Waggle's clock does not bear out the report" if is_doubted else "give a longer --time, or a wider --within"
    answer = {
        "faster": f"{head} against {base}: {_how_faster(proof, quoted)}",
        "slower": f"{head} against {base}: proved slower",
        "smaller": f"{head} against {base}: {_how_faster(proof, quoted).replace('faster', 'smaller', 1)}",
        "larger": f"{head} against {base}: proved larger in memory",
        "same": f"{head} against {base}: the same{within}",
        "cannot_tell": f"{head} against {base}: cannot tell; {cure}",
        "invalid": f"{head} against {base}: invalid",
    }[proof.outcome].replace("proved smaller", "proved smaller in memory", 1)
    if beyond := {each.keeps_to_the_time for each in proof.benchmarks} - {True}:
        how = "is proved to be over" if False in beyond else "is not proved to be within"
        answer += f". Its time {how} the limit of +{100 * (proof.time_limit or 0):g}%"
    names = ", ".join(map(quoted, dict.fromkeys(each.name for each in proof.differences)))
    return f"{answer}. Its behaviour differs: {names}" if names else answer


def _how_faster(proof: Proof, quoted: Callable[[str], str]) -> str:
    for held_out, words in _FASTER_BUT.items():
        if names := [quoted(each.name) for each in proof.benchmarks if each.held_out == held_out]:
            return words if len(names) == len(proof.benchmarks) else f"{words} (in {some_of(names)})"
    return "proved faster"


def _rows_of_memory(proof: Proof, quoted: Callable[[str], str]) -> list[list[str]]:
    rows = [["benchmark", "base", "head", "peak memory (95% interval)", "pairs", "time (95% interval)", "outcome"]]
    for each in proof.benchmarks:
        sizes = (show_megabytes(size) for size in (each.base, each.head))
        time = show_change(each.time) if each.time else ""
        rows.append([quoted(each.name), *sizes, _change(each), str(each.pairs), time, each.outcome.replace("_", " ")])
    return rows if proof.benchmarks else []


def _rows(proof: Proof, quoted: Callable[[str], str]) -> list[list[str]]:
    if proof.time_limit is not None:
        return _rows_of_memory(proof, quoted)
    start_up = ["start-up"] if any(each.start_up for each in proof.benchmarks) else []
    rows = [["benchmark", "base", "head", "time (95% interval)", "speed", "pairs", "peak memory", *start_up, "outcome"]]
    for each in proof.benchmarks:
        times = [show_time(each.base), show_time(each.head), _change(each), show_factor(_gain(each).value)]
        costs = [" to ".join(map(show_size, each.peak_memory))]
        costs += [" to ".join(map(show_time, each.start_up))] if each.start_up else []
        rows.append([quoted(each.name), *times, str(each.pairs), *costs, each.outcome.replace("_", " ")])
    return rows if proof.benchmarks else []


def _gain(row: Benchmark) -> Gain:
    return row.gain or Gain(value=0)


def _change(row: Benchmark) -> str:
    return show_change(_gain(row)) if row.pairs else "the same code"


def as_a_line(row: Benchmark) -> str:
    """It is shown while other benchmarks are still being timed."""
    return f"{' '.join(row.name.split())}: {row.outcome.replace('_', ' ')}, {_change(row)}"


def _remarks(proof: Proof, quoted: Callable[[str], str]) -> list[str]:
    if proof.outcome == "invalid":
        return []
    lines = []
    if proof.gate:
        said = "is undecided" if proof.gate == "undecided" else f"has {proof.gate}"
        lines.append(f"The gate {said}{f': {quoted(proof.reason)}' if proof.reason and proof.benchmarks else ''}.")
    return [*lines, f"Sandbox: {proof.sandbox}. Machine: {quoted(proof.machine)}."]


def as_json(proof: Proof) -> dict[str, object]:
    account = proof.account
    behaviour = proof.behaviour and replace(proof.behaviour, witnesses=account.witnesses)
    notes = *proof.notes, *(str(each) for each in account.caveats if each.kind in _AMONG_THE_NOTES)
    keys = {key: value for key, value in asdict(proof).items() if key != "checked"}
    return keys | {"notes": notes, "behaviour": behaviour, "account": account}


def _without_differences(account: Account) -> Account:
    """They are shown above the account, since they are a part of the answer."""
    return replace(account, witnesses=tuple(each for each in account.witnesses if each.excuse))


def as_text(proof: Proof) -> str:
    rows = _rows(proof, lambda text: " ".join(text.split()))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    remarks = [*for_the_user(_without_differences(proof.account)), *_remarks(proof, str)]
    parts = [f"{_headline(proof, str)}.", "\n".join(table) or proof.reason]
    parts += [*map(witness_as_text, proof.differences), "\n".join(remarks)]
    return "\n\n".join(filter(None, parts))


def as_markdown(proof: Proof) -> str:
    table = [f"| {' | '.join(row)} |" for row in _rows(proof, cell)]
    if table:
        table.insert(1, "|---" * table[0].count(" |") + "|")
    remarks = [*map(witness_as_markdown, proof.differences), *for_markdown(_without_differences(proof.account))]
    remarks += [f"- {line}" for line in _remarks(proof, code)]
    parts = [f"### {_headline(proof, code)}", "\n".join(table) or block(proof.reason), "\n".join(remarks)]
    return "\n\n".join(filter(None, parts)) + "\n"
