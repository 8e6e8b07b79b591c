"""Makes one attempt to connect to a NATS server, and explains a failure to the user."""

import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import nats.errors
import nkeys
from nats.aio.client import Client, RawCredentials

from evidence_board.errors import BoardError
from evidence_board.nats.access import Access
from evidence_board.nats.patched_client import PatchedClient

OLDEST_SERVER = (2, 9, 10)
_ANSWER_WITHIN = 3
_SEED = re.compile(r"\bSU[A-Z2-7]{56}\b")


class Refused(BoardError):
    """The server is there, and trying again will not help."""


class Connector:
    """A connector makes clients. Creating one raises `BoardError` if the address or one of the files cannot be used."""

    def __init__(self, access: Access) -> None:
        self.access = access
        for url in access.urls or [""]:
            _check_url(url)
        self._tls = _tls(access)
        self._credentials = read_credentials(Path(access.creds)) if access.creds else None

    async def connect_to(self, url: str, closed: Callable[[], None]) -> PatchedClient:
        """Return a client that never reconnects by itself. Raise `Refused`, or OSError if the server may yet answer."""
        client = PatchedClient()
        with suppress(BoardError):  # The file may have been renewed.
            self._credentials = read_credentials(Path(self.access.creds)) if self.access.creds else None
        jwt, seed = self._credentials or (None, None)

        async def on_close() -> None:
            closed()

        async def ignore(problem: Exception) -> None:
            pass

        connect = partial(client.connect, url, ignore, closed_cb=on_close, allow_reconnect=False)
        try:
            with anyio.fail_after(2 * _ANSWER_WITHIN):
                await connect(
                    connect_timeout=_ANSWER_WITHIN,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    tls=self._tls,
                    user_credentials=jwt,
                    nkeys_seed_str=seed,
                )
            version = client.connected_server_version
            if (version.major, version.minor, version.patch) < OLDEST_SERVER:
                raise Refused(f"the NATS server at {self.access} is too old; use 2.9.10 or later.")
            return client
        except BaseException as problem:
            cause = client.last_error if isinstance(problem, nats.errors.NoServersError) else problem
            await close_client(client)
            if isinstance(problem, OSError | nats.errors.Error):
                raise self._explain(cause or problem) from None
            raise

    def _explain(self, problem: BaseException) -> Exception:
        said = str(problem).removeprefix("nats: ").strip("'")
        if "authorization" in said.lower():
            cure = "the credentials file (--nats-creds), or the user and password in the URL"
        elif isinstance(problem, ssl.SSLCertVerificationError):
            said, cure = problem.verify_message, "that WAGGLE_NATS_CA names the authority that signed its certificate"
        elif isinstance(problem, nats.errors.SecureConnWantedError):
            said, cure = "it offers no TLS", "its configuration, or use nats:// and no TLS settings"
        elif isinstance(problem, ssl.SSLError) and "ALERT" in said:
            cure = "that WAGGLE_NATS_CERT and WAGGLE_NATS_KEY name a certificate that it accepts"
        else:
            return ConnectionError(said or "no answer")
        return Refused(f"cannot connect to NATS at {self.access} ({said}); check {cure}.")


async def close_client(client: Client) -> None:
    """Close the client without waiting long, because a peer that has vanished never takes the last bytes."""
    with anyio.move_on_after(0.5, shield=True), suppress(OSError, nats.errors.Error, AssertionError):
        await client.close()


def _check_url(url: str) -> None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0:
            return
    raise BoardError(f'"{Access(url)}" is not a NATS address; write nats://HOST:PORT or tls://HOST:PORT.')


def _tls(access: Access) -> ssl.SSLContext | None:
    if not (access.ca or access.cert or access.key):
        return None
    try:
        context = ssl.create_default_context(cafile=access.ca)
    except OSError as problem:
        raise BoardError(f"nats_ca is {access.ca}, which cannot be used ({problem}); name a PEM file.") from None
    try:
        if access.cert or access.key:
            context.load_cert_chain(access.cert or "", access.key, password="")
    except OSError as problem:
        raise BoardError(
            f"nats_cert ({access.cert}) and nats_key ({access.key}) cannot be used ({problem}); "
            "name a PEM certificate and its key, without a passphrase."
        ) from None
    return context


def read_credentials(path: Path) -> tuple[RawCredentials | None, str]:
    """Return the file's whole text if it holds a JWT, as those from NATS's own tools do, and the user's seed."""
    cure = "name a file from `waggle credentials`, or a NATS user's .creds file"
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(2**16)
    except OSError as problem:
        raise BoardError(f"the credentials {path} cannot be read ({problem.strerror}); {cure}.") from None
    seed = _SEED.search(text)
    with suppress(nkeys.NkeysError):
        if seed and nkeys.from_seed(bytearray(seed[0].encode())):
            return RawCredentials(text) if "BEGIN NATS USER JWT" in text else None, seed[0]
    raise BoardError(f"{path} holds no NATS user's key; {cure}.")
