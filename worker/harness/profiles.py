"""Defines the three named harness profiles, and reads and writes profile files."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from evidence_board.events import Harness
from tasks.errors import TaskError
from tasks.spec.toml_errors import explain, locate, nearest, read_text, read_toml
from tasks.units import Size
from worker.harness import prompts

PLAIN = Harness(
    action_fusion=False,
    hashline=False,
    observation_pack=False,
    evidence_preserving_reducer=False,
    online_context_compact=False,
    pack_above=450,
    pack_after=2,
    pack_arguments=True,
    pack_superseded=True,
    pack_in_batches=True,
    reduce_above=4000,
    compact_keep=4000,
    horizon=50,
)
EFFICIENCY = replace(
    PLAIN,
    action_fusion=True,
    shared_reading=True,
    observation_pack=True,
    evidence_preserving_reducer=True,
    online_context_compact=True,
)
PERFORMANCE = replace(
    PLAIN,
    action_fusion=True,
    hashline=True,
    shared_reading=True,
    observation_pack=True,
    pack_above=4096,
    pack_after=12,
    pack_arguments=False,
)
PROFILES = {"efficiency": EFFICIENCY, "performance": PERFORMANCE, "plain": PLAIN}

# A sol-pi.json switches on what it names, and has SoL-Pi's default thresholds.
_SOL_PI = replace(
    PLAIN,
    pack_above=10 * 1024,
    pack_after=2,
    pack_arguments=False,
    pack_superseded=False,
    pack_in_batches=False,
    reduce_above=4096,
    compact_keep=20_000,
)


def _pattern(text: str) -> str:
    import regex

    try:
        if regex.search(text, ""):
            raise ValueError("it matches an empty reply, and so would stop every one")
    except regex.error as problem:
        raise ValueError(f"it is not a regular expression ({problem})") from None
    return text


class _Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pattern: Annotated[str, Field(max_length=1000), AfterValidator(_pattern)]
    reminder: Annotated[str, Field(min_length=1, max_length=1000)]


_Prompt = Annotated[str, Field(min_length=1, max_length=prompts.LONGEST)]


class _Prompts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    system: Annotated[_Prompt, AfterValidator(partial(prompts.check, "system"))] | None = None
    opening: Annotated[_Prompt, AfterValidator(partial(prompts.check, "opening"))] | None = None
    compaction: _Prompt | None = None
    reducer: _Prompt | None = None


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    version: Literal[1] = 1
    action_fusion: bool
    hashline: bool
    observation_pack: bool
    evidence_preserving_reducer: bool
    online_context_compact: bool
    shared_reading: bool
    pack_above: Size
    pack_after: Annotated[int, Field(ge=1, le=10**6)]
    pack_arguments: bool
    pack_superseded: bool
    pack_in_batches: bool
    reduce_above: Size
    compact_keep: Annotated[int, Field(ge=0, le=10**9)]
    horizon: Annotated[int, Field(ge=1, le=10**6)]
    cache_write_read_ratio: Annotated[float, Field(gt=0)] | None
    context_window: Annotated[int, Field(ge=1000, le=10**9)] | None
    cells: bool
    subagents: bool
    stream_rules: Annotated[list[_Rule], Field(max_length=20)]
    prompts: _Prompts


def load_profile(name: str) -> Harness:
    """Return the profile with this name, or the one in the TOML or JSON file at this path."""
    if name.strip().lower() in PROFILES:
        return PROFILES[name.strip().lower()]
    path = Path(name).expanduser()
    if not path.is_file():
        raise TaskError(f'the harness "{name}" is neither a file nor a profile; {nearest(name, PROFILES)}')
    parsed = _read_json(path) if path.suffix.lower() == ".json" else read_toml(path)
    spelt = {re.sub("(?<=[a-z])(?=[A-Z])|-", "_", key).lower(): key for key in parsed}
    base = _SOL_PI if "version" in spelt else EFFICIENCY
    try:
        file = _File.model_validate(
            msgspec.to_builtins(base) | {key: parsed[original] for key, original in spelt.items()}
        )
    except ValidationError as problem:
        error = problem.errors()[0]
        key, *inner = error["loc"]
        keys = [spelt[str(key)], *(part for part in inner if isinstance(part, str))]
        if not inner:
            known = _File.model_fields
        elif key == "prompts":
            known = _Prompts.model_fields
        else:
            known = _Rule.model_fields
        place, name = locate(path, keys), ".".join(keys)
        if error["type"] == "extra_forbidden":
            raise TaskError(f"{place}: {name} is not a known key; {nearest(str(error['loc'][-1]), known)}") from None
        raise TaskError(f"{place}: {explain(error, name)}") from None
    return msgspec.convert(file.model_dump(exclude={"format", "version"}), Harness)


def write_profile(profile: Harness) -> str:
    """Return the profile as TOML, with every prompt written out."""
    import tomlkit

    keys = {key: value for key, value in msgspec.to_builtins(profile).items() if value not in (None, ())}
    texts = {name: prompts.prompt(profile, name) for name in prompts.NAMES}
    # A line break right after the opening quotes would not be read back.
    quoted = {
        name: tomlkit.string(text, multiline=text[0] != "\n" and "\r" not in text) for name, text in texts.items()
    }
    return tomlkit.dumps(keys | {"prompts": quoted})


def _read_json(path: Path) -> dict[str, object]:
    try:
        parsed = json.loads(read_text(path))
    except ValueError as problem:
        raise TaskError(f"{path} is not valid JSON: {problem}. Correct that line.") from None
    if not isinstance(parsed, dict):
        raise TaskError(f'{path} must hold one object, such as {{"version": 1, "observationPack": true}}.')
    return parsed
