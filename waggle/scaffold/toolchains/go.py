"""Knows Go modules. Go's build cache lies in the workspace, so that each build starts from what `setup` compiled."""

import os
import re
import shutil
import subprocess

from waggle.scaffold.toolchains.base import Project, Recipe

_MAIN = re.compile(r"^package main\b", re.MULTILINE)


def recipe(project: Project) -> Recipe | None:
    if "go.mod" not in project.workspace:
        return None
    env = {"GOCACHE": "$WORKSPACE/.go-cache", "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    folders = []
    if shutil.which("go"):
        # In the project's folder, a line of go.mod could have Go fetch and start another toolchain.
        ask = ["go", "env", "GOROOT", "GOMODCACHE"]
        answer = subprocess.run(ask, cwd="/", env=os.environ | {"GOTOOLCHAIN": "local"}, capture_output=True, text=True)
        folders = answer.stdout.splitlines()
        env |= dict(zip(["GOROOT", "GOMODCACHE"], folders, strict=False))
    sources = [name for name in project.workspace if name.endswith(".go")]
    has_programs = not project.timed.startswith("go ") and any(_MAIN.search(project.text(name)) for name in sources)
    has_tests = any(name.endswith("_test.go") for name in sources)
    return Recipe(
        "Go",
        ["go"],
        builds_the_edits=project.edits(".go"),
        build=f"go build -o {project.build_folder or '.'}/ ./..." if has_programs else "go build ./...",
        check="go test -count=1 -v ./..." if has_tests else None,
        warm_up="go test -run=^$ ./..." if has_tests else None,
        readable=folders,
        env=env,
    )
