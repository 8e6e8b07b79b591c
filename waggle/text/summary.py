"""Formats scores, gains, board entries and the summary of a run as text."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from textwrap import shorten

from evidence_board.disk.run_folder import RunFolder
from evidence_board.events import Comparison, Goal, Outlook, Plan
from evidence_board.results.summary import Summary
from evidence_board.state.board import SHORT_ID, Entry, counted, show, show_gain
from tasks.units import show_duration
from waggle.text.account import for_the_first_line, for_the_user

ADVICE = {"ship": "ship it", "hold": "do not ship it as it is", "incomplete": "no advice, because a reviewer failed"}
SEALED_IS_THE_RESULT = "The sealed row is the result: nothing saw those cases before the end."
_CHANGES_SHOWN = 12
_SUMMARY_WIDTH = 90
_STOPS = {
    "time": "its time was up",
    "evaluations": "its evaluations were used up",
    "target": "the target was reached",
    "budget": "no further request fits the budget",
    "exhausted": "the agents have nothing left to try",
    "user": "you stopped it",
    "error": "of an error",
}


def show_stop(reason: str) -> str:
    return _STOPS[reason]


def show_swarm(plan: Plan) -> str:
    groups, lead = len(plan.directions), f", led by {plan.lead_model.name}" if plan.lead_model else ""
    if not plan.group_size:
        return f"{groups} groups for guests (`waggle join`){lead}"
    models = dict.fromkeys(each.name for n in range(1, groups + 1) if (each := plan.group_models.get(n, plan.model)))
    if models:
        kind = f"agents on {', '.join(models)}"
    elif plan.has_tuners:
        kind = "tuners"
    else:
        kind = f"{plan.agents.name} agents"
    return f"{groups} × {plan.group_size} {kind}{lead}"


def show_numbered(entry: Entry) -> str:
    """Format a board entry after the number of its event."""
    return f"{entry.seq:>7}  {show(entry, width=2500)}"


def show_score(score: float | None, noisy: bool = False) -> str:
    return "none" if score is None else f"{score:.{4 if noisy else 7}g}"


def show_outlook(outlook: Outlook) -> str:
    """Format how long each of the task's steps takes, followed by `show_prospects`."""
    when = {"setup": "once", "build": "for each snapshot", "check": "for each submission"}
    each = f"for each of {outlook.cases} cases" if outlook.cases > 1 else "for the case"
    lines = [f"  {key:<9}{show_duration(time):>9}  {when.get(key, each)}" for key, time in outlook.seconds.items()]
    return "\n".join([*lines, f"{show_prospects(outlook).capitalize()}."])


def show_prospects(outlook: Outlook) -> str:
    """Say how small a gain can be proved, and how many evaluations a minute to expect."""
    gain = f"a gain from about {outlook.smallest_gain:.1%}" if outlook.smallest_gain else "any gain"
    rate = float(f"{outlook.evaluations_a_minute:.2g}")
    return f"{gain} can be proved; expect up to about {rate:,g} evaluations a minute"


def show_work(evaluations: int, submissions: int) -> str:
    return f"{counted(evaluations, 'evaluation')}, {counted(submissions, 'submission')}"


def show_outcomes(outcomes: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in outcomes.items() if count)


def _show_authors(agents: Sequence[str]) -> str:
    first, *others = dict.fromkeys(reversed(agents))
    return f"{first} and {counted(len(others), 'other')}" if others[1:] else " and ".join([first, *others])


def show_spent(spent: float, at_most: float, budget: float | None = None) -> str:
    """Show what the answered requests cost, and the worst case of all requests if that is more."""
    text = show_dollars(spent) + (f" of ${budget:g}" if budget else "")
    return text if show_dollars(at_most) == show_dollars(spent) else f"{text} (at most {show_dollars(at_most)})"


def show_cost(summary: Summary) -> str:
    spent, most = summary.spent_usd, summary.requests_cost_usd
    if summary.outside_agents:
        unknown = "unknown, because Waggle does not see what an outside agent spends"
        if not summary.requests:
            return unknown
        own = "an unknown sum" if spent is None or most is None else show_spent(spent, most)
        return f"{unknown}; Waggle's own {counted(summary.requests, 'request')} cost {own}"
    if not summary.requests:
        return "$0 (no model was asked)"
    tokens = summary.tokens
    usage = f"{counted(summary.requests, 'request')}, {tokens.sent:,} tokens in, {tokens.output:,} out"
    if spent is None or most is None:
        return f"unknown, because the model has no price; {usage}"
    about = "about " if summary.spent_is_estimate else ""
    each = f", {show_dollars(usd)} for each promotion" if (usd := summary.cost_per_promotion_usd) is not None else ""
    return f"{about}{show_spent(spent, most, summary.budget_usd)}{each}; {usage}"


def show_summary(summary: Summary, folder: RunFolder | None) -> str:
    because = f", because {show_stop(summary.stopped_by)}" if summary.stopped_by else ""
    verb = {
        "running": "is stopping after" if because else "has run for",
        "finished": "finished after",
        "failed": "failed after",
    }
    caution = for_the_first_line(summary.account)
    lines = [f"Run {summary.run} {verb[summary.state]} {show_duration(summary.seconds)}{because}{caution}."]
    if summary.error:
        lines.append(f"Error: {summary.error}")
    lines += ["", *_scores(summary), ""]
    merged = any(change.snapshot != change.promoted_in for change in summary.changes)
    authors = _show_authors([change.agent for change in summary.changes]) if merged else summary.champion.agent
    champion = f"{summary.champion.snapshot[:SHORT_ID]}, by {authors}"
    facts = {
        "Champion": champion if summary.promotions else "still the baseline: nothing was proved better",
        "Changes": f"\n{'':<10}".join(_show_changes(summary)) if merged else "",
        "Delivery": _show_delivery(summary),
        "Work": f"{counted(summary.agents, 'agent')}, {show_work(summary.evaluations, summary.submissions)}, "
        f"{counted(summary.promotions, 'promotion')}",
        "Outcomes": show_outcomes(summary.outcomes),
        "Cost": show_cost(summary),
        "Saved": _show_saving(summary),
        "Review": ADVICE[summary.review] if summary.review else None,
        "Sandbox": summary.sandbox,
        "Result": folder.best if folder else None,
        "Report": folder.report if folder and folder.report.exists() else None,
    }
    lines += [f"{name:<10}{fact}" for name, fact in facts.items() if fact]
    lines += [f"Warning: {trouble}" for trouble in summary.troubles]
    lines += [fill_in_run_folder(line, folder) for line in for_the_user(summary.account)]
    return "\n".join(lines)


def fill_in_run_folder(text: str, folder: RunFolder | None) -> str:
    """Replace the placeholder RUN in the text's commands with the run's folder, so that they can be pasted."""
    return text.replace(" RUN`", f" {shlex.quote(str(folder.path))}`") if folder else text


def score_rows(
    summary: Summary, shown: Callable[[float | None, bool], str] = show_score
) -> list[tuple[str, str, str, str]]:
    """Return a row for each set of cases: its name, the baseline's score, the champion's score and the gain."""
    splits = {"dev": summary.dev, "hidden": summary.hidden, "sealed": summary.sealed}
    if summary.sealed is None:
        splits["hidden"] = Comparison(baseline=summary.baseline.score, champion=summary.champion.score)
    rows = []
    for name, split in splits.items():
        if split:
            noisy = summary.noisy or split.runs > 1
            gain = show_gain(split.gain) + (_factor(split, summary.goal) if split.gain else "")
            rows.append((name, shown(split.baseline, noisy), shown(split.champion, noisy), gain))
    return rows


def _scores(summary: Summary) -> list[str]:
    title = f"{summary.metric} ({'higher' if summary.goal == 'maximize' else 'lower'} is better)"
    rows = [("cases", "baseline", "champion", "gain" if summary.sealed and summary.promotions else "")]
    lines = [
        f"  {name:<8}{baseline:>13}{champion:>13}   {gain}".rstrip()
        for name, baseline, champion, gain in rows + score_rows(summary)
    ]
    if summary.sealed and summary.held_out:
        lines.append(f"  {SEALED_IS_THE_RESULT}")
    return [title, *lines]


def _show_delivery(summary: Summary) -> str:
    if not (delivery := summary.delivery) or not delivery.sealed:
        return ""
    trimmed = f"trimmed to {counted(delivery.commits, 'commit')}, {show_closeness(delivery.within)}"
    return f"{delivery.snapshot[:SHORT_ID]}, {trimmed}; sealed gain {show_gain(delivery.sealed.gain)}"


def show_closeness(within: float, other: str = "the champion") -> str:
    return f"within {100 * within:.3g}% of {other}" if within else f"as good as {other}"


def _show_changes(summary: Summary) -> list[str]:
    """List the champion's latest changes, and count the earlier ones."""
    lines = []
    if len(summary.changes) > _CHANGES_SHOWN:
        lines.append(f"({counted(len(summary.changes) - _CHANGES_SHOWN, 'earlier one')})")
    for _, batch in groupby(summary.changes[-_CHANGES_SHOWN:], key=lambda change: change.promoted_in):
        items = [f"{change.agent}: {shorten(change.summary, _SUMMARY_WIDTH, placeholder='…')}" for change in batch]
        if len(items) > 1:
            lines += ["proved together:", *(f"  {each}" for each in items)]
        else:
            lines += items
    return lines


def _factor(split: Comparison, goal: Goal) -> str:
    if not split.baseline or not split.champion or min(split.baseline, split.champion) < 0:
        return ""
    factor = split.champion / split.baseline if goal == "maximize" else split.baseline / split.champion
    return f", {factor:.1f}× better" if factor >= 1.5 else ""


def _show_saving(summary: Summary) -> str:
    """Set the run's cost beside that of the same work with no harness. Without prices, compare the tokens."""
    if not (tokens := sum(each.tokens for each in summary.saved.values())):
        return ""
    if summary.plain_cost_usd and summary.spent_usd:
        ours, plain = summary.spent_usd, summary.plain_cost_usd
        both = f"{show_dollars(ours)} against {show_dollars(plain)}"
    else:
        ours, plain = summary.tokens.total, summary.tokens.total + tokens
        both = f"{ours:,} tokens against {plain:,}"
    share = f"about {1 - ours / plain:.0%}" if ours < 0.995 * plain else "nothing"
    return f"{share}: {both} with --harness plain, estimated by adding back the text and the turns that were spared"


def show_dollars(amount: float) -> str:
    sign = "-" if amount < 0 else ""
    decimals = 4 if 0 < abs(amount) < 0.1 else 2
    return f"{sign}${abs(amount):.{decimals}f}"
