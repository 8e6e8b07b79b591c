"""Writes the Markdown note that goes with an exported patch. Five lines open it, and the rest folds away.

What was checked, and what speaks against the patch, is in its account. See `evidence_board/results/account.py`.
"""

import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from evidence_board.disk.run_folder import RunFolder
from evidence_board.events import Comparison, Delivered, Gain, Reviewed
from evidence_board.results.account import UNTIMED, Account
from evidence_board.results.delivery import Delivery, sealed_comparison
from evidence_board.results.run_account import account_of_snapshot
from evidence_board.results.summary import Summary, summarize
from evidence_board.state.board import SHORT_ID, counted, show_gain
from evidence_board.state.run_state import RunState
from tasks.fs.places import from_top
from tasks.spec.task_toml import Since, Spec
from tasks.units import show_size
from waggle.export.commits import Commit, commits_of
from waggle.export.opening import show_cautions, show_change, show_checks, show_repeat
from waggle.scaffold.workloads import frozen
from waggle.text.account import for_markdown, for_the_first_line
from waggle.text.markdown import block, code
from waggle.text.speed import show_factor, show_speed, show_time
from waggle.text.summary import ADVICE, show_closeness, show_cost, show_score

FOLD = "<details>\n<summary>What changed and why, and how it was measured</summary>"
END_OF_FOLD = "</details>"
_COMMITS_LISTED = 30


class PullRequest(NamedTuple):
    title: str
    opening: str
    """Five lines."""
    details: str
    commits: list[Commit]
    account: Account

    @property
    def body(self) -> str:
        return f"{self.opening}\n\n{FOLD}\n\n{self.details}\n\n{END_OF_FOLD}"

    @property
    def note(self) -> str:
        return f"## {self.title}\n\n{self.body}"


class _Repeat(NamedTuple):
    command: str
    file: str = ""
    """The workload that a model wrote, which is `code`, must first be saved under this name."""
    code: str = ""


def pull_request(
    state: RunState, spec: Spec, snapshot: str, delivery: Delivery | None, folder: RunFolder
) -> PullRequest:
    """Describe the snapshot. It is the run's `delivery`, if that is given."""
    summary, files_of = summarize(state), folder.objects.get_files
    sealed = sealed_comparison(state, delivery) if delivery else None
    if sealed and sealed.champion is None:
        sealed = None
    commits = commits_of(state, spec, delivery.steps, sealed.gain if sealed else None, files_of) if delivery else []
    held = {each.change for commit in commits for each in commit.submissions}
    account = account_of_snapshot(state, snapshot, delivery, held)
    review = state.review if state.review and state.review.snapshot == snapshot else None
    repeat = _how_to_repeat(state, spec, folder)
    opening = _gain(spec, summary, sealed) if sealed else _verdict(state, snapshot)
    opening |= {
        "Change": show_change(files_of(state.task.baseline), files_of(snapshot), commits, state.runs_untrusted_code),
        "Checks": show_checks(account),
        "Cautions": show_cautions(account, review),
        "To repeat": show_repeat(repeat.command, needs_a_file=bool(repeat.file)),
    }
    facts = (_side_effects(sealed) if sealed else {}) | _the_patch(state, spec, snapshot, delivery, folder)
    if sealed and state.sealed and state.sealed.machine:
        facts["Machine"] = code(state.sealed.machine)
    facts["Cost of the search"] = show_cost(summary)
    if earlier := state.plan.warm_start:
        facts["Cost of the search"] += f"; without run {earlier.run}, which it began from"
    lines = _list_commits(commits) if commits and state.runs_untrusted_code else []
    lines += [*_items(facts), *for_markdown(account), *(["", *show_review(review)] if review else [])]
    lines += ["", "To measure it again, with this change applied:", "", block(repeat.command, "sh")]
    if repeat.file:
        lines += ["", f"First save this, which a model wrote, as `{repeat.file}`.", "", block(repeat.code, "python")]
    audit = code(f"waggle audit {shlex.quote(folder.path.name)} --rerun")
    lines += ["", f"It is snapshot {snapshot[:SHORT_ID]} of Waggle run {state.opened.run}, which {audit} checks."]
    title = _title(spec, sealed) + for_the_first_line(account)
    return PullRequest(title, "\n".join(_items(opening)), "\n".join(lines), commits, account)


def _items(facts: dict[str, str]) -> list[str]:
    return [f"- **{name}:** {fact}." for name, fact in facts.items()]


def _title(spec: Spec, sealed: Comparison | None) -> str:
    if sealed and sealed.gain and spec.metric.is_a_time:
        return f"Speed up {code(spec.name)}: {show_factor(sealed.gain.value)} as fast"
    if sealed and sealed.gain and spec.metric.peak_memory:
        return f"Save memory in {code(spec.name)}: {sealed.gain.value:.0%} less at its peak"
    better = "lower" if spec.metric.goal == "minimize" else "higher"
    return f"Improve {code(spec.name)}: {code(spec.metric.name)} ({better} is better)"


def _list_commits(commits: Sequence[Commit]) -> list[str]:
    lines = ["**What changed and why,** in the words of the agents that wrote it:", ""]
    for number, commit in enumerate(commits[:_COMMITS_LISTED], start=1):
        lines.append(f"{number}. {code(commit.subject)}: {commit.gain}.")
        for each in commit.submissions:
            title = commit.submissions[1:] and code(each.title) + (f" ({each.remark})" if each.remark else "")
            if told := ": ".join(filter(None, [title or "", each.why and code(each.why)])):
                lines.append(f"    - {told}")
        lines.append(f"    - It edits {', '.join(map(code, commit.places))}.")
    if rest := commits[_COMMITS_LISTED:]:
        lines.append(f"{_COMMITS_LISTED + 1}. And {len(rest)} more.")
    return [*lines, "", "**What was measured:**", ""]


def _gain(spec: Spec, summary: Summary, sealed: Comparison) -> dict[str, str]:
    cases = "sealed cases, which nothing saw during the search" if summary.held_out else "a fresh measurement"
    pairs = f", in {sealed.runs} pairs of runs" if sealed.runs > 1 else ""
    if spec.metric.is_a_time and sealed.gain and sealed.baseline and sealed.champion:
        gain, before, after = show_speed(sealed.gain), show_time(sealed.baseline), show_time(sealed.champion)
    else:
        gain = show_gain(sealed.gain) or "see the scores"
        before, after = (show_score(each, sealed.runs > 1) for each in (sealed.baseline, sealed.champion))
    unit = " MB" if spec.metric.peak_memory else ""
    parts = [f"{gain}: from {before}{unit} to {after}{unit}, on {cases}{pairs}"]
    if spec.metric.peak_memory:
        parts.append(f"It is proved to take at most {100 * spec.metric.max_slowdown:g}% longer")
    if spec.since and sealed.gain:
        parts.append(_what_came_back(spec.since, sealed.gain, "memory" if spec.metric.peak_memory else "time"))
    return {"Gain": ". ".join(parts)}


def _what_came_back(since: Since, gain: Gain, what: str) -> str:
    """The loss and the gain were measured apart, so this is an estimate."""
    share, now = gain.value * (1 + since.lost) / since.lost, (1 + since.overall) * (1 - gain.value) - 1
    came_back = f"About {share:.0%}" if share < 1 else "All"
    against = f"about {abs(now):.0%} {'more' if now > 0 else 'less'} {what} than" if abs(now) >= 0.005 else "as much as"
    lost = f"the {since.lost:.0%} that was lost since {code(since.revision)}"
    return f"{came_back} of {lost} has come back, and it now takes {against} it did then"


def _verdict(state: RunState, snapshot: str) -> dict[str, str]:
    verdict = state.verdicts[snapshot if snapshot in state.verdicts else state.champion.snapshot]
    score, reference = (show_score(each, verdict.runs > 1) for each in (verdict.score, verdict.reference))
    rival = "the baseline" if verdict.against == state.task.baseline else verdict.against[:SHORT_ID]
    return {"Verdict": f"{verdict.outcome} on the hidden cases: {score} against {reference} of {rival}"}


def _the_patch(
    state: RunState, spec: Spec, snapshot: str, delivery: Delivery | None, folder: RunFolder
) -> dict[str, str]:
    facts = {"Workload": code(spec.workload)} if spec.workload else {}
    old, new = (folder.objects.get_files(name) for name in (state.task.baseline, snapshot))
    kinds = {PurePosixPath(path).suffix for path, file in new.items() if file != old.get(path)}
    if ".py" in kinds and "coverage" in state.plan.analyses:
        facts |= _reach(state, snapshot)
    if spec.run.check and kinds - {".py"}:
        facts["Changed lines that were run, outside Python"] = "not known"
    if delivery and state.runs_untrusted_code and not state.plan.trims:
        facts["Trimming"] = "none was asked for, so the patch may hold edits that gain nothing"
    return facts | (_trimming(state, spec, delivery.trimming) if delivery and delivery.trimming else {})


def _reach(state: RunState, snapshot: str) -> dict[str, str]:
    covered = state.analyses.coverage.get((snapshot, state.task.baseline))
    if not covered or covered.reason:
        return {"Changed lines that were run": f"not known ({code(covered.reason[:200])})" if covered else "not known"}
    return (
        {"Changed lines that were run": f"all {covered.changed} of Python"}
        if covered.changed and not covered.missed
        else {}
    )


def _trimming(state: RunState, spec: Spec, result: Delivered) -> dict[str, str]:
    facts, tools = {}, []
    if spec.run.format:
        tools.append("the project's formatter has run" if result.formatted else "the project's formatter was not used")
    if result.lint == "passes":
        tools.append("the project's linter passes")
    if tools:
        facts["Style"] = "; ".join(tools)
    whys = [each.why for each in result.dropped]
    left_out = {
        f"{counted(whys.count('no_gain'), 'submission')} that showed no gain": "no_gain" in whys,
        f"{counted(whys.count('too_small'), 'submission')} worth under {state.plan.worth:.1%}": "too_small" in whys,
        "new files that nothing refers to": "stray" in whys,
        "reformatting": "layout" in whys,
    }
    if whys:
        closeness = show_closeness(result.within, "the search's best result")
        facts["Left out"] = f"{'; '.join(filter(left_out.get, left_out))}. The rest is {closeness}"
    return facts


def _how_to_repeat(state: RunState, spec: Spec, folder: RunFolder) -> _Repeat:
    if not (spec.prove and spec.commit):
        return _Repeat(f"waggle verify TASK --candidate {shlex.quote(spec.patch_prefix or '.')}")
    start = from_top(spec.patch_prefix, spec.run.folder)
    where = f" --from {shlex.quote(start)}" if start else ""
    command = f"waggle prove {spec.commit[:12]}{where} {spec.prove}"
    command += "" if spec.run.check is None else f" --check {shlex.quote(spec.run.check)}"
    if frozen.FILE in spec.prove and (
        written := folder.objects.get_files(state.task.workspace).get(from_top(spec.run.folder, frozen.FILE))
    ):
        return _Repeat(command, from_top(start, frozen.FILE), written[0].decode(errors="replace"))
    return _Repeat(command)


def show_review(review: Reviewed) -> list[str]:
    """Return the review as lines of Markdown. A model's text is set as code, so it cannot link or mention anyone."""
    lines = [f"**Review by {code(review.model)}:** {ADVICE[review.advice]}. It is a model's advice, not a verdict."]
    for each in review.findings:
        place = f" in {code(each.path)}" if each.path.strip() else ""
        lines.append(f"- {each.priority}, {each.confidence:.0%} sure, on {each.reviewer}{place}: {code(each.text)}")
    return lines + [f"- The reviewer of {name} failed: {code(why)}" for name, why in review.failures.items()]


def _side_effects(sealed: Comparison) -> dict[str, str]:
    facts = {}
    if sealed.cases > 1 and not sealed.worse:
        facts["Cases that got worse"] = f"none of {sealed.cases}"
    for key, name in UNTIMED.items():
        if key in sealed.untimed:
            old, new = map(show_time, sealed.untimed[key])
            facts[f"{name.capitalize()}, outside the clock"] = f"from {old} to {new}"
    if sealed.peak_memory:
        before, after = sealed.peak_memory
        facts["Peak memory"] = f"from {show_size(before)} to {show_size(after)}"
    return facts
