"""Reads the flag --env, and keeps its values out of what a command prints."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evidence_board.secrecy.variables import Mask
from waggle.console import masking
from waggle.errors import BadInput


def given_variables(flags: Iterable[str]) -> dict[str, str | None]:
    """Return each --env by its name. With no value, the shell's is passed on, and stored nowhere."""
    given = {}
    for flag in flags:
        if not (match := re.fullmatch(r"([A-Za-z_]\w*)(?:=(.+))?", flag, re.ASCII | re.DOTALL)):
            raise BadInput("an --env sets no variable; write NAME=VALUE, or NAME to pass on your shell's.")
        if match[2] is None and flag not in os.environ:
            raise BadInput(f"--env {flag} names a variable that your shell does not export; export it, or add =VALUE.")
        given[match[1]] = match[2]
    return given


@contextmanager
def hiding_values(flags: Iterable[str], project: Path) -> Iterator[Mask]:
    """Mask the values in what the block prints, and in its refusal. The path of a file or folder is no secret."""
    values = {name: value or os.environ[name] for name, value in given_variables(flags).items()}
    mask = Mask({name: value for name, value in values.items() if not os.path.exists(project / value)}, {})
    try:
        with masking(mask.text):
            yield mask
    except BadInput as problem:
        raise BadInput(mask.text(str(problem))) from None
