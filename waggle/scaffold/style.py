"""Finds the formatter and the linter that a project has set up, for the language of its editable files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from tasks.fs.folders import Files
from tasks.fs.places import from_folder, from_top, within
from tasks.profilers.registry import JAVASCRIPT
from waggle.scaffold.toolchains.base import C_FAMILY

_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", ".pre-commit-config.yaml")


class Style(NamedTuple):
    format: str | None = None
    lint: str | None = None


def find_style(workspace: Files, editable: Sequence[str], folder: str = "") -> Style:
    """The settings may lie in the folder where the commands start, or in any above it."""
    path = PurePosixPath(folder)
    above = [from_top("", str(each)) for each in (*reversed(path.parents), path)]
    settings = [
        (name, text) for each in above for name, (text, _) in within(each, workspace).items() if "/" not in name
    ]
    ((kind, _),) = Counter(PurePosixPath(name).suffix for name in editable).most_common(1) or [("", 0)]

    def uses(tool: str, *files: str) -> bool:
        has_its_own = any(name.lstrip(".").startswith(tool) for name, _ in settings)
        return has_its_own or any(tool.encode() in text for name, text in settings if name in files)

    def first(commands: dict[str, str], *files: str) -> str | None:
        return next((f'{command} "$@"' for tool, command in commands.items() if uses(tool, *files)), None)

    if kind == ".py":
        formatters = {"black": "python -m black -q", "ruff": "python -m ruff format -q"}
        linters = {"ruff": "python -m ruff check -q --no-fix", "flake8": "python -m flake8"}
        return Style(first(formatters, *_PYTHON_SETTINGS), first(linters, *_PYTHON_SETTINGS))
    if kind in JAVASCRIPT:
        path_of_tools = ":".join(from_folder(folder, from_top(each, "node_modules/.bin")) for each in reversed(above))
        tools = f"PATH={path_of_tools}:$PATH " if folder else "node_modules/.bin/"
        return Style(
            first({"prettier": f"{tools}prettier --write"}, "package.json"),
            first({"eslint": f"{tools}eslint"}, "package.json"),
        )
    if kind in C_FAMILY:
        return Style(first({"clang-format": "clang-format -i"}))
    if kind == ".go":
        return Style('gofmt -w "$@"', "go vet ./...")
    return Style("cargo fmt") if kind == ".rs" else Style()
