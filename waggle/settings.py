"""Settings: from flags, then WAGGLE_* variables, then waggle.toml."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evidence_board.access import Access
from evidence_board.events import Price
from tasks.units import AnyCase, Duration, Strings, parse_duration
from tasks.written import explain, locate, nearest, read_toml
from waggle.errors import BadInput
from worker.providers import split_name

FILE = Path("waggle.toml")


def parse_price(text: str) -> tuple[str | None, Price]:
    """`[MODEL=]IN,OUT[,CACHE_READ,CACHE_WRITE]`. Without the last two, cached tokens cost as much as others."""
    model, _, numbers = text.rpartition("=")
    try:
        values = [float(number.strip().lstrip("$")) for number in numbers.split(",")]
    except ValueError:
        values = []
    if len(values) not in (2, 4) or not all(0 <= value < math.inf for value in values):
        raise ValueError("write dollars per million tokens as IN,OUT or IN,OUT,CACHE_READ,CACHE_WRITE, such as 3,15")
    return _model(model) if model else None, Price(*[*values, values[0], values[0]][:4])


def _prices(texts: tuple[str, ...]) -> tuple[str, ...]:
    for text in texts:
        parse_price(text)
    return texts


def _model(name: str) -> str:
    return ":".join(split_name(name))


def parse_group_model(text: str) -> tuple[int, str]:
    group, _, name = text.partition("=")
    if not group.strip().isdecimal():
        raise ValueError("write N=PROVIDER:NAME, where N is a group's number")
    return int(group), _model(name)


def _group_models(texts: tuple[str, ...]) -> tuple[str, ...]:
    if len(dict(map(parse_group_model, texts))) < len(texts):
        raise ValueError("name each group only once")
    return texts


def _url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a whole URL, such as http://localhost:11434/v1")
    if parts.password:
        raise ValueError("the URL goes into the run's log, so put the key in the provider's variable instead")
    return url


def _from_here(paths: tuple[str, ...]) -> tuple[str, ...]:
    """`~` is left to the host."""
    return tuple(os.path.normpath(path) if path.startswith("~") else os.path.abspath(path) for path in paths)


def _duration_or_zero(value: object) -> float:
    return 0.0 if re.fullmatch(r"0+\.?0*\s*[smh]?", str(value).strip().lower()) else parse_duration(value)


def _dollars(value: object) -> object:
    return value.strip().lstrip("$") if isinstance(value, str) else value


File = Annotated[str, AfterValidator(lambda path: os.path.abspath(os.path.expanduser(path)))] | None


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    groups: Annotated[int, Field(ge=1, le=100)] = 5
    group_size: Annotated[int, Field(ge=0, le=100)] = 4
    seed: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    time: Duration = 600.0
    grace: Annotated[float, BeforeValidator(_duration_or_zero)] | None = None
    max_evaluations: Annotated[int, Field(ge=1, lt=2**53)] | None = None
    target: float | None = None
    model: Annotated[str, AfterValidator(_model)] | None = None
    reducer_model: Annotated[str, AfterValidator(_model)] | None = None
    advisor_model: Annotated[str, AfterValidator(_model)] | None = None
    lead_model: Annotated[str, AfterValidator(_model)] | None = None
    lead_every: Duration = 60.0
    group_model: Annotated[Strings, AfterValidator(_group_models)] = ()
    archive: bool = False
    merge: bool = False
    shift_effort: bool = False
    no_board: bool = False
    harness: str = "efficiency"
    agent_command: Annotated[str, Field(min_length=1, max_length=10_000)] | None = None
    agent_env: Strings = ()
    agent_folder: Annotated[Strings, AfterValidator(_from_here)] = ()
    agent_readable: Annotated[Strings, AfterValidator(_from_here)] = ()
    base_url: Annotated[str, AfterValidator(_url)] | None = None
    price: Annotated[Strings, AfterValidator(_prices)] = ()
    budget: Annotated[float, Field(gt=0), BeforeValidator(_dollars)] | None = None
    case_budget: Annotated[float, Field(gt=0), BeforeValidator(_dollars)] = 1.0
    case_evaluations: Annotated[int, Field(ge=1, lt=2**53)] = 6
    sandbox: Annotated[Literal["auto", "none"], AnyCase] = "auto"
    bind: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 0
    no_web: bool = False
    nats: str | None = None
    nats_creds: File = None
    nats_ca: File = None
    nats_cert: File = None
    nats_key: File = None
    nats_server: str | None = None

    @property
    def access(self) -> Access | None:
        return Access(self.nats, self.nats_creds, self.nats_ca, self.nats_cert, self.nats_key) if self.nats else None


def _variable(key: str) -> str:
    """WAGGLE_SEED belongs to a case, so the run's seed has another name."""
    return "WAGGLE_RUN_SEED" if key == "seed" else f"WAGGLE_{key.upper()}"


def read_settings(**flags: object) -> Settings:
    given: dict[str, tuple[object, str]] = {}
    for key, value in (read_toml(FILE) if FILE.is_file() else {}).items():
        given[key.replace("-", "_")] = value, f"{locate(FILE, [key])}: {key}"
    for key in Settings.model_fields:
        if value := os.environ.get(_variable(key)):
            given[key] = value, _variable(key)
        if flags.get(key) is not None:
            given[key] = flags[key], f"--{key.replace('_', '-')}"
    try:
        return Settings.model_validate({key: value for key, (value, _) in given.items()})
    except ValidationError as problem:
        error = problem.errors()[0]
        key = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            raise BadInput(f"{given[key][1]} is not a known key; {nearest(key, Settings.model_fields)}") from None
        raise BadInput(explain(error, given[key][1])) from None
