"""Loads the prompts that a profile may replace. Waggle's own are the text files beside this one."""

from functools import cache
from pathlib import Path
from string import Template
from typing import Literal, get_args

from evidence_board.events import Harness

Name = Literal["system", "opening", "compaction", "reducer"]

NAMES: tuple[Name, ...] = get_args(Name)
LONGEST = 20_000


def prompt(profile: Harness | None, name: Name) -> str:
    """Return the profile's prompt of this name, or Waggle's own if the profile has none."""
    replacement = getattr(profile.prompts, name) if profile else None
    return replacement or _own(name)


def check(name: Name, text: str) -> str:
    """Return the prompt, or raise ValueError if it uses a placeholder that Waggle's own does not.

    If Waggle's own has no placeholders, `$` is just a character.
    """
    known, template = Template(_own(name)).get_identifiers(), Template(text)
    if known and not (template.is_valid() and set(template.get_identifiers()) <= set(known)):
        raise ValueError(f"its placeholders are ${', $'.join(known)}; write $$ for any other dollar sign")
    return text


@cache
def _own(name: Name) -> str:
    return Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8")
