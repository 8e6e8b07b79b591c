"""Knows Node projects. The workspace gets links to the user's node_modules, which commands can only read."""

import json
import os
from pathlib import Path

from tasks.fs.folders import lies_in
from tasks.fs.stand_ins import stand_in
from waggle.errors import BadInput
from waggle.git import ask
from waggle.scaffold.toolchains.base import Project, Recipe

_SOURCES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


def recipe(project: Project) -> Recipe | None:
    if "package.json" not in project.workspace or not project.edits(*_SOURCES):
        return None
    try:
        scripts = dict(json.loads(project.workspace["package.json"][0]).get("scripts") or {})
    except (ValueError, TypeError, AttributeError) as problem:
        raise BadInput(f"{project.root / 'package.json'} cannot be read ({problem}); correct it.") from None
    files, top = project.repository or project.workspace, project.top
    homes = [os.path.dirname(name) for name in files if os.path.basename(name) == "package.json"]
    names = {os.path.join(home, "node_modules") for home in homes if "node_modules" not in home}
    kept = [file for file in files if "node_modules" in file]
    names -= {name for name in names if any(lies_in(file, [name]) for file in kept)}
    modules = {name: os.path.realpath(top / name) for name in sorted(names) if (top / name).is_dir()}
    # A link of the repository's could lead anywhere, and what it leads to would become readable.
    modules = {
        name: path
        for name, path in modules.items()
        if os.path.basename(path) == "node_modules" and not ask("--literal-pathspecs", "ls-files", "--", name, cwd=top)
    }
    return Recipe(
        "Node.js",
        ["node", "npm"] if scripts.keys() & {"build", "test"} else ["node"],
        builds_the_edits=True,
        build="npm run build" if "build" in scripts else None,
        check="npm test" if "no test specified" not in str(scripts.get("test", "no test specified")) else None,
        readable=list(modules.values()),
        env={"npm_config_update_notifier": "false"},
        files={
            stand_in("link", link): (os.fsencode(text), False)
            for name, path in modules.items()
            for link, text in _links(name, Path(path), top).items()
        },
    )


def _links(name: str, installed: Path, top: Path) -> dict[str, str]:
    """Return the links that stand for this entry of node_modules. The repository's own packages are the workspace's."""
    real = Path(os.path.realpath(installed))
    if real.is_relative_to(top) and "node_modules" not in real.relative_to(top).parts:
        return {name: os.path.relpath(real, (top / name).parent)}
    holds_packages = installed.name in ("node_modules", ".bin") or installed.name.startswith("@")
    entries = (
        sorted(installed.iterdir()) if holds_packages and installed.is_dir() and not installed.is_symlink() else []
    )
    links = {link: text for each in entries for link, text in _links(f"{name}/{each.name}", each, top).items()}
    return {name: str(installed)} if all(map(os.path.isabs, links.values())) else links
