"""Defines the errors for a task, or a candidate's files, that cannot be used."""


class TaskError(Exception):
    """The task cannot be used. The message names the cause and the cure."""


class RefusedFile(Exception):
    """A file cannot be part of a snapshot or of an output. The message says why."""
