"""Defines the errors that end a command with a message."""


class BadInput(Exception):
    """The command cannot do what was asked, and exits with status 2. The message names the cause and the fix."""


class RunBroke(Exception):
    """A process that the run needs is gone, so the command exits with status 1."""
