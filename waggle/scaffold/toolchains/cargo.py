"""Knows Rust projects. They build offline, from the crates that the user has already fetched."""

import os
from pathlib import PurePosixPath

from waggle.scaffold.toolchains.base import C_FAMILY, Project, Recipe


def recipe(project: Project) -> Recipe | None:
    if "Cargo.toml" not in project.workspace:
        return None
    homes = {
        f"{name.upper()}_HOME": os.environ.get(f"{name.upper()}_HOME") or os.path.expanduser(f"~/.{name}")
        for name in ("cargo", "rustup")
    }
    # Only parts of Cargo's home are readable, because the token for publishing is there.
    parts = [f"{homes['CARGO_HOME']}/{part}" for part in ("bin", "registry", "git", "config.toml")]
    # A member's lock file lies at the root of its workspace.
    folder = PurePosixPath(project.folder)
    locks = {name: project.top / name for name in (str(each / "Cargo.lock") for each in (folder, *folder.parents))}
    # In a member's folder, the others may need what the user has never installed.
    is_a_member = any(str(each / "Cargo.toml") in project.repository for each in folder.parents)
    test = "cargo test" if is_a_member else "cargo test --workspace"
    return Recipe(
        "Rust, with Cargo",
        ["cargo"],
        builds_the_edits=project.edits(".rs", *C_FAMILY),
        build=f"cargo build --release{' --examples' if '/examples/' in project.timed else ''}",
        check=test,
        warm_up=f"{test} --no-run",
        readable=[*parts, homes["RUSTUP_HOME"]],
        env={name: home for name, home in homes.items() if os.path.isdir(home)} | {"CARGO_NET_OFFLINE": "true"},
        files={
            name: (lock.read_bytes(), False)
            for name, lock in locks.items()
            if lock.is_file() and lock.resolve() == lock
        },
    )
