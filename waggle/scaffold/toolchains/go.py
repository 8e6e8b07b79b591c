"""Knows Go modules. Go's build cache lies in the workspace, so that each build starts from what `setup` compiled."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from waggle.scaffold.toolchains.base import Project, Recipe

_VERSION = re.compile(r"^(?:go +|toolchain +go)(\d{1,4}(?:\.\d{1,4})+)\s*(?://.*)?$", re.MULTILINE)
_MAIN = re.compile(r"^package main\b", re.MULTILINE)


def recipe(project: Project) -> Recipe | None:
    if "go.mod" not in project.workspace:
        return None
    env = {"GOCACHE": "$WORKSPACE/.go-cache", "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    folders, notes, programs = [], [], ["go"]
    if shutil.which("go"):
        # In the project's folder, a line of go.mod could have Go fetch and start another toolchain.
        ask = ["go", "env", "GOROOT", "GOMODCACHE", "GOVERSION"]
        answer = subprocess.run(ask, cwd="/", env=os.environ | {"GOTOOLCHAIN": "local"}, capture_output=True, text=True)
        *folders, version = answer.stdout.splitlines() or [""]
        if folders and _numbers(wanted := _wanted(project)) > _numbers(version):
            if root := _fetched(wanted, Path(folders[-1])):
                folders[0], programs = str(root), [str(root / "bin/go")]
            else:
                cure = "run `go version` in the project, with Go 1.21 or later, to fetch it"
                notes.append(f"The project asks for {wanted}, but is built with {version}; {cure}.")
        env |= dict(zip(["GOROOT", "GOMODCACHE"], folders, strict=False))
    sources = [name for name in project.workspace if name.endswith(".go")]
    has_programs = not project.timed.startswith("go ") and any(_MAIN.search(project.text(name)) for name in sources)
    has_tests = any(name.endswith("_test.go") for name in sources)
    return Recipe(
        "Go",
        programs,
        builds_the_edits=project.edits(".go"),
        build=f"go build -o {project.build_folder or '.'}/ ./..." if has_programs else "go build ./...",
        check="go test -count=1 -v ./..." if has_tests else None,
        warm_up="go test -run=^$ ./..." if has_tests else None,
        readable=folders,
        env=env,
        notes=notes,
    )


def _wanted(project: Project) -> str:
    """Return the name of the toolchain that Go would switch to, if its own were older."""
    if os.environ.get("GOTOOLCHAIN") == "local":
        return ""
    work = project.nearest("go.work")
    text = project.repository[work][0].decode(errors="replace") if work else project.text("go.mod")
    # Since 1.21, the first release of the language 1.N is called 1.N.0.
    versions = [each + ".0" * (each.count(".") == 1 and _numbers(each) >= [1, 21]) for each in _VERSION.findall(text)]
    return f"go{max(versions, key=_numbers)}" if versions else ""


def _numbers(version: str) -> list[int]:
    found = re.search(r"\d+(?:\.\d+)*", version)
    return list(map(int, found[0].split("."))) if found else []


def _fetched(name: str, modules: Path) -> Path | None:
    """Return the folder of a toolchain that the user has already fetched. It is run only in the sandbox."""
    folders = [Path.home() / "sdk" / name, *modules.glob(f"golang.org/toolchain@v0.0.1-{name}.linux-*")]
    return next((folder for folder in folders if shutil.which(folder / "bin/go")), None)
