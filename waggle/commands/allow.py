"""Implements `waggle allow`, with which the user vouches for the waggle.toml of the current folder."""

from waggle.config import user_folder
from waggle.config.settings import FILE, of_this_folder, validated
from waggle.console import show
from waggle.errors import BadInput


def allow() -> None:
    if not FILE.is_file():
        raise BadInput(f"there is no {FILE} here; run this in the folder that has it.")
    given = of_this_folder()
    validated(given)
    record = user_folder.allow(FILE, {key: each.value for key, each in given.items()})
    show(f"{FILE.absolute()} may set {', '.join(given) or 'nothing'}, until one of its settings changes.")
    show(f"To take that back, remove {record}.")
