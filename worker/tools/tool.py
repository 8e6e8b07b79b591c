"""What a tool is: its arguments as a model, its description as the docstring, and a way to run."""

import inspect
from abc import abstractmethod
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import GenerateJsonSchema

from worker.tools.desk import Desk


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class _WithoutTitles(GenerateJsonSchema):
    """Every request pays for the schema."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Tool(Arguments):
    @abstractmethod
    async def run(self, desk: Desk) -> str: ...

    @classmethod
    def description(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        schema = cls.model_json_schema(schema_generator=_WithoutTitles)
        return {key: value for key, value in schema.items() if key not in ("title", "description")}
