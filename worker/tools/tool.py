"""What a tool is: its arguments as a model, its description as the docstring, and a way to run."""

import inspect
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import NullableSchema, WithDefaultSchema

from worker.tools.desk import Desk


@dataclass(frozen=True)
class Log:
    """All that a command printed, of which a result may show only the two ends."""

    command: str
    text: str
    failure: str | None


@dataclass(frozen=True)
class Output:
    text: str
    worked: bool = True
    log: Log | None = None
    """What `text` was made from."""
    preface: str = ""
    score: float | None = None
    ends_a_step: bool = False
    untyped: int = 0
    """Characters that an edit replaced without the model's retyping them."""

    @property
    def whole(self) -> str:
        return self.preface + self.text


class _Terse(GenerateJsonSchema):
    """Every request pays for the schema."""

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
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        schema = cls.model_json_schema(schema_generator=_Terse)
        return {key: value for key, value in schema.items() if key not in ("title", "description")}


class Tool(Arguments):
    @abstractmethod
    async def run(self, desk: Desk) -> Output: ...


def show_faults(problem: ValidationError) -> str:
    errors = problem.errors()[:5]
    return "; ".join(f"{'.'.join(map(str, error['loc']))[:80] or 'arguments'}: {error['msg']}" for error in errors)
