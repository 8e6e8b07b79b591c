"""Says what Waggle must know of an assistant, which is a coding agent that the user has installed and logged in to."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

PROMPT = (
    "You work for Waggle, and nobody reads your replies. Use only the tools of the MCP server `waggle`: the code is "
    "not in your own folder, and only they reach it, so edit with them too. Call its `task` tool first, and do what "
    "that says."
)
"""No word of the repository's is in it, because Claude Code attaches any file that a prompt names as `@PATH`."""
TOKEN_VARIABLE = "WAGGLE_MCP_BEARER"
"""Holds the token for our tools, which every user of the machine could read in a command line."""
LONGEST_CALL = 3600
"""An assistant waits this many seconds for a tool. The writer's first command includes the project's build."""


class Assistant(ABC):
    """To add one, subclass this and list it in `registry.py`. It must be able to do without all of its own tools."""

    title: ClassVar[str]
    program: ClassVar[str]
    beside_program: ClassVar[tuple[str, ...]] = ()
    """Further files of its installation, relative to the program's folder."""
    package: ClassVar[str]
    """Its name on npm."""
    policy: ClassVar[str]
    """The folder of the settings that an administrator imposes, which still hold."""

    login_folder: ClassVar[str]
    folder_variables: ClassVar[tuple[str, ...]]
    """The first of these that is set names the login's folder instead."""
    login_variables: ClassVar[tuple[str, ...]] = ()
    """Each can hold a subscription's login. An API key is not among them, since it would be billed unasked."""
    how_to_log_in: ClassVar[str]

    help_arguments: ClassVar[tuple[str, ...]]
    """With these, it lists the flags that `arguments` may use."""
    status_arguments: ClassVar[tuple[str, ...]]
    """With these, it exits with 0 only if it is logged in."""

    @abstractmethod
    def variables(self, login: Path) -> dict[str, str]:
        """Return the variables with which it keeps its login in this folder."""

    @abstractmethod
    def arguments(self, url: str) -> list[str]:
        """Return the arguments with which it follows `PROMPT`, with only the tools of the MCP server at this URL."""
