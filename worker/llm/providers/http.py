"""Makes the HTTP client under a provider's library, for what the libraries do not offer.

It keeps a base URL's query, shows the caller each reply's headers, and gives an error of status 200 its real status.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

import httpx2
from pydantic_ai.models import create_async_httpx2_client


@dataclass
class Exchange:
    """Records what the server's reply to one request looked like."""

    headers: httpx2.Headers = field(default_factory=httpx2.Headers)
    was_accepted: bool = False
    """The status was 200, so the provider may bill the request even if it failed."""
    came_whole: bool = False
    """The reply was one piece of JSON, and no stream."""


current_exchange: ContextVar[Exchange] = ContextVar("current_exchange")


def http_for(base_url: str | None) -> tuple[str | None, httpx2.AsyncClient]:
    """Return the URL without its query, and a client that adds the query to each request."""
    url, _, query = (base_url or "").partition("?")
    client, parameters = create_async_httpx2_client(), dict(parse_qsl(query.replace("+", "%2B"), True))

    async def add_query(request: httpx2.Request) -> None:
        request.url = request.url.copy_merge_params(parameters)

    if parameters:
        client.event_hooks["request"].append(add_query)
    client.event_hooks["response"].append(_look_at)
    return url or None, client


async def _look_at(response: httpx2.Response) -> None:
    exchange = current_exchange.get(Exchange())
    exchange.headers, exchange.was_accepted = response.headers, response.is_success
    if not response.is_success or not response.headers.get("content-type", "").startswith("application/json"):
        return
    await response.aread()
    try:
        body = response.json()
    except ValueError:
        return
    match body:
        case {"choices": [_, *_]} | {"output": list()} | {"content": list()} | {"candidates": list()}:
            exchange.came_whole = True
        case {"error": {"code": int(status)}} if 400 <= status < 600:
            response.status_code = status
        case {"error": error} if error:
            response.status_code = 502
