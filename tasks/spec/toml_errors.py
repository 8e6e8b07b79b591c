"""Reads the TOML that people write, and explains what is wrong with it."""

import difflib
import io
import json
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic_core import ErrorDetails

from tasks.errors import TaskError


def read_text(path: Path) -> str:
    return _decoded(path.read_bytes(), str(path))


def _decoded(content: bytes, name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise TaskError(f"{name} is not UTF-8 text; save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, object]:
    return parse_toml(path.read_bytes(), str(path))


def parse_toml(content: bytes, name: str) -> dict[str, object]:
    try:
        return tomllib.loads(_decoded(content, name))
    except tomllib.TOMLDecodeError as problem:
        cure = 'Correct that line; text and values with units go in quotes, as in "30s"'
        raise TaskError(f"{name} is not valid TOML: {problem}. {cure}.") from None


def locate(path: Path, keys: Sequence[object]) -> str:
    """Name the file for a message, with the line of this nested key, or else of the nearest table around it."""
    lines, found = read_text(path).split("\n"), None
    for key in (key for key in keys if isinstance(key, str)):
        key_pattern = re.compile(rf"""(?:^|[{{,.\[])\s*["']?{re.escape(key)}["']?\s*[=:.\]]""")
        later = (
            number for number in range(found or 0, len(lines)) if key_pattern.search(lines[number].partition("#")[0])
        )
        found = next(later, found)
    return str(path) if found is None else f"{path}, line {found + 1}"


def nearest(word: str, known: Iterable[str]) -> str:
    """Return advice for a word that is not among the known ones: the closest match, or else all of them."""
    known = list(known)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f'did you mean "{close[0]}"?'
    return f"the known ones are {', '.join(known)}."


def explain(error: ErrorDetails, name: str) -> str:
    """Return one sentence that says what is wrong with the value of the key called `name`, and how to correct it."""
    if error["type"] == "missing":
        return f"{name} is missing; add it."
    if error["type"] == "literal_error":
        cure = "write " + str(error["ctx"]["expected"]).replace("'", '"')
    elif error["type"] == "value_error":
        cure = str(error["ctx"]["error"])
    elif error["type"] in ("model_type", "dict_type"):
        cure = "it should be a table"
    elif error["type"] == "tuple_type":
        cure = "it should be a list of strings"
    else:
        cure = error["msg"].replace("Input should", "it should").replace("String should", "it should")
    if isinstance(error["input"], dict) and error["type"] == "value_error":
        return f"{name} {cure}.".lstrip()
    shown = json.dumps(error["input"], default=str, ensure_ascii=False)
    if len(shown) >= 80:
        shown = shown[:77] + "..."
    ending = "" if cure.endswith(("?", ".")) else "."
    return f"{name} is {shown}; {cure}{ending}"
