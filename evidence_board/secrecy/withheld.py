"""Carries an event's quotes of held-out cases through the log, encrypted with the run's secret, to the run's owner."""

import hmac
from typing import TypeVar

from msgspec.structs import replace
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from evidence_board import events as ev
from evidence_board.secrecy.quotes import IN_THE_FILE, without_quotes

Answer = TypeVar("Answer", bound=ev.Result | ev.Remeasured)


def withhold(event: Answer, secret: bytes) -> Answer:
    """Return the event with its quotes moved into `withheld`."""
    public, quotes = without_quotes(event, IN_THE_FILE)
    if not quotes:
        return event
    return replace(public, withheld=bytes(_box(secret).encrypt("\n".join(quotes).encode(errors="replace"))))


def reveal(event: ev.Result | ev.Remeasured, secret: bytes) -> str:
    """Return what was withheld from the event, or else its reason."""
    try:
        return _box(secret).decrypt(event.withheld).decode()
    except CryptoError:
        return event.reason


def alias(case: str, secret: bytes) -> str:
    """Return the name by which the log may know a case."""
    return hmac.digest(secret, f"alias/{case}".encode(), "sha256").hex()[:16]


def _box(secret: bytes) -> SecretBox:
    return SecretBox(hmac.digest(secret, b"withheld", "sha256"))
