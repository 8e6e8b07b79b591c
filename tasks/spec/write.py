"""Writes a task.toml that is easy to edit: defaults are left out, and commands keep their lines and quotes."""

import re

import tomlkit

from tasks.spec.task_toml import Spec


def as_toml(spec: Spec) -> str:
    document = tomlkit.document()
    for key, value in spec.model_dump(exclude_defaults=True).items():
        is_a_table = isinstance(value, dict)
        document[key] = {name: _readable(each) for name, each in value.items()} if is_a_table else _readable(value)
    return document.as_string()


def _readable(value: object) -> object:
    if isinstance(value, dict) and any(isinstance(each, dict) for each in value.values()):
        return {name: _readable(each) for name, each in value.items()}
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        return inline
    if isinstance(value, str) and "'''" not in value and re.sub("[\n\t]", "", value).isprintable():
        if "\n" in value:
            return tomlkit.string(value, literal=True, multiline=True)
        if '"' in value and "'" not in value:
            return tomlkit.string(value, literal=True)
    return value
