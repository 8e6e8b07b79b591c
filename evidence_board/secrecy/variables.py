"""Keeps the values of a task's variables, any of which may be a password, out of a run's public files."""

import re
import secrets
from collections.abc import Mapping
from os.path import commonprefix
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evidence_board.snapshots import Files
from evidence_board.transcripts import TURN_FILE, read_turn

T = TypeVar("T")

SHORTEST = 8
"""A shorter value, such as `1` or `release`, occurs in text by chance, so masking it would garble that text."""
_PIECE = 6
_PROSE = (
    "reason", "warnings", "feedback", "text", "summary", "detail", "error", "thinking", "arguments", "notes",
    "changed_output", "old", "new", "replay", "excuse", "why_none", "program", "held_out_reason", "place", "drops",
    "failures",
)  # fmt: skip
"""The fields that hold what a command printed, or a model wrote. The others hold names, hashes and numbers."""


class Variables(Struct, frozen=True):
    """A task's `env`, as a frozen task stores it apart from the rest of its spec."""

    values: dict[str, str]
    salt: str = msgspec.field(default_factory=secrets.token_hex)
    """The log names the object by its hash, against which a value could otherwise be guessed."""


def read_variables(stored: bytes) -> dict[str, str]:
    return msgspec.json.decode(stored, type=Variables).values


class Mask:
    """Writes `$NAME` wherever the value of a variable occurs.

    A value that the workspace holds is no secret from those who get the workspace, so it stays.
    """

    def __init__(self, variables: Mapping[str, str], workspace: Files) -> None:
        self._names: dict[bytes, str] = {}
        for name, value in variables.items():
            # Output is cut and numbered by lines, and a model's arguments are JSON.
            for line in (line.strip() for line in value.splitlines() if len(line.strip()) >= SHORTEST):
                raw = _bytes(line)
                if not any(line in path or raw in content for path, (content, _) in workspace.items()):
                    forms = raw, msgspec.json.encode(raw.decode(errors="replace"))[1:-1], *_as_python(line)
                    self._names |= dict.fromkeys(forms, name)
        self._values = re.compile(b"|".join(map(re.escape, sorted(self._names, key=len, reverse=True))))

    def name_in(self, content: bytes) -> str | None:
        """Return the name of a variable whose value is in the content."""
        return next((name for value, name in self._names.items() if value in content), None)

    def text(self, text: str) -> str:
        """Also mask a long part of a value, since a message often quotes only the middle of a line."""
        content = self._content(original := _bytes(text))
        for value, name in self._names.items():
            content = content if b" " in value or value.startswith(b"/") else _without_parts(content, value, name)
        return text if content == original else content.decode(errors="surrogateescape")

    def prose(self, record: T) -> T:
        """Mask the prose of an event or another struct, at any depth."""
        masked: T = self._within(record, is_prose=False) if self._names else record
        return masked

    def files(self, files: Files) -> Files:
        return {name: (self._content(content), executable) for name, (content, executable) in files.items()}

    def transcript(self, files: Files) -> Files:
        if not self._names:
            return files
        return {**self.files(files), TURN_FILE: (msgspec.json.encode(self.prose(read_turn(files))), False)}

    def _content(self, content: bytes) -> bytes:
        if not self._names:
            return content
        return self._values.sub(lambda found: b"$" + self._names[found[0]].encode(), content)

    def _within(self, value: Any, is_prose: bool) -> Any:
        match value:
            case str() if is_prose:
                return self.text(value)
            case Struct():
                fields = value.__struct_fields__
                return replace(value, **{key: self._within(getattr(value, key), key in _PROSE) for key in fields})
            case dict():
                return {key: self._within(each, is_prose) for key, each in value.items()}
            case list() | tuple() if type(value) in (list, tuple):
                return type(value)(self._within(each, is_prose) for each in value)
        return value


def _as_python(line: str) -> list[bytes]:
    return [_bytes(show(line)[1:-1]) for show in (repr, ascii)]


def _without_parts(content: bytes, value: bytes, name: str) -> bytes:
    """Any part of twice `_PIECE` bytes holds one of the value's pieces, from which it is followed both ways."""
    for at in range(0, len(value) - _PIECE + 1, _PIECE):
        found = -1
        while (found := content.find(value[at : at + _PIECE], found + 1)) >= 0:
            before = len(commonprefix([content[max(found - at, 0) : found][::-1], value[:at][::-1]]))  # noqa: RUF071
            after = len(commonprefix([content[found : found + len(value)], value[at:]]))  # noqa: RUF071
            if before + after >= 2 * _PIECE:
                content = content[: found - before] + b"$" + name.encode() + content[found + after :]
                found += len(name) - before
    return content


def _bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


NO_MASK = Mask({}, {})
