"""Draws the live panel on a terminal. Everything in it is a `Text`, so nothing is read as markup."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TextIO

import anyio
from anyio import to_thread
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from evidence_board.state.board import counted
from evidence_board.state.deadlines import search_time
from evidence_board.state.run_state import RunState
from tasks.units import show_duration
from waggle.console import plain
from waggle.text.activity import QUIET, live_agents, show_activity, show_gain_so_far, show_waiting_for, waiting_jobs
from waggle.text.merge_queue import show_end, show_queue, show_under_way
from waggle.text.summary import show_outcomes, show_score, show_spent, show_work

_REDRAW = 0.5
_BAR = 20
_OTHER_LINES = 15


async def keep_drawing(stream: TextIO, latest: Callable[[], RunState | None]) -> None:
    console = Console(file=stream, highlight=False)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=stream is sys.stdout)
    with suppress(OSError), live:
        while True:
            if state := latest():
                drawing = panel(state, time.time(), console.height)
                await to_thread.run_sync(partial(live.update, drawing, refresh=True))
            await anyio.sleep(_REDRAW)


def panel(state: RunState, now: float, height: int) -> RenderableType:
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim", no_wrap=True, min_width=9)
    facts.add_column()
    for name, fact in _facts(state, now).items():
        facts.add_row(name, fact)
    parts: list[RenderableType] = [Rule(_text(state.opened.run), align="left", style="dim"), facts]
    if state.agents:
        parts += [Text(), _groups(state, max(height - _OTHER_LINES, 1))]
    if (quiet := now - state.last_time) > QUIET or state.absent:
        parts.append(_text(f"Nothing new for {_duration(quiet)}: {show_waiting_for(state)}.", "yellow"))
    return Group(*parts)


def _facts(state: RunState, now: float) -> dict[str, Text]:
    champion = state.champion
    ledger = state.ledger
    plan = state.plan
    if state.started is None:
        return {"Baseline": _text("verified" if state.baseline else "being verified")}
    elapsed, search = now - state.clock_began, search_time(state)
    evaluations, verdicts = waiting_jobs(state)
    facts = {
        "Champion": _text(f"{_score(state, champion.score)}  ", "bold")
        + _text(show_gain_so_far(state) or ("" if state.promotions else "the baseline"), "not bold green"),
        "Last gain": _text(
            f"{_duration(now - champion.time)} and {counted(state.evaluated - champion.evaluated, 'evaluation')} ago, "
            f"by {champion.agent}"
            if state.promotions
            else "none yet"
        ),
        "Time": _bar(elapsed / search, "stopping" if state.stopping else f"{_duration(search - elapsed)} left"),
    }
    if plan.models and plan.budget:
        spent = show_spent(ledger.spent_usd, ledger.committed_usd, plan.budget)
        facts["Spent"] = _bar(ledger.spent_usd / plan.budget, f"{spent}, {counted(ledger.requests, 'request')}")
    elif plan.models:
        facts["Spent"] = _text(f"unknown; {counted(ledger.requests, 'request')}, {ledger.tokens.total:,} tokens")
    if state.outside_agents:
        facts["Outside"] = _text(f"{counted(state.outside_agents, 'agent')}, whose cost is unknown")
    queue = {
        "Queue": show_queue(state),
        "Under way": "\n".join(show_under_way(state)[:2]),
        "Outcomes": show_outcomes({name: count for name, count in state.queue.outcomes().items() if name != "queued"}),
        "End": show_end(state, now).removeprefix("ends "),
    }
    facts |= {
        "Work": _text(f"{show_work(state.evaluated, state.submitted)}, {counted(live_agents(state), 'agent')}"),
        "Verifiers": _text(f"{len(state.running)} running; waiting: {evaluations} to evaluate, {verdicts} to verify"),
    }
    return facts | {name: _text(fact) for name, fact in queue.items() if fact}


def _groups(state: RunState, most: int) -> Table:
    table = Table("Group", "Best on dev", "Agents", box=None, pad_edge=False, header_style="dim")
    for column in table.columns[:2]:
        column.no_wrap, column.min_width = True, len(str(column.header))
    for number, group in list(state.groups.items())[:most]:
        doing = Counter(show_activity(state, name) for name, agent in state.agents.items() if agent.group == number)
        agents = ", ".join(f"{count} {activity}" for activity, count in sorted(doing.items()))
        table.add_row(str(number), _score(state, group.score), _text(agents))
    if len(state.groups) > most:
        table.add_row("", "", f"and {len(state.groups) - most} more groups")
    return table


def _bar(share: float, label: str) -> Text:
    done = round(_BAR * min(max(share, 0), 1))
    return _text("").append("━" * done, "yellow").append("─" * (_BAR - done), "dim").append(f"  {label}")


def _text(text: str, style: str = "") -> Text:
    return Text(plain(text), style, no_wrap=True, overflow="ellipsis")


def _score(state: RunState, score: float | None) -> str:
    return show_score(score, bool(state.baseline and state.baseline.noisy))


def _duration(seconds: float) -> str:
    return show_duration(max(round(seconds), 0))
