"""What can be wrong with a task or with a candidate's files."""


class TaskError(Exception):
    """The task cannot be used. The message names the cause and the cure."""


class RefusedFile(Exception):
    """A file cannot be part of a snapshot or of an output. The message says why."""
