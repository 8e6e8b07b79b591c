"""Runs an assistant as an agent. It reaches its workspace only through our tools, whose commands have no login."""

from evidence_board import events as ev
from tasks.errors import TaskError
from tasks.sandbox.environment import readable_paths
from worker.agents.outside.assistants.installed import find_installed
from worker.agents.outside.assistants.start import work_with
from worker.agents.outside.loop import UNTIL_THE_RUN_ENDS, keep_starting
from worker.agents.outside.tool_server import ASSISTANT_TOOLS, ToolServer
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import Fatal
from worker.runtime.run_context import RunContext
from worker.runtime.workspace import open_workspace
from worker.tools.toolbox import offered


class AssistantAgents:
    """Runs the agents of one run on one host."""

    def __init__(self, run: RunContext, outside: ev.OutsideAgent) -> None:
        self._sandbox = run.environment.sandbox
        try:
            self._installed = find_installed(outside, run.log.connection.access.secrets)
            self._installed.refuse_sharing(readable_paths(run.task.spec.run), run.task.spec.run.pass_env)
        except TaskError as problem:
            raise Fatal(str(problem)) from None

    async def work(self, agent: AgentContext) -> None:
        server = ToolServer(offered(ASSISTANT_TOOLS, agent.state.plan))

        async def start() -> tuple[str | None, str]:
            async with server.as_mcp() as tools:
                ending = await work_with(self._installed, self._sandbox, tools, UNTIL_THE_RUN_ENDS)
            return ending.problem, ending.last_words

        async with open_workspace(agent) as workspace:
            server.open(workspace)
            await keep_starting(agent, self._installed.assistant.title, start)
