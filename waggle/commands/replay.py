"""Implements `waggle replay`, which shows a run at any moment from its folder alone."""

from itertools import count

from evidence_board.fold.dispatch import advance, begin, fold
from evidence_board.results.summary import summarize
from tasks.spec.toml_errors import nearest
from waggle.console import note, show, show_json
from waggle.errors import BadInput
from waggle.runs.locate import find_folder, read_events, warn_if_past_the_end
from waggle.text.event_lines import line_for
from waggle.text.summary import show_numbered, show_summary
from waggle.text.transcript import as_json, exchanges, show_briefly, show_exchange


def print_events(name: str | None, at: int | None, json: bool) -> None:
    """Print a line for each notable event up to event `at`, and then the summary at that moment."""
    folder, state = find_folder(name), None
    for event in read_events(folder, at):
        state = advance(state, event)
        if not json and (line := line_for(state, event)):
            show(line)
    state = state or begin(None)
    warn_if_past_the_end(state, at)
    summary = summarize(state)
    if json:
        show_json(summary)
    else:
        # best/ and the report hold the end of the run, so an earlier moment does not point to them.
        show("\n" + show_summary(summary, folder if state.finished else None))


def agent(name: str | None, at: int | None, agent: str, json: bool, brief: bool) -> None:
    """Print an agent's turns, or its board entries if it has no transcript."""
    folder = find_folder(name)
    state = fold(read_events(folder, at))
    warn_if_past_the_end(state, at)
    if agent not in state.agents:
        cure = nearest(agent, list(state.agents)[:100]) if state.agents else "give a later --at."
        raise BadInput(f"{agent} is no agent of this run{' at that event' if at else ''}; {cure}")
    turns = exchanges(read_events(folder, at), folder.objects, agent)
    if json:
        show_json({"run": state.opened.run, "agent": agent, "turns": [as_json(turn) for turn in turns]})
    elif state.agents[agent].role in ("lead", "reader", "reviewer", "breaker", "member" if state.plan.model else ""):
        text = None
        for text in show_briefly(turns) if brief else map(show_exchange, count(1), turns):
            show(text)
        if text is None:
            show(f"{agent} had no answer from its model.")
    else:
        entries = (entry for group in state.groups.values() for entry in group.board if not entry.relayed)
        lines = [show_numbered(entry) for entry in entries if entry.author == agent]
        kind = (
            "is a tuner" if state.plan.has_tuners and state.agents[agent].role == "member" else "asks no model of ours"
        )
        show("\n".join([f"{agent} {kind}, so it has no transcript. Its entries on the board:", *lines]))


def on_the_web(name: str | None, at: int | None, bind: str | None, port_number: str | None) -> None:
    """Serve the dashboard for a run folder, until Ctrl-C."""
    import anyio

    from waggle.config.settings import read_settings
    from waggle.web.dashboard import serve_dashboard
    from waggle.web.port import listen

    folder, settings = find_folder(name), read_settings(bind=bind, port=port_number)
    begin(next(read_events(folder, at), None))
    port = listen(settings.bind, settings.port)
    note(f"Dashboard: {port.url}{f'#at={at}' if at else ''}\nCtrl-C ends it.")
    anyio.run(serve_dashboard, folder, port)
