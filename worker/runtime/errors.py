"""Defines the exceptions with which an agent stops working."""


class GiveUp(Exception):
    """This agent cannot go on."""


class Fatal(Exception):
    """No agent of the run can go on."""


class Leaving(Exception):
    """The agent is to go on elsewhere, or not at all."""
