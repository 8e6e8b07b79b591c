"""Declares the settings, and reads them: from flags, else variables, else the folder's waggle.toml, else the user's."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evidence_board.nats.access import Access
from tasks.spec.toml_errors import explain, locate, nearest, read_toml
from tasks.units import AnyCase, Duration, Share, Strings, parse_duration
from waggle.config import model_flags
from waggle.config.flags import Flag, declared_flags, flag_name
from waggle.config.project_flags import ProjectOptions
from waggle.config.user_folder import is_allowed, user_folder
from waggle.errors import BadInput

FILE = Path("waggle.toml")
MAX_AGENTS = 2000
DEFAULT_BUDGET = 5.0
HARMLESS = object()
"""Marks a setting that any folder's waggle.toml may hold. Every other one needs `waggle allow` there.

No value of it may choose where a key or the code goes, name a program, loosen the sandbox, lift the budget or write.
"""
_RETIRED = ("merge",)
"""Keys that a stored waggle.toml may hold, and that mean nothing now."""


def _agent_kind(name: str) -> str:
    from worker.agents.registry import KINDS

    if name not in KINDS:
        raise ValueError(nearest(name, KINDS))
    return name


def _assistant(written: str) -> str:
    from worker.agents.registry import ASSISTANTS

    if (name := written.partition(":")[0]) not in ASSISTANTS:
        raise ValueError(nearest(name, ASSISTANTS))
    return written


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
        int,
        Field(ge=1, le=100),
        HARMLESS,
        Flag("N", "The number of groups, up to 100.", "1 for a project; else 5, or what the budget allows"),
    ] = 5
    group_size: Annotated[
        UpTo100,
        HARMLESS,
        Flag(
            "N",
            f"Agents in each group: up to 100, and {MAX_AGENTS:,} in all. 0 admits only guests.",
            "1 for a project; else 4, or what the budget allows",
        ),
    ] = 4
    seed: Annotated[
        int | None,
        Field(ge=0, lt=2**53),
        HARMLESS,
        Flag("N", "Seeds the tuners. It does not affect the cases.", "random"),
    ] = None
    time: Annotated[
        Duration, HARMLESS, Flag("DURATION", "Search for up to this long; the proofs take about a fifth more.", "10m")
    ] = 600.0
    grace: Annotated[
        DurationOrZero | None,
        HARMLESS,
        Flag("DURATION", "Extra time for queued submissions, or 0.", "0.15 of --time, at least 90s and one verdict"),
    ] = None
    trim_time: Annotated[
        DurationOrZero | None,
        HARMLESS,
        Flag("DURATION", "Time to trim the champion's patch, or 0.", "what is left before the planned end (tuners: 0)"),
    ] = None
    worth: Annotated[
        Share, HARMLESS, Flag("SHARE", "Deliver only the changes that gain at least this much, such as 5%.")
    ] = 0.0
    max_evaluations: Annotated[
        Count | None, HARMLESS, Flag("N", "Stop after this many evaluations. A repeated snapshot does not count.")
    ] = None
    target: Annotated[
        float | None, HARMLESS, Flag("SCORE", "Stop when the champion's verified score reaches this.")
    ] = None

    model: Annotated[ModelName, Flag(_MODEL, "The agents' model. Without one they are tuners, which are free.")] = None
    reducer_model: Annotated[ModelName, Flag(_MODEL, "A cheap model that shortens long logs.")] = None
    group_model: Annotated[model_flags.GroupModels, Flag(f"N={_MODEL}", "Give group N a model of its own.")] = ()
    advisor_model: Annotated[ModelName, Flag(_MODEL, "A model that reads each agent's turns and gives advice.")] = None
    lead_model: Annotated[ModelName, Flag(_MODEL, "A stronger model that steers the groups.")] = None
    lead_every: Annotated[Duration, HARMLESS, Flag("DURATION", "How often the lead reads the boards.", "1m")] = 60.0
    tuners: Annotated[UpTo100, HARMLESS, Flag("N", "Up to 100 tuners that polish the knobs of each new champion.")] = 0
    archive: Annotated[bool, HARMLESS, Flag("", "Restart stalled groups from the archive of valid snapshots.")] = False
    shift_effort: Annotated[bool, HARMLESS, Flag("", "Move agents to the groups that improve most.")] = False
    no_board: Annotated[bool, HARMLESS, Flag("", "Make every agent work alone, for comparison.")] = False
    harness: Annotated[
        str, HARMLESS, Flag("PROFILE|FILE", "The harness profile: efficiency, performance, plain or a file.")
    ] = "efficiency"
    base_url: Annotated[
        model_flags.Urls,
        Flag("[FOR=]URL", "The model's server, such as http://localhost:11434/v1. FOR is a role or a model."),
    ] = ()
    header: Annotated[
        model_flags.Headers, Flag("[FOR=]'NAME: VALUE'", "An extra header for the model's server. It is not logged.")
    ] = ()
    effort: Annotated[
        model_flags.Efforts,
        HARMLESS,
        Flag("[FOR=]LEVEL", f"How hard a model reasons: {', '.join(model_flags.EFFORTS)}.", "the provider's"),
    ] = ()
    max_reply: Annotated[
        model_flags.TokenCounts,
        HARMLESS,
        Flag("[FOR=]TOKENS", "The longest reply, reasoning included.", "16000, and more when that runs out"),
    ] = ()
    model_timeout: Annotated[
        model_flags.Durations, HARMLESS, Flag("[FOR=]DURATION", "How long a model may be silent.", "10m")
    ] = ()
    price: Annotated[
        model_flags.Prices,
        Flag("[MODEL=]IN,OUT[,READ,WRITE]", "Dollars per million tokens: input, output, cache read, cache write."),
    ] = ()
    budget: Annotated[
        Dollars | None,
        Flag(
            "DOLLARS",
            "The most that the run may spend.",
            f"{DEFAULT_BUDGET:g}, or none for a local model with no price",
        ),
    ] = None
    case_budget: Annotated[Dollars, Flag("DOLLARS", "For the task harness: the budget of each child run.")] = 1.0
    case_evaluations: Annotated[Count, HARMLESS, Flag("N", "For the task harness: evaluations in each child run.")] = 6

    agent: Annotated[
        Annotated[str, AfterValidator(_assistant)] | None,
        Flag("claude|codex[:MODEL]", "Use your own Claude Code or Codex, with its login, as each agent."),
    ] = None
    agent_kind: Annotated[
        AgentKind | None,
        HARMLESS,
        Flag("KIND", "The kind of agent.", "model with --model, outside with --agent or --agent-command, or tuner"),
    ] = None
    agent_command: Annotated[
        str | None,
        Field(min_length=1, max_length=10_000),
        Flag("CMD", "Run this command, such as another coding agent, as each agent."),
    ] = None
    agent_env: Annotated[Strings, Flag("NAME", "An environment variable to pass to an outside agent.")] = ()
    agent_folder: Annotated[Paths, Flag("PATH", "A folder that an outside agent may write to, as for its login.")] = ()
    agent_readable: Annotated[Paths, Flag("PATH", "A folder that an outside agent may read.")] = ()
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
    port: Annotated[int, Field(ge=0, le=65535), HARMLESS, Flag("N", "The web server's port.", "a free one")] = 0
    no_web: Annotated[bool, HARMLESS, Flag("", "Start no web server for the dashboard or metrics.")] = False

    @property
    def has_outside_agents(self) -> bool:
        return bool(self.agent or self.agent_command)

    @property
    def access(self) -> Access | None:
        """Return how to connect to the NATS server that the settings name, or None if they name none."""
        return Access(self.nats, self.nats_creds, self.nats_ca, self.nats_cert, self.nats_key) if self.nats else None


def _variable(key: str) -> str:
    """Return the setting's environment variable. WAGGLE_SEED is a case's seed, so the run's has another name."""
    return "WAGGLE_RUN_SEED" if key == "seed" else f"WAGGLE_{key.upper()}"


class Given(NamedTuple):
    value: object
    source: str
    """Where the user wrote it, for a message."""


def is_harmless(key: str) -> bool:
    return HARMLESS in Settings.model_fields[key].metadata


def is_a_setting(key: str) -> bool:
    return key in Settings.model_fields or key in _RETIRED


def of_this_folder() -> dict[str, Given]:
    """Leave out the keys that describe the project, which `project_file.py` reads."""
    of_a_project = {"benchmarks", *declared_flags(ProjectOptions)}
    return {key: each for key, each in read_file(FILE).items() if key not in of_a_project}


def read_settings(**flags: object) -> Settings:
    of_the_folder, overriding = of_this_folder(), _flags_and_variables(flags)
    settings = validated(read_file(user_folder() / FILE) | of_the_folder | overriding)
    # No budget covers an outside agent: its cost is bounded only by the size and the length of the run.
    taken = [key for key in of_the_folder if key not in overriding]
    risky = [key for key in taken if settings.has_outside_agents or not is_harmless(key)]
    is_the_users = Path().resolve() == user_folder().resolve()
    if risky and not (is_the_users or is_allowed(FILE, {key: each.value for key, each in of_the_folder.items()})):
        raise BadInput(
            f"{FILE} sets {', '.join(risky)}, and you have not allowed the file as it is now. A repository could use "
            "that to get your key, run a program or spend your money. Read the file, and if you agree, run "
            "`waggle allow`. Otherwise remove those lines."
        )
    return settings


def read_own_settings(**flags: object) -> Settings:
    """Return the settings without those of the current folder, allowed or not."""
    return validated(read_file(user_folder() / FILE) | _flags_and_variables(flags))


def read_file(file: Path) -> dict[str, Given]:
    return {
        key.replace("-", "_"): Given(value, f"{locate(file, [key])}: {key}")
        for key, value in (read_toml(file) if os.path.isfile(file) else {}).items()
        if key not in _RETIRED
    }


def _flags_and_variables(flags: Mapping[str, object]) -> dict[str, Given]:
    given = {}
    for key in Settings.model_fields:
        if value := os.environ.get(_variable(key)):
            given[key] = Given(value, _variable(key))
        if flags.get(key) is not None:
            given[key] = Given(flags[key], flag_name(key))
    return given


def validated(given: Mapping[str, Given]) -> Settings:
    try:
        return Settings.model_validate({key: each.value for key, each in given.items()})
    except ValidationError as problem:
        error = problem.errors()[0]
        key = str(error["loc"][0])
        source = given[key].source
        if error["type"] == "extra_forbidden":
            raise BadInput(f"{source} is not a known key; {nearest(key, Settings.model_fields)}") from None
        if key in ("header", "base_url") and error["type"] == "value_error":  # The value may hold a key.
            raise BadInput(f"{source} cannot be read; {error['ctx']['error']}.") from None
        raise BadInput(explain(error, source)) from None
