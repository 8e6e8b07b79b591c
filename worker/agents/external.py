"""The outside agent: another program's command line, confined to a desk, with the network and a line to its host."""

import json
import math
import os
import shlex
import sys
from pathlib import Path

from evidence_board import events as ev
from evidence_board.beats import EVERY, MISSED, next_beat
from evidence_board.concurrency import task_group
from tasks.errors import TaskError
from tasks.files import Files, scratch, write_files
from tasks.sandbox.client import describe_failure, tail
from tasks.sandbox.messages import Launch
from worker.agents import prompts
from worker.outside import command
from worker.outside.line import open_line
from worker.outside.reach import find_reach
from worker.outside.service import SWARM_TOOLS, Service
from worker.seat import Fatal, GiveUp, Seat
from worker.site import Site
from worker.tools.desk import Desk, open_desk

MEMORY = 8 * 2**30
_UNTIL_THE_RUN_ENDS = 10.0**9


class ExternalAgents:
    def __init__(self, site: Site, agent: ev.Outsider) -> None:
        self._site, self._command = site, agent.command
        try:
            self._reach = find_reach(agent, site.log.connection.access.secrets)
        except TaskError as problem:
            raise Fatal(str(problem)) from None

    async def work(self, seat: Seat) -> None:
        """When the command ends it is started again, for as long as that brings a new snapshot."""
        async with open_desk(seat) as desk, open_line(Service(desk, SWARM_TOOLS)) as line:
            self._furnish(desk, line)
            while True:
                tried = len(seat.tried)
                if not (end := await self._run_while_coordinated(desk)):
                    continue
                problem, said = end
                if len(seat.tried) == tried and (problem or not tried):
                    raise GiveUp(f"its command {problem or 'ended with nothing evaluated'}. Its output ends: {said}")
                if len(seat.tried) == tried or seat.state.evaluations_left <= 0:
                    return

    def _furnish(self, desk: Desk, line: str) -> None:
        folder = desk.folder / "bin"
        start = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", str(folder / "command.py")])} "$@"\n'
        config = {"mcpServers": {"waggle": {"command": str(folder / "waggle"), "args": ["mcp"]}}}
        files: Files = {
            "waggle": (start.encode(), True),
            "command.py": (Path(command.__file__).read_bytes(), False),
            "line": (line.encode(), False),
            "mcp.json": (json.dumps(config).encode(), False),
        }
        write_files(folder, files)
        for path in set(self._reach.writable):
            if path.is_relative_to(Path.home()) and not any(map(path.parent.is_relative_to, self._reach.writable)):
                link = desk.folder / "home" / path.relative_to(Path.home())
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    async def _run_while_coordinated(self, desk: Desk) -> tuple[str | None, str] | None:
        """No grant holds its spending back, so it is ended with the coordinator. Then None, once that is back."""
        log, end = self._site.log, None

        async def watch() -> None:
            while await next_beat(log.connection, log.run, MISSED * EVERY):
                pass
            tasks.cancel_scope.cancel()

        async with task_group() as tasks:
            tasks.start_soon(watch)
            end = await self._run(desk)
            tasks.cancel_scope.cancel()
        if end is None:
            await next_beat(log.connection, log.run, math.inf)
        return end

    async def _run(self, desk: Desk) -> tuple[str | None, str]:
        """What went wrong, if anything, and the end of what it printed."""
        reach, folder = self._reach, desk.folder / "bin"
        env = desk.variables() | reach.variables
        env["PATH"] = ":".join([str(folder), env["PATH"], *reach.path])
        env |= {"WAGGLE_PROMPT": prompts.for_outsiders(desk, True), "WAGGLE_MCP_CONFIG": str(folder / "mcp.json")}
        confinement = desk.confinement(list(map(Path.resolve, reach.writable)), [folder, *reach.readable])
        with scratch(desk.folder) as place:
            launch = Launch(
                f"exec 2>&1\n{self._command}",
                str(desk.work),
                env,
                stdout=str(place / "printed"),
                stderr=os.devnull,
                timeout=_UNTIL_THE_RUN_ENDS,
                memory=max(MEMORY, self._site.task.spec.run.memory),
                confinement=confinement and confinement._replace(network=True),
            )
            problem, said = describe_failure(launch, await self._site.launchers.run(launch)), tail(launch.stdout, 8000)
        for name, secret in reach.variables.items():
            said = said.replace(secret, f"[{name}]") if secret else said
        return problem, said[-1000:] or "(nothing)"
