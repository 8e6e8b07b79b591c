"""Defines the `compare` tool, which has a verifier look for inputs on which an agent's code and the baseline differ."""

import ast

from evidence_board.results.behaviour import show_behaviour, show_witness
from evidence_board.state.board import SHORT_ID
from evidence_board.state.witnesses import LONGEST_PROGRAM
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.outcomes import tell_doubts
from worker.tools.tool import Output, Tool


class Compare(Tool):
    """Look for inputs on which your files and the baseline behave differently. `program` is optional Python that calls
    the public API: its calls are varied too, for you and for all later submissions."""

    program: str = ""

    async def run(self, workspace: Workspace) -> Output:
        agent, state = workspace.agent, workspace.agent.state
        if "behaviour" not in state.plan.analyses:
            raise ToolError("this task's own judge decides what is right, so use `evaluate`")
        if fault := fault_of_program(self.program):
            raise ToolError(fault)
        files = (await workspace.capture()).files
        snapshot = (await agent.request_analysis("behaviour", files, program=self.program)).snapshot
        if snapshot == state.task.baseline:
            kept = " The program is kept." if self.program else ""
            return Output(f"Your files are the baseline, so there is nothing to compare yet.{kept}")
        await agent.run.log.until(lambda _: snapshot not in state.witnesses.requested_at or state.stopping)
        behaviour = state.behaviour_of(snapshot)
        if state.stopping or snapshot in state.witnesses.errors or behaviour is None:
            raise ToolError(f"nothing was compared: {state.witnesses.errors.get(snapshot, 'the run has stopped')}")
        lines = [f"Snapshot {snapshot[:SHORT_ID]}: {show_behaviour(behaviour)}", behaviour.why_none]
        lines += [f"{each.name} would refuse it:\n{show_witness(each)}" for each in behaviour.refusals]
        text = "\n".join(filter(None, [*lines, *tell_doubts(behaviour)]))
        return Output(text, evidence="failure" if behaviour.refusals else None)


def fault_of_program(program: str) -> str:
    """Say why the program cannot be kept, if it cannot."""
    if len(program) > LONGEST_PROGRAM:
        return f"the program has {len(program):,} characters; keep it to {LONGEST_PROGRAM:,}"
    try:
        ast.parse(program)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as problem:
        return f"`program` must be the text of a Python program: {problem}"
    return ""
