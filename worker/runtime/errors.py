"""Defines the exceptions with which an agent stops working."""


class GiveUp(Exception):
    """One agent cannot go on, but the others may."""


class Fatal(Exception):
    """No agent of the run can go on, on this host."""


class Leaving(Exception):
    """The agent must stop on this host, because it is moving to another or is no longer wanted."""


class Retired(Exception):
    """The agent has chosen to stop. The message is its last note."""
