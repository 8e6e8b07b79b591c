"""Reads and writes what a project remembers: `[tool.waggle]` in pyproject.toml, or the same keys in waggle.toml.

The file may be a stranger's. So it has no key that names a program or a path outside the sandbox, or passes on one of
the user's variables.
"""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Literal, NamedTuple, Self

import tomlkit
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from tomlkit.exceptions import TOMLKitError

from tasks.spec.toml_errors import explain, nearest, parse_toml
from tasks.units import AnyCase, Strings, parse_duration, parse_share
from waggle.config.flags import flag_name
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import is_a_setting
from waggle.errors import BadInput

OWN, PYPROJECT = "waggle.toml", "pyproject.toml"
MOST_BENCHMARKS = 100
VARIABLES = ("PYTHONPATH", "PYTHONHASHSEED")
"""Any other can stand before a command, where only that command gets it."""
NAME = re.compile(r"\w[\w.-]{0,59}", re.ASCII)
NAME_CURE = "use up to 60 letters, digits, dots and dashes"

Values = dict[str, object]


def _share(text: str) -> str:
    parse_share(text)
    return text


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _variables(given: tuple[str, ...]) -> tuple[str, ...]:
    if not all(map(may_be_remembered, given)):
        raise ValueError(f"write NAME=VALUE for {' or '.join(VARIABLES)}; put any other before the command")
    return given


def may_be_remembered(variable: str) -> bool:
    name, _, value = variable.partition("=")
    return name in VARIABLES and bool(value)


_Share = Annotated[str, AfterValidator(_share)] | None
_Text = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")] | None


class _Shared(BaseModel):
    """These keys hold for all benchmarks at the top, or for one in its table. Each means what its flag does."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    setup: _Text = None
    build: _Text = None
    check: _Text = None
    timeout: Annotated[str, AfterValidator(_duration)] | None = None
    env: Annotated[Strings, AfterValidator(_variables)] = ()
    edit: Strings = ()
    benchmark: Strings = ()
    tolerance: Annotated[float, Field(ge=0, lt=1)] | None = None
    absolute_tolerance: Annotated[float, Field(ge=0)] | None = None
    ignore_lines: Strings = ()
    accept: Strings = ()
    allow_changed_output: bool = False


class Benchmark(_Shared):
    command: _Text = None
    call: _Text = None
    make_input: _Text = None
    record: bool = False
    suite: _Text = None
    times: _Text = None
    inputs: _Text = None
    allow_losses: bool = False

    @model_validator(mode="after")
    def _times_one_thing(self) -> Self:
        if sum(map(bool, (self.command, self.call, self.suite))) != 1:
            raise ValueError("must say what to time; give it one of command, call and suite")
        return self


def _names(benchmarks: dict[str, Benchmark]) -> dict[str, Benchmark]:
    for name in (name for name in benchmarks if not NAME.fullmatch(name)):
        raise ValueError(f"has one named {name[:80]!r}; {NAME_CURE}")
    if len(benchmarks) > MOST_BENCHMARKS:
        raise ValueError(f"has over {MOST_BENCHMARKS}; make a suite of them")
    return benchmarks


class Project(_Shared):
    goal: Annotated[Literal["time", "memory"], AnyCase] | None = None
    within: _Share = None
    max_slowdown: _Share = None
    max_growth: _Share = None
    min_gain: _Share = None
    benchmarks: Annotated[dict[str, Benchmark], AfterValidator(_names)] = {}

    def values_for(self, name: str | None) -> Values:
        """Return the keys that are set, for the benchmark of this name, or else for one that flags describe."""
        own = self.benchmarks[name].model_dump(exclude_unset=True) if name else {}
        return overlaid(self.model_dump(exclude_unset=True, exclude={"benchmarks"}), own)


KEYS = frozenset(Project.model_fields)
WHAT_IS_TIMED = tuple(key for key in Benchmark.model_fields if key not in KEYS)
_ADD_UP = ("accept", "ignore_lines", "env")


class Remembered(NamedTuple):
    file: str
    project: Project


def overlaid(below: Values, above: Values) -> Values:
    """The later value holds, except that accepted differences, ignored lines and variables add up."""
    lists = {key: (below.get(key), above.get(key)) for key in _ADD_UP}
    both = {key: (old, new) for key, (old, new) in lists.items() if isinstance(old, tuple) and isinstance(new, tuple)}
    return below | above | {key: tuple(dict.fromkeys([*old, *new])) for key, (old, new) in both.items()}


def typed_in(options: ProjectOptions) -> Values:
    return {each.name: value for each in fields(options) if (value := getattr(options, each.name)) != each.default}


def read(contents: Mapping[str, bytes], where: str = "") -> Remembered | None:
    """Take the two files by name, as far as they exist. `where` says whose they are, for a message."""
    tables = {name: table for name, content in contents.items() if (table := _table(name, content, where))}
    if len(tables) > 1:
        raise BadInput(f"{where}both {OWN} and [tool.waggle] in {PYPROJECT} describe the project; keep one.")
    for name, table in tables.items():
        try:
            return Remembered(name, Project.model_validate(table))
        except ValidationError as problem:
            raise BadInput(f"{where}{name}: {_explain(problem, name)}") from None
    return None


def _table(name: str, content: bytes, where: str) -> Values:
    if name == PYPROJECT and b"waggle" not in content:
        return {}
    table: object = parse_toml(content, where + name)
    for key in ("tool", "waggle") if name == PYPROJECT else ():
        table = table.get(key, {}) if isinstance(table, dict) else table
    if not isinstance(table, dict):
        raise BadInput(f"{where}{name}: tool.waggle should be a table; write [tool.waggle] above its keys.")
    keys = {key: value for key, value in _with_underscores(table).items() if name != OWN or not is_a_setting(key)}
    if isinstance(named := keys.get("benchmarks"), dict):
        keys["benchmarks"] = {n: _with_underscores(of) if isinstance(of, dict) else of for n, of in named.items()}
    return keys


def _with_underscores(table: Values) -> Values:
    keys = {key.replace("-", "_"): value for key, value in table.items()}
    for twice in (key for key in table if "-" in key and key.replace("-", "_") in table):
        raise BadInput(f"the project's file has both {twice} and {twice.replace('-', '_')}; keep one.")
    return keys


def _explain(problem: ValidationError, file: str) -> str:
    error = problem.errors()[0]
    path = [str(each) for each in error["loc"]]
    name = ".".join(["tool.waggle", *path] if file == PYPROJECT else path)
    if error["type"] != "extra_forbidden":
        return explain(error, name)
    if path[-1] in Benchmark.model_fields:
        return f"{name} belongs to one benchmark; put it under [{name.removesuffix(path[-1])}benchmarks.NAME]."
    if path[-1] in KEYS:
        return f"{name} holds for all benchmarks; put it above their tables."
    if hasattr(ProjectOptions, path[-1]):
        return f"{name} is not for a repository to set; remove it, and give {flag_name(path[-1])}."
    if is_a_setting(path[-1]):
        return f"{name} is a setting of the swarm; put it at the top of {OWN}."
    return f"{name} is not a known key; {nearest(path[-1], (Benchmark if path[1:] else Project).model_fields)}"


def with_benchmark(contents: Mapping[str, bytes], name: str, values: Values) -> tuple[str, bytes, list[str]]:
    """Return the file's name, its new content, and the keys among the values that it now holds.

    No other benchmark may change by this. So only the first sets the goal and the gate, and shares its build and tests.
    """
    known = read(contents)
    file, project = known or (PYPROJECT if PYPROJECT in contents else OWN, Project())
    shared, path = project.values_for(None), ("tool", "waggle") if file == PYPROJECT else ()
    is_the_first = not project.benchmarks.keys() - {name}
    above = (KEYS - _Shared.model_fields.keys()) | {"setup", "build", "check"} if is_the_first else set()
    new = {key: value for key, value in values.items() if shared.get(key) != value}
    earlier = project.benchmarks[name].model_dump(exclude_unset=True) if name in project.benchmarks else {}
    kept = {key: value for key, value in earlier.items() if key in _ADD_UP or key not in (*WHAT_IS_TIMED, *values)}
    own = overlaid(kept, {key: new[key] for key in new if key in Benchmark.model_fields and key not in above})
    top = {key: new[key] for key in new if key in above}
    before = parse_toml(contents.get(file, b""), file)
    old = contents.get(file, b"").decode("utf-8-sig")
    cure = "write the benchmark into it yourself"
    try:
        document = tomlkit.parse(old.replace("\r\n", "\n"))
        table: dict[str, object] = document
        for key in path:
            table = _within(table, key, holds_only_tables=key == "tool" or not top)
        for key, value in top.items():
            table[key.replace("_", "-") if key.replace("_", "-") in table else key] = _plain(value)
        _within(table, "benchmarks", holds_only_tables=True)[name] = {key: _plain(own[key]) for key in own}
        text = document.as_string()
    except (TOMLKitError, ValueError) as problem:
        raise BadInput(f"{file} cannot be added to ({problem}); {cure}.") from None
    content = (text.replace("\n", "\r\n") if "\r\n" in old else text).encode(errors="surrogateescape")
    saved = read({**contents, file: content})
    is_whole = _the_rest(parse_toml(content, file), file) == _the_rest(before, file)
    if not (is_whole and saved and saved.project.benchmarks.keys() == {name, *project.benchmarks}):
        raise BadInput(f"{file} cannot be added to as it is laid out; {cure}.")
    return file, content, [key for key in values if key in own or key in top or key not in new]


def _the_rest(document: Values, file: str) -> Values:
    if file == OWN:
        return {key: value for key, value in document.items() if key.replace("-", "_") not in KEYS}
    tools = document.get("tool", {})
    assert isinstance(tools, dict)
    return document | {"tool": {key: value for key, value in tools.items() if key != "waggle"}}


def _within(table: dict[str, object], key: str, holds_only_tables: bool) -> dict[str, object]:
    if key not in table:
        table[key] = tomlkit.table(is_super_table=holds_only_tables)
    inner = table[key]
    assert isinstance(inner, dict)
    return inner


def _plain(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value
