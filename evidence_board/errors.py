"""Defines the errors of a run's storage, on NATS and on disk."""


class BoardError(Exception):
    """A server or a run folder cannot be used. The message names the cause and the cure."""


class CorruptData(BoardError):
    """Something stored is not what was written."""


class RunLost(BoardError):
    """The process can no longer take part in the run."""


def files_lost(problem: CorruptData) -> RunLost:
    """Return the error to raise when the server no longer has an object of a live run."""
    return RunLost(f"the NATS server has lost files of this run ({problem}); `waggle resume` goes on.")
