"""Declares the settings and reads them. A flag overrides a WAGGLE_* variable, which overrides waggle.toml."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evidence_board.nats.access import Access
from tasks.spec.toml_errors import explain, locate, nearest, read_toml
from tasks.units import AnyCase, Duration, Share, Strings, parse_duration
from waggle.config import model_flags
from waggle.config.flags import Flag, flag_name
from waggle.errors import BadInput

FILE = Path("waggle.toml")
MAX_AGENTS = 2000
DEFAULT_BUDGET = 5.0
_RETIRED = ("merge",)
"""Keys that a stored waggle.toml may hold, and that mean nothing now."""


def _agent_kind(name: str) -> str:
    from worker.agents.registry import KINDS

    if name not in KINDS:
        raise ValueError(nearest(name, KINDS))
    return name


def _from_here(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Make the paths absolute, except those that start with `~`, which the host expands."""
    return tuple(os.path.normpath(path) if path.startswith("~") else os.path.abspath(path) for path in paths)


def _duration_or_zero(value: object) -> float:
    return 0.0 if re.fullmatch(r"0+\.?0*\s*[smh]?", str(value).strip().lower()) else parse_duration(value)


def _dollars(value: object) -> object:
    return value.strip().lstrip("$") if isinstance(value, str) else value


File = Annotated[str, AfterValidator(lambda path: os.path.abspath(os.path.expanduser(path)))] | None
Paths = Annotated[Strings, AfterValidator(_from_here)]
ModelName = Annotated[str, AfterValidator(model_flags.model_name)] | None
AgentKind = Annotated[str, AfterValidator(_agent_kind), AnyCase]
Dollars = Annotated[float, Field(gt=0), BeforeValidator(_dollars)]
DurationOrZero = Annotated[float, BeforeValidator(_duration_or_zero)]
Count = Annotated[int, Field(ge=1, lt=2**53)]
UpTo100 = Annotated[int, Field(ge=0, le=100)]
_MODEL = "PROVIDER:NAME"


class Settings(BaseModel):
    """Each field is a key of waggle.toml and a WAGGLE_* variable. With a `Flag`, it is also a flag of `waggle run`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    groups: Annotated[
        int, Field(ge=1, le=100), Flag("N", "The number of groups, up to 100.", "5, or what the budget allows")
    ] = 5
    group_size: Annotated[
        UpTo100,
        Flag(
            "N",
            f"Agents in each group: up to 100, and {MAX_AGENTS:,} in all. 0 admits only guests.",
            "4, or what the budget allows",
        ),
    ] = 4
    seed: Annotated[
        int | None, Field(ge=0, lt=2**53), Flag("N", "Seeds the tuners. It does not affect the cases.", "random")
    ] = None
    time: Annotated[Duration, Flag("DURATION", "Search for this long, once the baseline is verified.", "10m")] = 600.0
    grace: Annotated[
        DurationOrZero | None,
        Flag("DURATION", "Extra time for queued submissions, or 0.", "half of --time, at least 5m (tuners: 1m)"),
    ] = None
    trim_time: Annotated[
        DurationOrZero | None,
        Flag("DURATION", "Time to trim the champion's patch, or 0.", "half of --time, at least 5m (tuners: 0)"),
    ] = None
    worth: Annotated[Share, Flag("SHARE", "Deliver only the changes that gain at least this much, such as 5%.")] = 0.0
    max_evaluations: Annotated[
        Count | None, Flag("N", "Stop after this many evaluations. A repeated snapshot does not count.")
    ] = None
    target: Annotated[float | None, Flag("SCORE", "Stop when the champion's verified score reaches this.")] = None

    model: Annotated[ModelName, Flag(_MODEL, "The agents' model. Without one they are tuners, which are free.")] = None
    reducer_model: Annotated[ModelName, Flag(_MODEL, "A cheap model that shortens long logs.")] = None
    group_model: Annotated[model_flags.GroupModels, Flag(f"N={_MODEL}", "Give group N a model of its own.")] = ()
    advisor_model: Annotated[ModelName, Flag(_MODEL, "A model that reads each agent's turns and gives advice.")] = None
    lead_model: Annotated[ModelName, Flag(_MODEL, "A stronger model that steers the groups.")] = None
    lead_every: Annotated[Duration, Flag("DURATION", "How often the lead reads the boards.", "1m")] = 60.0
    tuners: Annotated[UpTo100, Flag("N", "Up to 100 tuners that polish the knobs of each new champion.")] = 0
    archive: Annotated[bool, Flag("", "Restart stalled groups from the archive of valid snapshots.")] = False
    shift_effort: Annotated[bool, Flag("", "Move agents to the groups that improve most.")] = False
    no_board: Annotated[bool, Flag("", "Make every agent work alone, for comparison.")] = False
    harness: Annotated[str, Flag("PROFILE|FILE", "The harness profile: efficiency, performance, plain or a file.")] = (
        "efficiency"
    )
    base_url: Annotated[
        model_flags.Urls,
        Flag("[FOR=]URL", "The model's server, such as http://localhost:11434/v1. FOR is a role or a model."),
    ] = ()
    header: Annotated[
        model_flags.Headers, Flag("[FOR=]'NAME: VALUE'", "An extra header for the model's server. It is not logged.")
    ] = ()
    effort: Annotated[
        model_flags.Efforts,
        Flag("[FOR=]LEVEL", f"How hard a model reasons: {', '.join(model_flags.EFFORTS)}.", "the provider's"),
    ] = ()
    max_reply: Annotated[
        model_flags.TokenCounts,
        Flag("[FOR=]TOKENS", "The longest reply, reasoning included.", "16000, and more when that runs out"),
    ] = ()
    model_timeout: Annotated[
        model_flags.Durations, Flag("[FOR=]DURATION", "How long a model may be silent.", "10m")
    ] = ()
    price: Annotated[
        model_flags.Prices,
        Flag("[MODEL=]IN,OUT[,READ,WRITE]", "Dollars per million tokens: input, output, cache read, cache write."),
    ] = ()
    budget: Annotated[
        Dollars | None,
        Flag("DOLLARS", "The most that the run may spend.", f"{DEFAULT_BUDGET:g}, if the price is known"),
    ] = None
    case_budget: Annotated[Dollars, Flag("DOLLARS", "For the task harness: the budget of each child run.")] = 1.0
    case_evaluations: Annotated[Count, Flag("N", "For the task harness: evaluations in each child run.")] = 6

    agent_kind: Annotated[
        AgentKind | None,
        Flag("KIND", "The kind of agent.", "model with --model, outside with --agent-command, or tuner"),
    ] = None
    agent_command: Annotated[
        str | None,
        Field(min_length=1, max_length=10_000),
        Flag("CMD", "Run this command, such as another coding agent, as each agent."),
    ] = None
    agent_env: Annotated[Strings, Flag("NAME", "An environment variable to pass to --agent-command.")] = ()
    agent_folder: Annotated[Paths, Flag("PATH", "A folder that --agent-command may write to, as for its login.")] = ()
    agent_readable: Annotated[Paths, Flag("PATH", "A folder that --agent-command may read.")] = ()
    sandbox: Annotated[
        Literal["auto", "landlock", "none"],
        AnyCase,
        Flag("auto|landlock|none", "landlock leaves out namespaces, and none runs commands unconfined."),
    ] = "auto"

    nats: Annotated[str | None, Flag("URL", "Use this NATS server.")] = None
    nats_creds: Annotated[File, Flag("FILE", "The credentials file for the NATS server.")] = None
    nats_ca: Annotated[File, Field(description="The file of the authority that signed the server's certificate.")] = (
        None
    )
    nats_cert: Annotated[File, Field(description="The client's certificate file, for TLS.")] = None
    nats_key: Annotated[File, Field(description="The key file of that certificate.")] = None
    nats_server: Annotated[
        str | None,
        Field(
            description="The nats-server program. Default: found on PATH, in /usr/sbin or ~/.cache/waggle, or fetched."
        ),
    ] = None
    bind: Annotated[str, Field(min_length=1), Flag("HOST", "The web server's address.")] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535), Flag("N", "The web server's port.", "a free one")] = 0
    no_web: Annotated[bool, Flag("", "Start no web server for the dashboard or metrics.")] = False

    @property
    def access(self) -> Access | None:
        """Return how to connect to the NATS server that the settings name, or None if they name none."""
        return Access(self.nats, self.nats_creds, self.nats_ca, self.nats_cert, self.nats_key) if self.nats else None


def _variable(key: str) -> str:
    """Return the setting's environment variable. WAGGLE_SEED is a case's seed, so the run's has another name."""
    return "WAGGLE_RUN_SEED" if key == "seed" else f"WAGGLE_{key.upper()}"


def read_settings(**flags: object) -> Settings:
    given: dict[str, tuple[object, str]] = {}
    for key, value in (read_toml(FILE) if FILE.is_file() else {}).items():
        if key not in _RETIRED:
            given[key.replace("-", "_")] = value, f"{locate(FILE, [key])}: {key}"
    for key in Settings.model_fields:
        if value := os.environ.get(_variable(key)):
            given[key] = value, _variable(key)
        if flags.get(key) is not None:
            given[key] = flags[key], flag_name(key)
    try:
        return Settings.model_validate({key: value for key, (value, _) in given.items()})
    except ValidationError as problem:
        error = problem.errors()[0]
        key = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            raise BadInput(f"{given[key][1]} is not a known key; {nearest(key, Settings.model_fields)}") from None
        if key in ("header", "base_url") and error["type"] == "value_error":  # The value may hold a key.
            raise BadInput(f"{given[key][1]} cannot be read; {error['ctx']['error']}.") from None
        raise BadInput(explain(error, given[key][1])) from None
