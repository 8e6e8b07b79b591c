"""Runs git."""

import os
import subprocess
from pathlib import Path

from waggle.errors import BadInput


def git(*arguments: str, cwd: Path, plain: bool = False, statuses: tuple[int, ...] = (0,)) -> bytes:
    """Run git, and return its output.

    `plain` ignores the user's git configuration. A failing exit status that is not in `statuses` raises
    CalledProcessError.
    """
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if plain:
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.devnull}
    try:
        done = subprocess.run(["git", *arguments], cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise BadInput("this command needs git; install it.") from None
    if done.returncode not in statuses:
        done.check_returncode()
    return done.stdout
