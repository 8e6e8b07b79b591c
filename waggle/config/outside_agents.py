"""Reads the settings about outside agents, which no budget covers."""

from evidence_board.events import OutsideAgent
from evidence_board.state.board import counted
from waggle.config.settings import Settings
from waggle.console import note, warn
from waggle.errors import BadInput


def choose_outside_agent(settings: Settings) -> OutsideAgent | None:
    env, folders, readable = settings.agent_env, settings.agent_folder, settings.agent_readable
    if not settings.has_outside_agents:
        if env or folders or readable:
            raise BadInput("--agent-env, --agent-folder and --agent-readable need --agent or --agent-command; add one.")
        return None
    if sum(map(bool, (settings.model, settings.agent, settings.agent_command))) > 1:
        raise BadInput("the agents are either --model, --agent or --agent-command; give only one.")
    if settings.budget is not None and not settings.lead_model:
        raise BadInput(f"--budget cannot cover {_flag(settings)}, whose cost Waggle never sees; bound it with --time.")
    command, assistant = settings.agent_command or "", settings.agent or ""
    return OutsideAgent(command=command, assistant=assistant, env=env, folders=folders, readable=readable)


def with_few_agents(settings: Settings) -> Settings:
    """Each outside agent costs an unknown sum, or a part of a subscription's limit. So one is the default."""
    sizes = {"groups", "group_size"} - settings.model_fields_set
    settings = settings.model_copy(update=dict.fromkeys(sizes, 1))
    if settings.agent:
        note(
            f"Plan: {counted(settings.groups, 'group')} of {settings.group_size}; --groups and --group-size change "
            f"that. No budget covers --agent {settings.agent}: each draws on your login's limits until --time is up."
        )
    else:
        warn(
            "the cost of --agent-command is unknown, and no budget covers it; it runs until --time or --max-evaluations"
        )
    return settings


def _flag(settings: Settings) -> str:
    return "--agent" if settings.agent else "--agent-command"
