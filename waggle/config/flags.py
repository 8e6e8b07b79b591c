"""Says how a field of `Settings` or `ProjectOptions` declares its flag."""

from dataclasses import dataclass
from typing import get_type_hints

FOR_EACH_MODEL = ("base_url", "header", "effort", "max_reply", "model_timeout")
"""The settings that take `[FOR=]VALUE`."""


@dataclass(frozen=True)
class Flag:
    """Annotates a field that has a flag of its name. A field that is true or false needs no `metavar`."""

    metavar: str
    help: str
    default: str = ""
    """What holds without the flag, in words. Needed only where the field's own default does not tell."""

    def described(self, value: object = None) -> str:
        """Return the help text, for a field whose default is `value`."""
        shown = self.default or (f"{value:g}" if value and isinstance(value, float) else value)
        return self.help + (f" Default: {shown}." if shown else "") + (" Repeatable." if value == () else "")


def flag_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def declared_flags(holder: type) -> dict[str, Flag]:
    hints = get_type_hints(holder, include_extras=True)
    notes = ((name, note) for name, hint in hints.items() for note in getattr(hint, "__metadata__", ()))
    return {name: note for name, note in notes if isinstance(note, Flag)}
