"""Defines the `task` tool, which starts subagents, and the `answer` tool, with which each of them ends."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from pydantic import Field

from evidence_board.concurrency import map_concurrently
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.tool import Output, Tool

MAX_PER_CALL = 4
"""One `task` call starts at most this many subagents."""
MAX_SUBAGENTS = 8
"""One call by an agent leads to at most this many subagents, counting those that subagents start."""
DEPTH = 2
"""Subagents nest at most this deep."""
MAX_SCHEMA, MAX_ANSWER = 4000, 8000
# The host validates the answers. These keywords could make it fetch a URL, or match a pattern for ever.
_UNSAFE = {"$ref", "$dynamicRef", "$recursiveRef", "pattern", "patternProperties"}
# In every draft, only these others map free names to schemas. A name there is no keyword, even if it is "properties".
_KEYED_BY_NAME = {"properties", "dependentSchemas", "dependencies", "$defs", "definitions"}


class Delegate(Tool):
    """Run helpers in parallel, one for each prompt. Each has a fresh context and its own copy of your editable files,
    and cannot submit. It returns an object that fits the JSON Schema `returns`. For its code, ask for a snapshot's
    id."""

    prompts: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=8000)]], Field(min_length=1, max_length=MAX_PER_CALL)
    ]
    returns: dict[str, Any]

    async def run(self, workspace: Workspace) -> Output:
        assert workspace.subagents
        _check(self.returns)
        subagents, files = workspace.subagents.take(len(self.prompts)), (await workspace.capture()).files

        async def ask(prompt: str) -> object:
            return await subagents.run(prompt, self.returns, files, workspace.parent)

        return Output(
            json.dumps(await map_concurrently(ask, self.prompts, MAX_PER_CALL), ensure_ascii=False), ends_a_step=True
        )


def answer_tool(schema: dict[str, Any], answers: list[object]) -> type[Tool]:
    """Return a tool that accepts a result that fits the schema, and appends it to `answers`."""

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
    """Yield the keys of the schema at every depth, except for those that are names, such as a property's."""
    if isinstance(schema, list):
        for item in schema:
            yield from _keywords(item)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            yield key
            if key in _KEYED_BY_NAME and isinstance(value, dict):
                yield from _keywords(list(value.values()))
            else:
                yield from _keywords(value)
