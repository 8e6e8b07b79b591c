"""Names the streams and subjects that Waggle uses on NATS. `accounts` says which role may use which."""

from typing import Literal

Role = Literal["coordinator", "worker", "verifier"]
Side = Literal["public", "private"]

WORK_STREAM = "waggle-work"
OWN_API = "$JS.API"
LENT_API = "waggle.api"
"""Under this prefix, workers and verifiers reach the few JetStream calls that the coordinator's account lends them."""


def log_stream(run: str) -> str:
    return f"waggle-log-{run}"


def log_subject(run: str, event_type: str) -> str:
    return f"waggle.log.{run}.{event_type}"


def feed_subject(run: str, event_type: str) -> str:
    """Return the subject on which the server repeats each event, once it is stored."""
    return f"waggle.feed.{run}.{event_type}"


def store_stream(side: Side) -> str:
    return f"waggle-{side}"


def store_subject(side: Side, key: str) -> str:
    return f"waggle.store.{side}.{key}"


def work_subject(queue: str) -> str:
    return f"waggle.work.{queue}"


def heartbeat_subject(role: Role) -> str:
    return f"waggle.beat.{role}"
