"""Defines the exceptions that say who is to blame when a snapshot gets no score."""

from evidence_board.events import Failure
from tasks.errors import TaskError
from tasks.sandbox.launcher_pool import SandboxError

MAX_REASON = 4000


class Invalid(Exception):
    """The candidate is at fault."""

    def __init__(self, failure: Failure, reason: str) -> None:
        super().__init__(reason)
        self.failure = failure


class Unjudged(Exception):
    """The judge, the task or the machine is at fault. This is never held against the candidate."""


class MachinePaused(Unjudged):
    """The machine paused during a timed run, so that time says nothing. The next run may be fine."""


class ChampionFailed(Unjudged):
    """The champion fails, and the baseline does not."""

    def __init__(self, cause: Invalid) -> None:
        super().__init__(f"the champion failed when it was run again: {cause}")
        self.failure = cause.failure


ERRORS = (Unjudged, TaskError)
MACHINE_ERRORS = (SandboxError, OSError)
"""These errors may be temporary, so the whole job is tried again."""


def clip(text: object) -> str:
    """Return the text as valid UTF-8, with its middle left out if it would not fit in an event."""
    whole = str(text).encode(errors="replace").decode()
    return whole if len(whole) <= MAX_REASON else f"{whole[: MAX_REASON // 2]} … {whole[-MAX_REASON // 2 :]}"
