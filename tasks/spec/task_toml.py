"""Defines the format of task.toml."""

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from tasks.measure.base import Measure
from tasks.measure.registry import MEASURES, find_measure
from tasks.units import AnyCase, Duration, Size, Strings, parse_size


class Bound(NamedTuple):
    """A bound is one entry of [limits]. If it is relative, its value is a multiple of the baseline's."""

    at_most: bool
    value: float
    relative: bool


def parse_bound(text: str) -> Bound:
    cure = 'write a bound such as "<= 500MB", ">= 0.9" or "<= 1.05x" (relative to the baseline)'
    match = re.fullmatch(r"\s*(<=|>=)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z×]*)\s*", text.lower())
    if not match:
        raise ValueError(cure)
    sign, number, unit = match.groups()
    relative = unit in ("x", "×")
    try:
        return Bound(sign == "<=", float(number) if relative or not unit else parse_size(number + unit), relative)
    except ValueError:
        raise ValueError(cure) from None


def _checked_bound(text: str) -> str:
    parse_bound(text)
    return text


def _goal(value: object) -> object:
    spellings = {"max": "maximize", "maximise": "maximize", "min": "minimize", "minimise": "minimize"}
    return spellings.get(value, value) if isinstance(value, str) else value


def _glob(pattern: str) -> str:
    path = PurePosixPath(pattern.strip())
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError('write a path or glob that stays inside the folder, such as "src/**/*.py"')
    return str(path)


def _globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    if not patterns:
        raise ValueError("name at least one file")
    return tuple(map(_glob, patterns))


def _directions(directions: tuple[str, ...]) -> tuple[str, ...]:
    if len(directions) > 100 or any(len(direction) > 2000 for direction in directions):
        raise ValueError("give at most 100 directions, of at most 2,000 characters each")
    return directions


def _repository(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]+/(?!\.\.?$)[\w.-]+", name, re.ASCII):
        raise ValueError('write a GitHub repository as "owner/name"')
    return name


def _enough_memory(size: int) -> int:
    if size < 32_000_000:
        raise ValueError('give at least "32MB" (a bare number counts bytes)')
    return size


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50_000)]


if TYPE_CHECKING:
    Source = str
else:
    Source = Literal[tuple(MEASURES)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Metric(Table):
    name: Name
    goal: Annotated[Literal["maximize", "minimize"], BeforeValidator(_goal), AnyCase]
    source: Annotated[Source, AnyCase] = "judge"
    noisy: bool | None = None
    min_gain: Annotated[float, Field(ge=0, lt=1)] | None = None
    aggregate: Annotated[Literal["mean", "geomean"], AnyCase] = "mean"

    @model_validator(mode="after")
    def _a_clock_is_noisy(self) -> Self:
        if self.measure.is_a_time and self.noisy is False:
            raise ValueError("has a clock as its source, and a clock is always noisy; remove noisy = false")
        return self

    @property
    def measure(self) -> Measure:
        return find_measure(self.source)

    def margin(self, noisy: bool) -> float:
        """Return the share of the reference score that a gain must exceed."""
        if self.min_gain is not None:
            return self.min_gain
        return 0.01 if noisy else 0.0


class Run(Table):
    command: Text
    timeout: Duration = 30.0
    memory: Annotated[Size, AfterValidator(_enough_memory)] = 2_000_000_000
    setup: Text | None = None
    build: Text | None = None
    check: Text | None = None
    build_timeout: Duration = 600.0
    python: Text | None = None
    readable: Strings = ()
    env: dict[str, str] = {}
    pass_env: Strings = ()
    devices: Strings = ()


class Judge(Table):
    command: Text | None = None
    same_output: bool = False
    cases: Text | None = None
    count: Annotated[int, Field(ge=1, le=10_000)] | None = None
    inputs: Annotated[str, AfterValidator(_glob)] | None = None
    python: Text | None = None
    timeout: Duration = 120.0
    trust: Annotated[Literal["full", "weak"], AnyCase] = "full"

    @model_validator(mode="after")
    def _one_way_of_each(self) -> Self:
        if (self.command is not None) == self.same_output:
            raise ValueError("needs exactly one way to judge; give either command or same_output = true")
        if self.cases and self.inputs:
            raise ValueError("has both cases and inputs; keep one")
        return self


class Spec(Table):
    format: Literal[1] = 1
    name: Name
    description: Text
    editable: Annotated[Strings, AfterValidator(_globs)]
    evolve_blocks: bool = False
    patch_prefix: Annotated[str, AfterValidator(lambda folder: folder and _glob(folder))] = ""
    repository: Annotated[str, AfterValidator(_repository)] | None = None
    directions: Annotated[Strings, AfterValidator(_directions)] = ()
    metric: Metric
    run: Run
    judge: Judge
    limits: dict[str, Annotated[str, AfterValidator(_checked_bound)]] = {}

    @model_validator(mode="after")
    def _something_gives_the_score(self) -> Self:
        if self.judge.same_output and self.metric.measure.needs_judge_score:
            raise ValueError('same_output gives no score; set [metric] source = "wall_time" or "cpu_time"')
        return self

    @property
    def holds_out_cases(self) -> bool:
        return bool(self.judge.cases or self.judge.inputs)
