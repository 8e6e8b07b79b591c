"""Takes a suite's command apart. Each word stays as the user has quoted it, so the shell still expands it."""

import re
import shlex
from typing import NamedTuple

from waggle.errors import BadInput

_WORD = re.compile(r"""(?:[^\s'"\\]|\\.|'[^']*'|"(?:\\.|[^"\\])*")+""", re.DOTALL)
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_OPERATOR = re.compile(r"\d?[|<>&]|\|\||;$")


class Words(NamedTuple):
    written: str
    before: str
    """Shell that prepares for the tool: the earlier commands, and the variables."""
    words: list[str]

    @property
    def is_plain(self) -> bool:
        """Return whether the tool's output goes nowhere else."""
        return not any(map(_OPERATOR.match, self.words))


def split(command: str) -> Words:
    try:
        shlex.split(command)
    except ValueError as problem:
        raise BadInput(f"--suite {command} is not a command: {problem}; correct its quotes.") from None
    words = _WORD.findall(command)
    start = max((place + 1 for place, word in enumerate(words) if word == "&&"), default=0)
    before, words = words[:start], words[start + (words[start : start + 1] == ["env"]) :]
    while words and _VARIABLE.match(words[0]):
        before += ["export", words.pop(0), "&&"]
    return Words(command, "".join(f"{word} " for word in before), words)


def take_option(words: list[str], *names: str) -> str | None:
    """Remove an option from the words, written as `NAME VALUE` or `NAME=VALUE`, and return its value."""
    for place, word in enumerate(words):
        name, equals, value = unquoted(word).partition("=")
        if name in names:
            taken = words[place : place + (1 if equals else 2)]
            del words[place : place + len(taken)]
            return value if equals else unquoted("".join(taken[1:]))
    return None


def unquoted(word: str) -> str:
    return "".join(shlex.split(word))
