"""Opens the web server's port, before anything else is started."""

import secrets
import socket
from dataclasses import dataclass, field

from waggle.errors import BadInput

TOKEN_VARIABLE = "WAGGLE_DASHBOARD_TOKEN"
"""Hands the token to the dashboard's process. It is not a setting."""


@dataclass(frozen=True)
class Port:
    """A listening socket, with the token that a browser needs in order to see the dashboard."""

    socket: socket.socket
    token: str = field(default_factory=lambda: secrets.token_urlsafe(18))

    @property
    def origin(self) -> str:
        host, port = self.socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/?token={self.token}"


def listen(host: str, port: int) -> Port:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return Port(socket.create_server((host.strip("[]"), port), family=family))
    except (OSError, TypeError, UnicodeError) as problem:
        cause = str(getattr(problem, "strerror", None) or problem).partition(" (while")[0]
        raise BadInput(f"cannot listen on {host}, port {port} ({cause}); choose another --port or --bind.") from None
