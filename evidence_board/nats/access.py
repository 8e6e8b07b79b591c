"""Where a NATS server is, and the files with which to prove who we are."""

from pathlib import Path

from msgspec import Struct


class Access(Struct, frozen=True):
    url: str
    """Or those of a cluster's nodes, with commas between them."""
    creds: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    @property
    def urls(self) -> list[str]:
        return [url if "://" in url else f"nats://{url}" for url in map(str.strip, self.url.split(",")) if url]

    @property
    def secrets(self) -> dict[str, Path]:
        files = {"the NATS credentials": self.creds, "the TLS key": self.key}
        return {what: Path(path) for what, path in files.items() if path}

    def __str__(self) -> str:
        """Without a password."""
        return ",".join(url.rpartition("@")[2].rpartition("://")[2] for url in self.urls)
