"""Describes a tool's arguments to a model, and reads the arguments that it writes."""

import inspect
import json
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import NullableSchema, WithDefaultSchema

from evidence_board.transcripts import Call


class _Terse(GenerateJsonSchema):
    """Leaves titles, defaults and null types out of a JSON Schema, since every request pays for its tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def description(cls) -> str:
        """Return the description that a model is sent, which is the subclass's docstring on one line."""
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """Return the JSON Schema of the arguments, as a model is sent it."""
        schema = cls.model_json_schema(schema_generator=_Terse)
        return {key: value for key, value in schema.items() if key not in ("title", "description")}


def show_faults(problem: ValidationError) -> str:
    """Describe the first few validation errors in one line, for the model to correct."""
    errors = problem.errors()[:5]
    return "; ".join(f"{'.'.join(map(str, error['loc']))[:80] or 'arguments'}: {error['msg']}" for error in errors)


def arguments_of(call: Call) -> dict[str, object]:
    """Return a call's arguments, or an empty dict if they are not a JSON object."""
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}
