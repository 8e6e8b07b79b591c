"""Runs the lead, which reads every board and says what each group should try and which entries it should see."""

import time
from pathlib import Path
from string import Template
from typing import Annotated, Self

import anyio
from anyio import to_thread
from pydantic import Field, StringConstraints, ValidationInfo, model_validator

from evidence_board import events as ev
from evidence_board.results.profiles import show_profile
from evidence_board.state.board import SHORT_ID, digest
from evidence_board.state.deadlines import search_time
from evidence_board.state.ideas import show_ideas
from evidence_board.state.run_state import RunState, find_entry
from evidence_board.transcripts import System, User
from tasks.spec.task_toml import Spec
from worker.agents.hot_code import Excerpt, hot_code
from worker.llm.arguments import Arguments
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply, ContextFull
from worker.llm.structured_answer import consult
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import Fatal, GiveUp
from worker.runtime.workspace import lines_of
from worker.tools.ideas import MOST_AT_ONCE, NewIdea

FAILURES = 3
"""The lead gives up after this many failed decisions in a row. The coordinator's rules then go on alone."""
_BOARD_CHARACTERS = 40_000
"""The lead is shown about this many characters of all the boards together."""
_IDEA_CHARACTERS = 8000
_CODE_CHARACTERS = 24_000
"""For its first decision, the lead is shown this many characters of the editable files."""

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Direction(Arguments):
    group: int
    direction: Words


class Relay(Arguments):
    entry: int
    to_group: int
    why: Annotated[Words, Field(max_length=300)]


class Decision(Arguments):
    """Say how the run stands, which groups get a new direction, which entries (by number) to relay, and what ideas
    to add to the list."""

    assessment: Words
    directions: Annotated[tuple[Direction, ...], Field(max_length=100)] = ()
    relays: Annotated[tuple[Relay, ...], Field(max_length=20)] = ()
    ideas: Annotated[tuple[NewIdea, ...], Field(max_length=MOST_AT_ONCE)] = ()

    @model_validator(mode="after")
    def _fits_the_run(self, info: ValidationInfo) -> Self:
        state = info.context
        assert isinstance(state, RunState)
        named = [each.group for each in self.directions]
        if not {*named, *(relay.to_group for relay in self.relays)} <= state.groups.keys():
            raise ValueError(f"the groups are 1 to {len(state.groups)}")
        if state.lead_decision is None and sorted(named) != list(state.groups):
            raise ValueError("the opening needs one direction for each group")
        if len({each.direction.casefold() for each in self.directions}) < len(named):
            raise ValueError("no two groups may get the same direction")
        for relay in self.relays:
            if not (entry := find_entry(state, relay.entry)) or entry.group == relay.to_group:
                raise ValueError(f"#{relay.entry} is no entry of another group than {relay.to_group}")
        return self


async def lead(agent: AgentContext) -> None:
    """Steer the groups until the run stops. A failure of the lead's model stops only the lead."""
    state = agent.state
    assert state.plan.lead_model
    try:
        client = await to_thread.run_sync(ModelClient, state.plan.lead_model, agent.run.log.run, state.plan.budget)
        await _keep_leading(agent, client, System(_prompt(agent.run.task.spec)))
    except Fatal as problem:
        raise GiveUp(str(problem)) from None  # The other agents' models may still work.


async def _keep_leading(agent: AgentContext, client: ModelClient, system: System) -> None:
    state, failures = agent.state, 0
    while failures < FAILURES:
        await _until_due(agent)
        try:
            decision = await consult(client, agent, "lead", [system, User(await _report(agent))], Decision, state)
        except (BadReply, ContextFull) as problem:
            failures, led = failures + 1, ev.Led(error=str(problem) or "the boards do not fit its context")
        else:
            await _list_ideas(agent, tuple(each.proposal for each in decision.ideas))
            directions = {each.group: each.direction for each in decision.directions}
            relays = tuple(ev.LeadRelay(each.entry, each.to_group, each.why) for each in decision.relays)
            failures, led = 0, ev.Led(assessment=decision.assessment, directions=directions, relays=relays)
        await agent.run.log.append(led, agent.name)
    raise GiveUp(f"{FAILURES} decisions in a row failed. The last: {led.error}")


async def _list_ideas(agent: AgentContext, ideas: tuple[ev.Proposal, ...]) -> None:
    """The first ideas are the swarm's reading, so the agents begin with the code that the lead was shown."""
    state = agent.state
    if ideas and state.plan.lists_ideas:
        looks = tuple(each.look for each in await _hot_code(agent)) if state.lead_decision is None else ()
        event = ev.ReadingEnded(ideas=ideas, looks=(looks,)) if looks else ev.Proposed(ideas=ideas)
        await agent.run.log.append(event, agent.name)


async def _hot_code(agent: AgentContext) -> list[Excerpt]:
    latest, files = agent.state.latest_profile, await agent.files_of(agent.state.start_snapshot)
    return hot_code(latest.profile, files, _CODE_CHARACTERS) if latest and latest.profile else []


async def _code(agent: AgentContext) -> str:
    """Return the hot code, and then as much of the other editable files as fits."""
    files, hot = await agent.files_of(agent.state.start_snapshot), await _hot_code(agent)
    texts = [(path, "".join(lines_of(files[path][0])[lines.start : lines.stop])) for path, lines in hot]
    texts += [(path, "".join(lines_of(content))) for path, (content, _) in files.items() if path not in dict(hot)]
    code = "\n".join(f"## {path}\n{text}" for path, text in texts)
    return code[:_CODE_CHARACTERS].encode(errors="replace").decode()


async def _until_due(agent: AgentContext) -> None:
    """Wait until the lead's interval has passed and there is news. A group that stalls shortens the interval."""
    state, log = agent.state, agent.run.log
    if not (last := state.lead_decision):
        return
    interval, stalled = state.plan.lead_every, {number for number in state.groups if state.has_stalled(number)}

    def newly_stalled(state: RunState) -> bool:
        return any(group.moved_at > last.seq for group in state.groups.values()) or any(
            map(state.has_stalled, state.groups.keys() - stalled)
        )

    await anyio.sleep(last.time + interval / 6 - time.time())
    with anyio.move_on_after(last.time + interval - time.time()):
        await log.until(newly_stalled)
    await log.until(
        lambda state: any(group.board and group.board[-1].seq > last.seq for group in state.groups.values())
    )


def _prompt(spec: Spec) -> str:
    template = Template(Path(__file__).with_name("lead.md").read_text(encoding="utf-8"))
    return template.substitute(
        name=spec.name, description=spec.description, goal=spec.metric.goal, metric=spec.metric.name
    )


async def _report(agent: AgentContext) -> str:
    """Return the message from which the lead decides: the champion, the time left and each group's board."""
    state = agent.state
    left = max(search_time(state) - (time.time() - state.clock_began), 0)
    champion = state.champion.snapshot
    parts = [
        f"The champion is {champion[:SHORT_ID]}, with dev score {state.dev_score(champion)}. {left:.0f} s are left."
    ]
    if (latest := state.latest_profile) and latest.profile:
        parts.append(f"The profile of snapshot {latest.snapshot[:SHORT_ID]}. {show_profile(latest.profile)}")
    if state.lead_decision is None:
        parts += [f"Open the run: give each group its direction, and list ideas. The code:\n{await _code(agent)}"]
    elif state.lead_decision.assessment:
        parts += [f"You last said: {state.lead_decision.assessment}"]
    if state.ideas.listed:
        parts.append("\n".join(["# Ideas", *show_ideas(state.ideas.listed, _IDEA_CHARACTERS)]))
    for number, group in state.groups.items():
        own = [entry for entry in group.board[-300:] if not entry.relayed and entry.kind != "direction"]
        stalled = state.has_stalled(number) or group.moved_at > (state.lead_decision.seq if state.lead_decision else 0)
        mark = " (stalled)" if stalled else ""
        parts += [
            f"# Group {number}{mark}: {group.direction}\n"
            f"Its best dev score is {group.score}, and {group.since_gain} evaluations since brought no gain.\n"
            + digest(own, max(min(_BOARD_CHARACTERS // len(state.groups), 4000), 400), numbered=True)
        ]
    return "\n\n".join(parts)
