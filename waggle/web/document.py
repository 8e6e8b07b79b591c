"""Builds the dashboard as one HTML document. Its modules are embedded unchanged, and found through an import map."""

import base64
import json
import secrets
from pathlib import Path
from string import Template

_PAGE = Path(__file__).with_name("page")


def document(recording: bytes | None = None) -> bytes:
    """Return the page. With a `recording` inside, it needs no server."""
    modules = {f"waggle/{file.name}": _as_url(file, "text/javascript") for file in sorted(_PAGE.glob("*.js"))}
    page = Template((_PAGE / "index.html").read_text(encoding="utf-8")).substitute(
        nonce=secrets.token_hex(16),
        connect="'self'" if recording is None else "'none'",
        icon=_as_url(_PAGE / "icon.svg", "image/svg+xml"),
        style=(_PAGE / "style.css").read_text(encoding="utf-8"),
        modules=json.dumps({"imports": modules}),
        recording=base64.b64encode(recording or b"").decode(),
    )
    return page.encode()


def _as_url(file: Path, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"
