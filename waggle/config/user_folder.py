"""Keeps what is the user's own, where no repository can write: their settings, and the files that they have allowed."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path


def user_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def cache_folder() -> Path:
    return _folder("XDG_CACHE_HOME", "~/.cache")


def _folder(variable: str, usual: str) -> Path:
    # A relative path would lead into the current folder.
    homes = os.environ.get(variable, ""), os.path.expanduser(usual), os.devnull
    return Path(next(filter(os.path.isabs, homes)), "waggle")


def allow(file: Path, values: Mapping[str, object]) -> Path:
    """Record that the file may hold these values, in place of any that it was allowed before. Return the record."""
    record = _record_of(file)
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(_digest(values))
    return record


def is_allowed(file: Path, values: Mapping[str, object]) -> bool:
    record = _record_of(file)
    return os.path.isfile(record) and record.read_text() == _digest(values)


def _record_of(file: Path) -> Path:
    # A link to an allowed file is not allowed with it, since the paths in it would mean other files.
    return user_folder() / "allowed" / _digest(str(file.parent.resolve() / file.name))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()
