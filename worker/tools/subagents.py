"""The tools of subagents: `task`, which starts helpers, and `answer`, with which each of them ends."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from pydantic import Field

from evidence_board.concurrency import map_concurrently
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.tool import Output, Tool

AT_ONCE, IN_ALL, DEPTH = 4, 8, 2
"""Helpers of one call; of one call of an agent's, with the helpers' own; and how deep they go."""
MAX_SCHEMA, MAX_ANSWER = 4000, 8000
# The host checks the answers. These could make it fetch a URL, or match for ever.
_UNSAFE = {"$ref", "$dynamicRef", "pattern", "patternProperties"}


class Delegate(Tool):
    """Run helpers in parallel, one for each prompt. Each has a fresh context and its own copy of your editable files,
    and cannot submit. It returns an object that fits the JSON Schema `returns`. For its code, ask for a snapshot's
    id."""

    prompts: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=8000)]], Field(min_length=1, max_length=AT_ONCE)
    ]
    returns: dict[str, Any]

    async def run(self, workspace: Workspace) -> Output:
        assert workspace.subagents
        _check(self.returns)
        subagents, files = workspace.subagents.take(len(self.prompts)), (await workspace.capture()).files

        async def ask(prompt: str) -> object:
            return await subagents.run(prompt, self.returns, files, workspace.parent)

        return Output(
            json.dumps(await map_concurrently(ask, self.prompts, AT_ONCE), ensure_ascii=False), ends_a_step=True
        )


def answer_tool(schema: dict[str, Any], answers: list[object]) -> type[Tool]:
    class Answer(Tool):
        """End your work, with its result."""

        result: Any

        @classmethod
        def parameters(cls) -> dict[str, Any]:
            return {"type": "object", "properties": {"result": schema}, "required": ["result"]}

        async def run(self, workspace: Workspace) -> Output:
            if len(json.dumps(self.result)) > MAX_ANSWER:
                raise ToolError(f"the result has more than {MAX_ANSWER:,} characters; shorten it")
            if fault := best_match(Draft202012Validator(schema).iter_errors(self.result)):
                raise ToolError(f"the result does not fit its schema at {fault.json_path}: {fault.message[:300]}")
            answers.append(self.result)
            return Output("Taken.")

    return Answer


def _check(schema: dict[str, Any]) -> None:
    if len(json.dumps(schema)) > MAX_SCHEMA or _UNSAFE.intersection(_keywords(schema)):
        raise ToolError(f"`returns` has at most {MAX_SCHEMA:,} characters, and none of {', '.join(sorted(_UNSAFE))}")
    try:
        Draft202012Validator.check_schema(schema)
    except (SchemaError, RecursionError) as problem:
        raise ToolError(f"`returns` is not a JSON Schema: {str(problem).partition(chr(10))[0][:300]}") from None


def _keywords(schema: object) -> Iterator[str]:
    """The name of a property is none."""
    for key, value in (
        schema.items() if isinstance(schema, dict) else enumerate(schema if isinstance(schema, list) else ())
    ):
        yield str(key)
        yield from _keywords(list(value.values()) if key == "properties" and isinstance(value, dict) else value)
