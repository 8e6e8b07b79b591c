"""A script is a few lines of Python that both versions run. The value of each expression is compared."""

import re
from typing import NamedTuple

BINDING = re.compile(r"\((_w\d+_) := (.*)\)", re.DOTALL)
"""A line whose value is both compared and kept in a variable."""


class Line(NamedTuple):
    code: str
    subject: str = ""
    """The function or class that a difference on this line is put down to."""
    how: str = "result"
    excuse: str = ""
    is_an_edit: bool = False
    """The caller changes a value of its own. If the old version notices that later, the value was never its own."""


Script = tuple[Line, ...]
