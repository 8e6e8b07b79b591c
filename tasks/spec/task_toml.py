"""Defines the format of task.toml."""

import os
import re
import shlex
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from tasks.measure.base import Measure
from tasks.measure.registry import MEASURES, find_measure
from tasks.measure.reports import READERS
from tasks.spec.old_suites import upgraded
from tasks.units import AnyCase, Duration, Share, Size, Strings, parse_size

MAX_BENCHMARKS = 10_000
USUAL_SLOWDOWN = 0.1
"""Less memory may cost this share of the time, unless the user says otherwise."""


class Bound(NamedTuple):
    """One entry of [limits]. If it is relative, its value is a multiple of the baseline's."""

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


def _names(names: tuple[str, ...]) -> tuple[str, ...]:
    if not all(name.strip() for name in names):
        raise ValueError("has an empty name; write a witness's or a function's, such as \"lib.parse\"")
    return names


def _patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        try:
            if re.search(pattern, "") and re.search(pattern, "result 1"):
                raise ValueError(
                    f'{pattern!r} matches every line; write a part of the lines that vary, such as "^took "'
                )
        except re.error as problem:
            raise ValueError(f"{pattern!r} is not a regular expression ({problem}); put \\ before ( [ * + ?") from None
    return patterns


def _benchmarks(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > MAX_BENCHMARKS or len(set(names)) < len(names):
        raise ValueError(f"name at most {MAX_BENCHMARKS:,} benchmarks, each once")
    return names


def _report(kind: str) -> str:
    cure = r"write a regular expression with a group for the time, such as '(?P<name>\w+): (?P<time>[\d.]+)'"
    try:
        if kind in READERS or "time" in re.compile(kind).groupindex:
            return kind
    except re.error as problem:
        raise ValueError(f"is not a regular expression ({problem}); {cure}") from None
    raise ValueError(cure)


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
    report: Annotated[str, AfterValidator(_report)] = "printed"
    noisy: bool | None = None
    min_gain: Annotated[float, Field(ge=0, lt=1)] | None = None
    max_loss: Annotated[float, Field(ge=0)] | None = None
    aggregate: Annotated[Literal["mean", "geomean"], AnyCase] = "mean"
    peak_memory: bool = False
    max_slowdown: Share = USUAL_SLOWDOWN

    @model_validator(mode="after")
    def _memory_has_time_as_its_limit(self) -> Self:
        if self.peak_memory and not (self.measure.is_a_time and self.goal == "minimize"):
            raise ValueError('has peak_memory, which needs goal = "minimize", and a clock as its source, for the limit')
        if not self.peak_memory and self.max_slowdown != USUAL_SLOWDOWN:
            raise ValueError("has max_slowdown, which is the limit for peak_memory = true; remove it")
        if not self.max_slowdown:
            raise ValueError('has max_slowdown = 0, which no measurement can show; write one such as "2%"')
        return self

    @model_validator(mode="after")
    def _a_clock_is_noisy(self) -> Self:
        if self.measure.is_a_time and self.noisy is False:
            raise ValueError("has a clock as its source, and a clock is always noisy; remove noisy = false")
        if self.max_loss is not None and not (self.measure.is_a_time or self.noisy):
            raise ValueError("has max_loss, which only the paired test applies; set noisy = true")
        return self

    @property
    def measure(self) -> Measure:
        return find_measure(self.source)

    @property
    def is_a_time(self) -> bool:
        """Return whether the score is one. Runs whose score is their memory are timed too."""
        return self.measure.is_a_time and not self.peak_memory

    def margin(self, noisy: bool) -> float:
        """Return the share of the reference score that a gain must exceed."""
        if self.min_gain is not None:
            return self.min_gain
        return 0.01 if noisy else 0.0


class Run(Table):
    command: Text
    folder: Annotated[str, AfterValidator(lambda folder: folder and _glob(folder))] = ""
    shell: Literal["sh", "bash"] = "sh"
    status_is_output: bool = False
    timeout: Duration = 30.0
    memory: Annotated[Size, AfterValidator(_enough_memory)] = 2_000_000_000
    setup: Text | None = None
    build: Text | None = None
    check: Text | Literal[""] | None = None
    format: Text | None = None
    lint: Text | None = None
    profile: Text | bool = True
    build_timeout: Duration = 600.0
    python: Text | None = None
    readable: Strings = ()
    env: dict[str, str] = {}
    pass_env: Strings = ()
    devices: Strings = ()

    @property
    def variables(self) -> dict[str, str]:
        """Return what `env` and `pass_env` give the commands on this machine."""
        return {name: os.environ[name] for name in self.pass_env if name in os.environ} | self.env

    def in_its_shell(self, command: str) -> str:
        """Return a line for /bin/sh that has the task's shell run the command."""
        return command if self.shell == "sh" else f"exec {self.shell} -c {shlex.quote(command)}"

    def from_the_top(self, command: str) -> str:
        """Return a line for /bin/sh that runs the command as the task means it, from the top of the workspace."""
        enter = f"cd {shlex.quote(f'./{self.folder}')} || exit\n" if self.folder else ""
        return enter + self.in_its_shell(command)

    @property
    def build_memory(self) -> int:
        return max(self.memory, 8 * 2**30)


class Plan(Table):
    """How one benchmark of a suite is run."""

    rounds: Annotated[int, Field(ge=1)] = 1
    iterations: Annotated[int, Field(ge=0)] = 1
    compared: bool = True
    env: dict[str, str] = {}


class Judge(Table):
    command: Text | None = None
    same_output: bool = False
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.0
    absolute_tolerance: Annotated[float, Field(ge=0)] = 0.0
    ignore_lines: Annotated[Strings, AfterValidator(_patterns)] = ()
    accept: Annotated[Strings, AfterValidator(_names)] = ()
    benchmarks: Annotated[Strings, AfterValidator(_benchmarks)] = ()
    plans: dict[str, Plan] = {}
    cases: Text | None = None
    confine_cases: bool = False
    count: Annotated[int, Field(ge=1, le=10_000)] | None = None
    inputs: Annotated[str, AfterValidator(_glob)] | None = None
    fresh_data: bool = False
    python: Text | None = None
    timeout: Duration = 120.0
    trust: Annotated[Literal["full", "weak"], AnyCase] = "full"

    @model_validator(mode="after")
    def _one_way_of_each(self) -> Self:
        if (self.command is not None) == self.same_output:
            raise ValueError("needs exactly one way to judge; give either command or same_output = true")
        if self.cases and self.inputs:
            raise ValueError("has both cases and inputs; keep one")
        if self.confine_cases and not self.cases:
            raise ValueError("has confine_cases, but no cases to confine; remove it")
        if self.benchmarks and (self.cases or self.inputs or self.count):
            raise ValueError("has benchmarks, which are its cases; remove cases, inputs and count")
        if self.plans and (unplanned := [name for name in self.benchmarks if name not in self.plans]):
            raise ValueError(f"has no plan for the benchmark {unplanned[0]!r}; add one under [judge.plans]")
        if self.fresh_data and not self.command:
            raise ValueError("has fresh_data, but no command to draw it; give cases or inputs instead")
        if self.command and self.is_lenient:
            raise ValueError("has a tolerance or ignore_lines, which only same_output applies; remove them")
        if self.command and self.accept:
            raise ValueError("has accept, but its command alone decides what is right; remove it")
        return self

    def variables_of(self, benchmark: str) -> dict[str, str]:
        """Return what tells a suite's command which benchmark to run, and how."""
        variables = {"WAGGLE_BENCHMARK": benchmark} if self.benchmarks else {}
        if not (plan := self.plans.get(benchmark)):
            return variables
        variables |= {"WAGGLE_ROUNDS": str(plan.rounds), "WAGGLE_ITERATIONS": str(plan.iterations), **plan.env}
        return variables if plan.compared else variables | {"WAGGLE_UNCOMPARED": "1"}

    @property
    def uncompared(self) -> list[str]:
        return [name for name in self.benchmarks if name in self.plans and not self.plans[name].compared]

    @property
    def is_lenient(self) -> bool:
        return bool(self.tolerance or self.absolute_tolerance or self.ignore_lines)


class Since(Table):
    """What a search of the history has found. Each figure is the share by which the score has grown."""

    revision: Name
    overall: Annotated[float, Field(gt=-1)]
    lost: Annotated[float, Field(gt=0)]


class Spec(Table):
    format: Literal[1] = 1
    name: Name
    description: Text
    editable: Annotated[Strings, AfterValidator(_globs)]
    evolve_blocks: bool = False
    patch_prefix: Annotated[str, AfterValidator(lambda folder: folder and _glob(folder))] = ""
    repository: Annotated[str, AfterValidator(_repository)] | None = None
    commit: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{7,64}$")] | None = None
    prove: Text | None = None
    workload: Text | None = None
    directions: Annotated[Strings, AfterValidator(_directions)] = ()
    metric: Metric
    run: Run
    judge: Judge
    since: Since | None = None
    limits: dict[str, Annotated[str, AfterValidator(_checked_bound)]] = {}

    _upgraded = model_validator(mode="before")(upgraded)

    @model_validator(mode="after")
    def _something_gives_the_score(self) -> Self:
        if self.judge.same_output and self.metric.measure.needs_judge_score:
            raise ValueError('same_output gives no score; set [metric] source = "wall_time" or "cpu_time"')
        if self.run.status_is_output and (not self.judge.same_output or self.metric.measure.times_calls):
            raise ValueError("status_is_output needs same_output, and a whole command that is timed; remove it")
        if self.metric.measure.times_calls and not (self.holds_out_cases or self.judge.benchmarks):
            raise ValueError('source = "call_time" needs an input for each call; give [judge] cases or inputs')
        return self

    def with_env(self, env: dict[str, str]) -> Self:
        return self.model_copy(update={"run": self.run.model_copy(update={"env": env})})

    @property
    def can_be_profiled(self) -> bool:
        return isinstance(self.run.profile, str) or (self.run.profile and self.metric.is_a_time)

    @property
    def holds_out_cases(self) -> bool:
        return bool(self.judge.cases or self.judge.inputs)

    @property
    def holds_out_data(self) -> bool:
        """Return whether a verdict rests on data that agents do not see: other cases, or what the judge draws."""
        return self.holds_out_cases or self.judge.fresh_data
