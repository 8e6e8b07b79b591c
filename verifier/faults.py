"""Defines the exceptions that say who is to blame when a snapshot gets no score."""

from evidence_board.events import Failure, Witness
from evidence_board.results.behaviour import show_witness
from tasks.errors import TaskError
from tasks.sandbox.launcher.messages import Objection
from tasks.sandbox.launcher_pool import SandboxError

MAX_REASON = 4000


class Invalid(Exception):
    """The candidate is at fault."""

    def __init__(self, failure: Failure, reason: str) -> None:
        super().__init__(reason)
        self.failure = failure
        self.split, self.case = "", ""
        """Where it failed, if that was in a run."""
        self.culprit: object = None
        """The side that failed, if two are being compared."""


class OutputDiffers(Invalid):
    """The candidate's output is not the baseline's, in a task that wants the same."""

    def __init__(self, how: str) -> None:
        super().__init__("rejected", f"it does not print and write what the baseline does: {how}")
        self.how = how


class BehavesDifferently(Invalid):
    """The candidate gives another answer than the baseline, on an input that is none of the task's cases."""

    def __init__(self, witness: Witness) -> None:
        shown = show_witness(witness)
        super().__init__("behaviour", f"it does not behave as the baseline does ({witness.name}):\n{shown}")
        self.witness = witness


class Unjudged(Exception):
    """The judge, the task or the machine is at fault. This is never held against the candidate."""


class SetupFailed(Unjudged):
    """`setup` has failed. It runs on the task's own files, so no snapshot can be the cause."""


class MachinePaused(Unjudged):
    """The machine paused during a timed run, so that time says nothing. The next run may be fine."""


class CannotSlice(Exception):
    """A run in slices has been given up. That is nobody's fault: the pair is run in another way."""

    def __init__(self, cause: Objection) -> None:
        super().__init__(cause)
        self.cause = cause


class ReferenceFailed(Unjudged):
    """What the candidate is compared with has failed, and the task or the machine may be the cause."""

    def __init__(self, name: str, cause: Invalid) -> None:
        super().__init__(f"{name} failed when it was run again: {cause}")
        self.cause = cause


class ChampionFailed(ReferenceFailed):
    """The reference has failed twice, and the baseline passed in between. So the fault is the reference's own."""


ERRORS = (Unjudged, TaskError)
MACHINE_ERRORS = (SandboxError, OSError)
"""Errors that may pass, so the whole job is tried again."""


def clip(text: object) -> str:
    """Return the text as valid UTF-8, with its middle left out if it would not fit in an event."""
    whole = str(text).encode(errors="replace").decode()
    return whole if len(whole) <= MAX_REASON else f"{whole[: MAX_REASON // 2]} … {whole[-MAX_REASON // 2 :]}"
