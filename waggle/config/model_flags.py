"""Parses the settings that may be given for each model apart, as `[FOR=]VALUE`. FOR is a role or a model's name."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import urlsplit

from evidence_board.events import Price
from tasks.spec.toml_errors import nearest
from worker.llm.credentials import parse_headers
from worker.llm.providers.registry import PROVIDERS, split_name

T = TypeVar("T")

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_FOR = re.compile(rf"\s*([a-z]+\d*|(?:{'|'.join(PROVIDERS)}):[^=\s]+)\s*=(.*)", re.I | re.S)
_PUBLIC_PARAMETERS = ("api-version",)
_LEAST_REPLY = 1000


def model_name(name: str) -> str:
    return ":".join(split_name(name))


def parse_each(texts: Sequence[str], parse: Callable[[str], T]) -> list[tuple[str | None, T]]:
    """Return whom each text is for, if it says so, and its value."""
    parsed: list[tuple[str | None, T]] = []
    for text in texts:
        if found := _FOR.fullmatch(text):
            parsed.append((model_name(found[1]) if ":" in found[1] else found[1].lower(), parse(found[2].strip())))
        else:
            parsed.append((None, parse(text.strip())))
    return parsed


def parse_effort(text: str) -> str:
    if text.lower() not in EFFORTS:
        raise ValueError(nearest(text, EFFORTS))
    return text.lower()


def parse_tokens(text: str) -> int:
    found = re.fullmatch(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,7}) ?(k?)", text.lower())
    if not found or (tokens := int(found[1].replace(",", "")) * (1000 if found[2] else 1)) < _LEAST_REPLY:
        raise ValueError(f"write a number of tokens from {_LEAST_REPLY}, such as 32000 or 32k")
    return tokens


def parse_url(text: str) -> tuple[str, str]:
    """Return the URL as it may be logged, and the rest of its query, which may hold a key."""
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a whole URL, such as http://localhost:11434/v1")
    if parts.password:
        raise ValueError("the URL goes into the run's log, so put the key in the provider's variable instead")
    pairs = list(filter(None, parts.query.split("&")))
    public = [pair for pair in pairs if pair.partition("=")[0] in _PUBLIC_PARAMETERS]
    return parts._replace(query="&".join(public)).geturl(), "&".join(pair for pair in pairs if pair not in public)


def parse_header(text: str) -> str:
    parse_headers(text or "?")
    return text


def parse_price(text: str) -> tuple[str | None, Price]:
    """Parse `[MODEL=]IN,OUT[,CACHE_READ,CACHE_WRITE]`.

    Without the last two, cached tokens cost as much as other input.
    """
    model, _, numbers = text.rpartition("=")
    written = [number.strip().lstrip("$") for number in numbers.split(",")]
    try:
        values = [float(number) for number in written]
    except ValueError:
        values = []
    if len(values) not in (2, 4) or not all(0 <= value < math.inf for value in values):
        raise ValueError("write dollars per million tokens as IN,OUT or IN,OUT,CACHE_READ,CACHE_WRITE, such as 3,15")
    if any(re.match(r"0\d", number) for number in written[1:]):
        raise ValueError("a comma separates the prices of input and output, so write decimals with a point: 5.00,25.00")
    return model_name(model) if model else None, Price(*[*values, values[0], values[0]][:4])


def parse_group_model(text: str) -> tuple[int, str]:
    group, _, name = text.partition("=")
    if not group.strip().isdecimal():
        raise ValueError("write N=PROVIDER:NAME, where N is a group's number")
    return int(group), model_name(name)
