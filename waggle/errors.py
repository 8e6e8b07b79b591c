"""What can be wrong with a call of the command."""


class BadInput(Exception):
    """Exit status 2. The message names the cause and the cure."""


class RunBroke(Exception):
    """Exit status 1: a process that the run needs is gone."""
