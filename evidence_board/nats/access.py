"""Says where a NATS server is, and which files prove who we are to it."""

from pathlib import Path

from msgspec import Struct


class Access(Struct, frozen=True):
    url: str
    """The server's URL, or the URLs of a cluster's nodes with commas between them."""
    creds: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    @property
    def urls(self) -> list[str]:
        return [url if "://" in url else f"nats://{url}" for url in map(str.strip, self.url.split(",")) if url]

    @property
    def secrets(self) -> dict[str, Path]:
        """Return the files that agents and candidates must not read, keyed by what to call them in a message."""
        files = {"the NATS credentials": self.creds, "the TLS key": self.key}
        return {what: Path(path) for what, path in files.items() if path}

    def __str__(self) -> str:
        """Return the servers' addresses, without any password."""
        return ",".join(url.rpartition("@")[2].rpartition("://")[2] for url in self.urls)
