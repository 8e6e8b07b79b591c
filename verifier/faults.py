"""Who is to blame when a snapshot gets no score."""

from evidence_board.events import Failure
from tasks.errors import TaskError
from tasks.sandbox.launcher_pool import SandboxError

MAX_REASON = 4000


class Invalid(Exception):
    """The candidate's fault."""

    def __init__(self, failure: Failure, reason: str) -> None:
        super().__init__(reason)
        self.failure = failure


class Unjudged(Exception):
    """The fault of the judge, the task or the machine. It is never held against the candidate."""


class StoodStill(Unjudged):
    """The time of this run says nothing, but the next run may be fine."""


class ChampionFailed(Unjudged):
    """The champion fails, and the baseline does not."""

    def __init__(self, cause: Invalid) -> None:
        super().__init__(f"the champion failed when it was run again: {cause}")
        self.failure = cause.failure


ERRORS = (Unjudged, TaskError)
MACHINE_ERRORS = (SandboxError, OSError)
"""These may pass, so the whole job is tried again."""


def clip(text: object) -> str:
    """Text that fits in an event."""
    whole = str(text).encode(errors="replace").decode()
    return whole if len(whole) <= MAX_REASON else f"{whole[: MAX_REASON // 2]} … {whole[-MAX_REASON // 2 :]}"
