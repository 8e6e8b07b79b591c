"""Parses the settings that may be given for each model apart, as `[FOR=]VALUE`. FOR is a role or a model's name."""

import math
import re
from collections.abc import Callable
from typing import Annotated, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pydantic import PlainValidator

from evidence_board.events import Price
from tasks.spec.toml_errors import nearest
from tasks.units import parse_duration
from worker.llm.credentials import parse_headers
from worker.llm.providers.registry import PROVIDERS, split_name

T = TypeVar("T")
ForEach = tuple[tuple[str | None, T], ...]
"""Values, each with the role or model that it is for, if it is not for all."""

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_FOR = re.compile(rf"\s*([a-z]+\d*|(?:{'|'.join(PROVIDERS)}):[^=\s]+)\s*=(.*)", re.I | re.S)
_PUBLIC_PARAMETERS = ("api-version",)
_LEAST_REPLY = 1000


def model_name(name: str) -> str:
    return ":".join(split_name(name))


def _texts(given: object) -> list[str]:
    """Accept one value or a list of them. In waggle.toml, a value may be a number."""
    return [str(each) for each in (given if isinstance(given, list | tuple) else [given])]


def _for_each_model(parse: Callable[[str], object]) -> PlainValidator:
    def parse_one(text: str) -> tuple[str | None, object]:
        if not (found := _FOR.fullmatch(text)):
            return None, parse(text.strip())
        return model_name(found[1]) if ":" in found[1] else found[1].lower(), parse(found[2].strip())

    return PlainValidator(lambda given: tuple(map(parse_one, _texts(given))))


def _effort(text: str) -> str:
    if text.lower() not in EFFORTS:
        raise ValueError(nearest(text, EFFORTS))
    return text.lower()


def _tokens(text: str) -> int:
    found = re.fullmatch(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,7}) ?(k?)", text.lower())
    if not found or (tokens := int(found[1].replace(",", "")) * (1000 if found[2] else 1)) < _LEAST_REPLY:
        raise ValueError(f"write a number of tokens from {_LEAST_REPLY}, such as 32000 or 32k")
    return tokens


class Url(NamedTuple):
    public: str
    """The URL as it may be logged."""
    query: str
    """The rest of its query, which may hold a key."""


def _url(text: str) -> Url:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a whole URL, such as http://localhost:11434/v1")
    if parts.password:
        raise ValueError("the URL goes into the run's log, so put the key in the provider's variable instead")
    pairs = list(filter(None, parts.query.split("&")))
    public = [pair for pair in pairs if pair.partition("=")[0] in _PUBLIC_PARAMETERS]
    secret = [pair for pair in pairs if pair not in public]
    return Url(parts._replace(query="&".join(public)).geturl(), "&".join(secret))


def _header(text: str) -> str:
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


def _group_models(given: object) -> tuple[tuple[int, str], ...]:
    named = {}
    for group, _, name in (text.partition("=") for text in _texts(given)):
        if not group.strip().isdecimal():
            raise ValueError("write N=PROVIDER:NAME, where N is a group's number")
        if int(group) in named:
            raise ValueError("name each group only once")
        named[int(group)] = model_name(name)
    return tuple(named.items())


Urls = Annotated[ForEach[Url], _for_each_model(_url)]
Headers = Annotated[ForEach[str], _for_each_model(_header)]
Efforts = Annotated[ForEach[str], _for_each_model(_effort)]
TokenCounts = Annotated[ForEach[int], _for_each_model(_tokens)]
Durations = Annotated[ForEach[float], _for_each_model(parse_duration)]
Prices = Annotated[ForEach[Price], PlainValidator(lambda given: tuple(map(parse_price, _texts(given))))]
GroupModels = Annotated[tuple[tuple[int, str], ...], PlainValidator(_group_models)]
