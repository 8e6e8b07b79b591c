"""Finds what a request needs but the log must not hold: the key, extra headers, and the secret part of a query."""

import os
import re
from dataclasses import dataclass
from urllib.parse import unquote

from evidence_board.events import Model
from worker.llm.providers.registry import provider_of

KINDS = ("API_KEY", "HEADERS", "QUERY")
_SHORTEST_SECRET = 8
"""A shorter value is not masked, since it would match ordinary text."""
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+) *: *([\x20-\x7e]*)", re.ASCII)


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str
    key_variable: str
    """The key came from this variable, or would. It is empty if the provider takes only a login."""
    headers: dict[str, str]
    query: str

    def complete(self, base_url: str | None) -> str | None:
        """Return the base URL with its whole query."""
        if not (base_url and self.query):
            return base_url
        return f"{base_url}{'&' if '?' in base_url else '?'}{self.query}"

    def mask(self, text: bytes) -> bytes:
        """Return the text without the secrets, since some providers quote them."""
        in_query = [pair.partition("=")[2] for pair in self.query.split("&")]
        in_headers = [value.rpartition(" ")[2] for value in self.headers.values()]
        for secret in (self.key, *in_query, *map(unquote, in_query), *in_headers):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret.encode(), b"[key]")
        return text


def variable_of(role: str, kind: str) -> str:
    return f"WAGGLE_{role.upper()}_{kind}"


def parse_headers(text: str) -> dict[str, str]:
    """Parse lines of `Name: value`. The error does not quote the text, which may hold a key."""
    found = [_HEADER.fullmatch(line.strip()) for line in text.splitlines() if line.strip()]
    if not all(found):
        raise ValueError("write each header as 'Name: value', in ASCII")
    return {match[1]: match[2] for match in found if match}


def credentials_for(model: Model) -> Credentials:
    """Read the model's credentials from the environment, or raise LookupError, saying what to set.

    A server at a URL of the user's own may need no key.
    """
    provider = provider_of(model)
    own_key, headers, query = (_variable_for(model, kind) for kind in KINDS)
    if lacking := provider.lacks(model):
        raise LookupError(f"{model.name} needs {lacking}.")
    if unset := [name for name in model.needs if not _read(name)]:
        raise LookupError(f"{model.name} needs {unset[0]}, which the log does not hold; set it in the environment.")
    usual = (variable_of(model.role, "API_KEY"),) if model.own_key_only else provider.key_variables
    variable = next(filter(_read, (own_key, *usual)), "".join(usual[:1]))
    if not (key := _read(variable)) and not provider.has_a_login:
        if not model.base_url:
            raise LookupError(f"{model.name} needs a key; set {variable} in the environment.")
        key = "no-key"
    try:
        return Credentials(key, variable, parse_headers(_read(headers)), _read(query).lstrip("?"))
    except ValueError as problem:
        raise LookupError(f"{headers} cannot be read; {problem}.") from None


def _variable_for(model: Model, kind: str) -> str:
    """Return the role's variable of this kind, if it applies. It goes to a provider's own address only by request."""
    names = [variable_of(role, kind) for role in (model.role, model.beside) if role]
    return next((name for name in names if _read(name) and (model.base_url or name in model.needs)), "")


def _read(variable: str) -> str:
    return os.environ.get(variable, "").strip()
