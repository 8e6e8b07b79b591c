"""What can be wrong with a run's storage."""


class BoardError(Exception):
    """A server or a run folder cannot be used. The message names the cause and the cure."""


class Damage(BoardError):
    """Something stored is not what was written."""


class RunLost(BoardError):
    """This process can no longer take part in the run."""


def files_lost(problem: Damage) -> RunLost:
    return RunLost(f"the NATS server has lost files of this run ({problem}); `waggle resume` goes on.")
