"""Tells an outside agent its task, its folder and the commands that it has."""

from pathlib import Path

from worker.agents.briefing import opening, system
from worker.agents.outside import command
from worker.runtime.workspace import Workspace


async def for_outside_agent(workspace: Workspace, folder: Path, has_commands: bool = False) -> str:
    """Return the whole prompt for an outside agent or a guest. With `has_commands`, list the `waggle` commands too."""
    rules = "\n".join(line for line in system(workspace.agent.run.task.spec).split("\n") if "obs://" not in line)
    place = f"Your folder is {folder}. Only what you change there counts."
    commands = ""
    if has_commands:
        lines = (command.__doc__ or "").partition("\n\n")[2].splitlines(keepends=True)
        if "behaviour" not in workspace.agent.state.plan.analyses:
            lines = [line for line in lines if not line.startswith("waggle compare")]
        if not workspace.agent.state.plan.lists_ideas:
            lines = [line for line in lines if not line.startswith(("waggle claim", "waggle propose"))]
        commands = "".join(["Without MCP, the swarm's tools are shell commands:\n", *lines])
    return "\n".join([rules, "# You", "", place, commands, await opening(workspace)]).replace("\0", "")
