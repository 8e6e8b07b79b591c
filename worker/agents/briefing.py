"""Composes what an agent is told. The templates are text files in `worker/harness`, or come from the run's profile."""

from string import Template

from evidence_board.events import Harness
from evidence_board.results.profiles import show_profile
from evidence_board.state.board import SHORT_ID, digest, show
from tasks.fs.stand_ins import regular_files
from tasks.spec.load import Task
from tasks.spec.task_toml import Spec
from worker.agents.situation import what_is_left, what_proof_takes
from worker.harness.prompts import prompt
from worker.runtime.workspace import Workspace
from worker.tools.ideas import deal, tell_list

CARRY_ON = "The run is not over. Use the tools to find the next gain or, if you see none, `retire`."
NO_EVALUATIONS = "The run has no evaluations left. If you have a gain that is not submitted, submit it now."

_ON_IDEAS = (
    "Each idea is tried by one agent, so write none that another has. Before you write one of your own, `propose` it "
    "with `claim`. After `submit` you get the next that is open, and go on from your files as they are. "
    "Your group's direction is for when you have no idea from the list."
)

_FILES_NAMED = 40
_DEAD_ENDS_NAMED = 8


def system(spec: Spec, profile: Harness | None = None) -> str:
    """Return the system prompt. It is the same for every agent of the run, so that they share the provider's cache."""
    run = spec.run
    steps = {
        "Set up by": run.setup != run.build and run.setup,
        "Built by": run.build,
        "Run by": run.command,
        "A submission must pass": run.check,
    }
    rules = [f"{step}: `{command}`" for step, command in steps.items() if command]
    if run.folder:
        rules.append(f"These start in {run.folder}/. Your shell and your paths start at the top, so `cd` there first.")
    if spec.metric.measure.times_calls and not spec.judge.benchmarks:
        rules.append(
            "Each file of a case is one call's input. A Python driver that you run yourself prints their times."
        )
    if spec.judge.same_output:
        rules.append(
            "A submission must behave as the baseline does on varied calls and inputs too. `compare` runs that check "
            "on your files, so write no fuzzer of your own."
        )
    if spec.metric.peak_memory:
        most = f"{100 * spec.metric.max_slowdown:g}%"
        rules.append(
            f"Limit: a submission that saves memory is refused unless its time is within {most} of the baseline's."
        )
    if spec.evolve_blocks:
        rules.append("In a file with EVOLVE-BLOCK markers, only the lines between them may change.")
    if spec.repository:
        rules.append(f"`read` opens issue://N and pr://N of {spec.repository}.")
    rules += [f"Limit: {name} {bound}" for name, bound in spec.limits.items()]
    return Template(prompt(profile, "system")).substitute(
        name=spec.name,
        description=spec.description,
        goal=spec.metric.goal,
        metric=spec.metric.name,
        editable=", ".join(spec.editable),
        commands="\n".join([*rules, f"It may take {run.timeout:g} s for each case."]),
    )


async def opening(workspace: Workspace, knows_the_profile: bool = False) -> str:
    """Return the first message of a conversation, which deals the agent an idea.

    It shows the board, so the entries so far count as read.
    """
    agent = workspace.agent
    await deal(agent)
    agent.news()
    return Template(prompt(agent.state.plan.harness, "opening")).substitute(
        agent=agent.name,
        group=agent.group_number,
        direction=agent.direction,
        files=_files(agent.run.task),
        facts=facts(workspace, knows_the_profile),
        board=digest(agent.group.board[-500:]) or "(empty)",
    )


def _files(task: Task) -> str:
    """List the editable files, the longest if they are too many, and then the top of the folder."""
    lengths = {name: content.count(b"\n") for name, (content, _) in task.baseline.items()}
    named = sorted(sorted(lengths, key=lengths.__getitem__, reverse=True)[:_FILES_NAMED])
    editable = _some([f"{name} ({lengths[name]})" for name in named], len(lengths))
    others = [name for name in regular_files(task.workspace) if name not in lengths and not name.startswith(".")]
    tops = sorted({"".join(name.partition("/")[:2]) for name in others})
    rest = f". Others: {_some(tops[:_FILES_NAMED], len(tops))}" if tops else ""
    return f"editable, with their lines: {editable}{rest}"


def _some(names: list[str], total: int) -> str:
    return ", ".join(names) + (f", and {total - len(names)} more" if total > len(names) else "")


def facts(workspace: Workspace, knows_the_profile: bool = False) -> str:
    """Return where the agent stands: its snapshot, the profile, the scores, what is left, hints, ideas and its plan."""
    state = workspace.agent.state

    def scored(snapshot: str) -> str:
        score = state.dev_score(snapshot)
        return f"{snapshot[:SHORT_ID]} ({'not evaluated' if score is None else f'dev score {score:.8g}'})"

    group = workspace.agent.group
    edits = ", and your edits since" if workspace.has_called_a_tool else ""
    lines = [
        f"Your folder holds snapshot {scored(workspace.parent)}{edits}.",
        f"Your group's best is {scored(group.best)}. The champion is {scored(state.champion.snapshot)}.",
        f"{what_is_left(workspace.agent)} {what_proof_takes(state)}",
    ]
    if (latest := state.latest_profile) and latest.profile and not knows_the_profile:
        lines.insert(0, f"The profile of snapshot {latest.snapshot[:SHORT_ID]}. {show_profile(latest.profile)}\n")
    if group.direction != state.plan.directions[workspace.agent.group_number - 1]:
        lines.append(f"The lead's direction for your group: {group.direction}")
    lines += [f"Your background command {n} is `{each.command[:60]}`." for n, each in workspace.background.items()]
    lines += map(show, workspace.agent.group.hints)
    if dead_ends := list(state.dead_ends)[-_DEAD_ENDS_NAMED:]:
        lines += ["The swarm's latest dead ends; board://dead-ends has all:", *(show(each, 200) for each in dead_ends)]
    if state.plan.lists_ideas:
        lines += [*tell_list(workspace), _ON_IDEAS]
    return "\n".join(
        lines + [f"Your plan, step {number}: {step}" for number, step in enumerate(workspace.todo, start=1)]
    )
